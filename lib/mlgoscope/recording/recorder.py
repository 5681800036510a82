"""Record a build, module by module, and then link it."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlgoscope.advisors import DEFAULT_ADVISOR, Advisor, AdvisorSource, load_advisor
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, listing, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.corpus.recording_format import (
    LINK_MODULE,
    Compiled,
    Failed,
    LinkedSizes,
    Manifest,
    ModuleState,
    Pending,
    PolicyName,
)
from mlgoscope.models.model import Model
from mlgoscope.recording.baselines import Baseline
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.folder import RecordingFolder, Side
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.recording import Images, Recording
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import Build, BuildOptions, Globs, plan
from mlgoscope.toolchain.linking import NO_LINKER
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.python_policies import AnyPolicy, PolicySource, PythonPolicy, load_policy
from mlgoscope.toolchain.rejected_flags import FlagJudge
from mlgoscope.toolchain.steps import LtoLink


def record(
    build: BuildSource,
    output: StrPath,
    policy: PolicySource | None = None,
    *,
    advisor: AdvisorSource | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    keep_objects: bool = False,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
) -> Recording:
    """Compile a build with a policy deciding, and log every decision.

    Args:
        build: A compile_commands.json, a bitcode corpus, or a list of one command's words.
        output: The folder for the logs. Recording into it again resumes.
        policy: Who decides: a model, or a function from a dict of features to a decision. By
            default, LLVM's heuristic.
        advisor: A name or a TOML file. By default, the policy's.
        clang: A compiler to use in place of the build's.
        flags: Added to every command.
        jobs: Files at a time. By default, one for each processor.
        scheduler: The address of a Dask cluster to spread the files over.
        keep_objects: Whether to keep each object beside its log.
        only, exclude: Patterns, such as "tests/*", for the modules that count.
        link: Your own link command, with {objects} and {output}. With it, the build's LTO flags
            are kept. By default, lld links all the modules and keeps everything.

    Returns:
        A `Recording`, with the sizes and the logs.

    Example:
        >>> recording = ms.record(["clang", "-Oz", "-c", "emitter.c"], "logs", "always-inline")
        >>> recording.linked.policy_bytes > recording.linked.heuristic_bytes
        True
    """
    model = None if policy is None else load_policy(policy, advisor)
    options = BuildOptions(clang, flags, only, exclude, link)
    planned = plan(build, advisor_of(model, advisor), options)
    folder = RecordingFolder(Path(output).absolute(), keep_objects)
    with Workers(jobs, scheduler, as_threads=callable(policy)) as workers:
        recording = record_build(planned, model, folder, workers)
    warn_all(recording.warnings)
    return recording


def advisor_of(model: AnyPolicy | None, named: AdvisorSource | None = None) -> Advisor:
    """The advisor to record, if this policy, or the heuristic, can answer for it."""
    advisor = model.advisor if model else load_advisor(named or DEFAULT_ADVISOR)
    if not advisor.channel_flags:
        raise MlgoscopeError(
            f"No compiler can be made to ask the {advisor.name} advisor. Name the advisor, or give"
            " its file the channel_flags that make your compiler ask."
        )
    if model is None:
        if advisor.heuristic is None:
            raise MlgoscopeError(
                f"LLVM reports no heuristic answer for {advisor.name}, so recording it needs a"
                " policy."
            )
        return advisor
    if isinstance(model, PythonPolicy):
        return advisor
    unread = {spec.name for spec in model.inputs if spec not in model.used_inputs}
    if misfits := [why for name, why in model.misfits.items() if name not in unread]:
        raise MlgoscopeError(
            f"{model.name} does not fit the {advisor.name} advisor: {listing(misfits, 3)}."
        )
    return advisor


def record_build(
    build: Build,
    policy: AnyPolicy | None,
    folder: RecordingFolder,
    workers: Workers,
    remember: bool = False,
) -> Recording:
    if isinstance(policy, Model):
        _require_flags(build, policy)
    jobs = [Job.of(build, module, policy) for module in build.modules]
    states: dict[str, ModuleState] = {module.name: Pending(module.name) for module in build.modules}
    if build.is_lto:
        states[LINK_MODULE] = Pending(LINK_MODULE)
    manifest = Manifest(
        build.advisor.name,
        PolicyName(policy.name, policy.digest) if policy else None,
        listing(sorted({clang.version for clang in build.compilers.values()})),
        complete=False,
        modules=list(states.values()),
        flags=build.extra_flags,
        lto=build.is_lto,
    )
    with folder.claimed(manifest) as earlier:
        folder.save(manifest)
        finished = {job.module.name: kept for job in jobs if (kept := folder.finished(job))}
        states |= finished
        remaining = [partial(job.run, remember) for job in jobs if job.module.name not in finished]
        for _, outcome in workers.run("Compiling", remaining):
            state = outcome if isinstance(outcome, Failed) else folder.store(outcome)
            states[state.module] = state
        manifest = replace(manifest, modules=list(states.values()))
        if not manifest.compiled:
            folder.save(earlier or manifest)  # Nothing was replaced, so what it said still holds.
            module, message = next(iter(manifest.failures.items()))
            warn_all(build.notes)  # What was dropped from the commands may be why.
            raise MlgoscopeError(f"No file compiled. For {module}, clang said:\n{message}")
        folder.save(manifest)
        images, problem = _linked(build, jobs[0], folder, manifest.compiled)
        if build.is_lto:
            states[LINK_MODULE] = folder.record_of(LINK_MODULE).state
        linked = LinkedSizes(images.heuristic.total, images.policy.total) if images else None
        manifest = replace(manifest, complete=True, modules=list(states.values()), linked=linked)
        folder.save(manifest)
    return Recording(folder, manifest, build, jobs, images, problem, len(finished))


def _require_flags(build: Build, policy: Model) -> None:
    module = build.modules[0]
    clang, own = build.clang_for(module), [("-cc1",)] if module.is_cc1 else []
    for flag in policy.llvm_flags:
        if not FlagJudge(clang, ()).accepts(module, [*own, ("-mllvm", flag)]):
            raise MlgoscopeError(
                f"{policy.name} has {policy.slots} slots, and so needs `-mllvm {flag}`, which"
                f" {clang.version} lacks. Use a later clang."
            )


def _linked(
    build: Build, job: Job, folder: RecordingFolder, modules: list[Compiled]
) -> tuple[Images | None, str | None]:
    """Both images' sizes, or why there are none."""
    linker = build.linker
    if linker is None:
        return None, NO_LINKER

    def objects(side: Side) -> list[bytes]:
        return [folder.object(state.module, side).read_bytes() for state in modules]

    def plain_image() -> Baseline:
        if not build.is_lto:
            return Baseline(b"", linker.size_of(objects("heuristic")))
        with tempfile.TemporaryDirectory() as scratch:
            step = LtoLink(job.clang, job.advisor, Path(scratch), linker, objects("heuristic"))
            step.plain()
            return Baseline(step.output.read_bytes(), step.size())

    try:
        contents = map(cache.digest, objects("heuristic"))
        plain = build.memo.get(("plain image", *contents), plain_image)
        if not build.is_lto:
            is_same = all(state.identical for state in modules)
            return Images(
                plain.size, plain.size if is_same else linker.size_of(objects("policy"))
            ), None
        with tempfile.TemporaryDirectory() as scratch:
            step = LtoLink(job.clang, job.advisor, Path(scratch), linker, objects("policy"))
            folder.store(job.decided(LINK_MODULE, step, plain))
        return Images(plain.size, folder.record_of(LINK_MODULE).policy), None
    except CompileError as error:
        if build.is_lto:
            raise MlgoscopeError(
                f"The link failed, and under LTO the objects have no size of their own. The"
                f" compiles' logs are in {folder.path}. It needs lld, and said:\n{error}"
            ) from error
        return None, f"The link failed:\n{error}"
