"""Record a build, module by module, and then link it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from mlgoscope.advisors import DEFAULT_ADVISOR, Advisor, AdvisorSource, load_advisor
from mlgoscope.core.errors import MlgoscopeError, listing, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.corpus.recording_format import (
    LINK_MODULE,
    Manifest,
    ModuleState,
    Pending,
    PolicyName,
    Size,
    link_module,
)
from mlgoscope.models.model import Model
from mlgoscope.recording.baselines import Baseline
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.fingerprints import Snapshot
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.jobs import Job, Outcome
from mlgoscope.recording.objects import StoredObjects
from mlgoscope.recording.planning import planned
from mlgoscope.recording.real_files import built_bytes
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.targets import LinkedTarget, link_decided, link_plain
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.build.targets import Recipe
from mlgoscope.toolchain.builds import Build, BuildOptions, Globs
from mlgoscope.toolchain.linking import plainly
from mlgoscope.toolchain.python_policies import AnyPolicy, PolicySource, PythonPolicy, load_policy
from mlgoscope.toolchain.rejected_flags import FlagJudge
from mlgoscope.toolchain.steps import UNMEASURED, Link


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
    target: str | Sequence[str] = (),
) -> Recording:
    """Compile a build with a policy deciding, and log every decision.

    Args:
        build: A build's folder, a compile_commands.json, a bitcode corpus, or a list of one
            command's words.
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
        link: Your own link command, with {objects} and {output}, in place of the build's links.
        target: The targets that count, by the build system's names or the files'. By default, all.

    Returns:
        A `Recording`, with the sizes and the logs.

    Example:
        >>> recording = ms.record(["clang", "-Oz", "-c", "emitter.c"], "logs", "always-inline")
        >>> recording.linked.policy_bytes > recording.linked.heuristic_bytes
        True
    """
    model = None if policy is None else load_policy(policy, advisor)
    deciding = advisor_of(model, advisor)
    options = BuildOptions(clang, flags, only, exclude, link, target)
    folder = RecordingFolder(Path(output).absolute(), keep_objects)
    with Workers(jobs, scheduler, as_threads=callable(policy)) as workers:
        (ready,) = planned([build], deciding, options, workers)
        recording = record_build(ready, model, folder, workers)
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
    links: bool = True,
) -> Recording:
    """With `remember`, the cache keeps each module's outcome. Without `links`, it only compiles."""
    if isinstance(policy, Model):
        _require_flags(build, policy)
    began, jobs = time.time_ns(), [Job.of(build, module, policy) for module in build.modules]
    names = [*(module.name for module in build.modules), *_links_that_decide(build).values()]
    states: dict[str, ModuleState] = {name: Pending(name) for name in names}
    manifest = Manifest(
        build.advisor.name,
        PolicyName(policy.name, policy.digest) if policy else None,
        listing(sorted({job.clang.version for job in jobs})),
        complete=False,
        modules=list(states.values()),
        flags=build.extra_flags,
        lto=build.is_lto,
    )
    with folder.claimed(manifest) as earlier:
        folder.save(manifest)
        snapshot, readings, remaining = Snapshot(), {}, []
        for job in jobs:
            if kept := folder.finished(job, snapshot):
                states[job.module.name], readings[job.module.name] = kept
            else:
                remaining.append(job)
        for number, outcome in workers.run(
            "Compiling", [partial(j.run, remember) for j in remaining]
        ):
            states[outcome.module] = folder.store(remaining[number], outcome)
            readings[outcome.module] = outcome.reading
        manifest = replace(manifest, modules=list(states.values()))
        if not (manifest.compiled or any(each.by_policy for each in manifest.failed)):
            folder.save(earlier or manifest)  # Nothing was replaced, so what it said still holds.
            module, message = next(iter(manifest.failures.items()))
            warn_all(build.notes)  # What was dropped from the commands may be why.
            raise MlgoscopeError(f"No file compiled. For {module}:\n{message}")
        folder.save(manifest)
        others = _support(build, policy, folder, workers)
        failed = [*manifest.failed, *(each.failure for _, each in others if each.failure)]
        compiles = [(job, readings[job.module.name]) for job in jobs]
        compiles += [(job, outcome.reading) for job, outcome in others]
        objects = StoredObjects(folder, {each.module: each for each in failed})
        targets = _linked(jobs[0], build, objects, states, workers.count) if links else []
        readings |= {outcome.module: outcome.reading for _, outcome in others}
        targets = [
            replace(t, built_bytes=built_bytes(t.target, build, readings)) if t.heuristic else t
            for t in targets
        ]
        # A link that failed, or was not tried, has no log.
        states = {name: s for name, s in states.items() if not isinstance(s, Pending)}
        manifest = replace(manifest, modules=list(states.values()))
        inputs, resumed = BuildInputs(compiles, build.files, began), len(jobs) - len(remaining)
        recording = Recording(folder, manifest, build, jobs, objects, targets, inputs, resumed)
        folder.save(recording.final_manifest)
    return recording


def _links_that_decide(build: Build) -> dict[Path | None, str]:
    """Under LTO, the module under which each link is logged, by the file that it makes."""
    if build.link:
        return {None: LINK_MODULE} if build.is_lto else {}
    deciding = [target for target in build.targets if build.has_bitcode(target.recipe)]
    return {target.recipe.output: link_module(target.name) for target in deciding}


def _support(
    build: Build, policy: AnyPolicy | None, folder: RecordingFolder, workers: Workers
) -> list[tuple[Job, Outcome]]:
    """Compile the modules that only a link needs. Their objects go to the folder."""
    jobs = [Job.of(build, module, policy) for module in build.supporting]
    work: list[Callable[[], Outcome]] = [
        partial(job.run, True) if policy and job.module.name in build.chosen else job.plain
        for job in jobs
    ]
    done = []
    for number, outcome in workers.run("Compiling the rest" if work else None, work):
        folder.store_objects(outcome)
        done.append(
            (jobs[number], Outcome(outcome.module, outcome.reading, failure=outcome.failure))
        )
    return done


def _linked(
    job: Job, build: Build, objects: StoredObjects, states: dict[str, ModuleState], jobs: int
) -> list[LinkedTarget]:
    """Under LTO, this also logs each link, and enters it in `states`."""
    plain = link_plain(build, objects.compiled_plainly(build.modules), objects.plain, jobs)
    logged = _links_that_decide(build)
    sizes = {target.recipe.output: size for target, size in plain.items()}

    def decided(recipe: Recipe, link: Link) -> Size:
        if not link.is_lto:
            return plainly(recipe, link)
        name, before = logged.get(None if build.link else recipe.output), sizes.get(recipe.output)
        if name is None or not isinstance(before, Size):  # It is only linked against.
            job.decided(recipe.output.name, link, Baseline(b"", UNMEASURED))
            return link.size()
        states[name] = objects.folder.store(job, job.decided(name, link, Baseline(b"", before)))
        return objects.folder.record_of(name).policy

    return link_decided(build, plain, objects.decided, cache(objects.differ), jobs, decided)


def _require_flags(build: Build, policy: Model) -> None:
    module = build.modules[0]
    clang, own = build.clang_for(module), [("-cc1",)] if module.is_cc1 else []
    for flag in policy.llvm_flags:
        if not FlagJudge(clang, ()).accepts(module, [*own, ("-mllvm", flag)]):
            raise MlgoscopeError(
                f"{policy.name} has {policy.slots} slots, and so needs `-mllvm {flag}`, which"
                f" {clang.version} lacks. Use a later clang."
            )
