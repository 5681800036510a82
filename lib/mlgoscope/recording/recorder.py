"""Record a build: compile it, and store each module's log as it comes."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlgoscope.advisors import AdvisorSource
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core.errors import MlgoscopeError, listing, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.corpus.recording_format import Manifest, Pending, PolicyName
from mlgoscope.models.loading import require_features_used
from mlgoscope.recording.compiling import (
    advisor_of,
    compile_build,
    jobs_for,
    link_build,
    require_any_compiled,
)
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.fingerprints import Snapshot
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.jobs import Job, Outcome
from mlgoscope.recording.planning import planned
from mlgoscope.recording.recording import Recording
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import Build, BuildOptions, Globs
from mlgoscope.toolchain.python_policies import AnyPolicy, PolicySource, load_policy


def record(
    build: BuildSource,
    output: StrPath,
    policy: PolicySource | None = None,
    *,
    advisor: AdvisorSource | None = None,
    features: ColumnNames | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    keep_objects: bool = False,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
    build_with: str | None = None,
) -> Recording:
    """Compile a build with a policy deciding, and log every decision.

    Args:
        build: A build's folder, a compile_commands.json, a bitcode corpus, or a list of one
            command's words.
        output: The folder for the logs. Recording into it again resumes.
        policy: Who decides: a model, or a function from a dict of features to a decision. By
            default, LLVM's heuristic.
        advisor: A name or a TOML file. By default, the policy's.
        features: As for `load_model`.
        clang: A compiler to use in place of the build's.
        flags: Added to every command.
        jobs: Files at a time. By default, one for each processor.
        scheduler: The address of a Dask cluster to spread the files over.
        keep_objects: Whether to keep each object beside its log.
        only, exclude: Patterns, such as "tests/*", for the modules that count.
        link: Your own link command, with {objects} and {output}, in place of the build's links.
        target: The targets that count, by the build system's names or the files'. By default, all.
        build_with: Your own shell command, such as "./configure && make". It is run in scratch
            copies of `build`, which is then a source folder, and what it leaves is measured.

    Returns:
        A `Recording`, with the sizes and the logs.

    Example:
        >>> recording = ms.record(["clang", "-Oz", "-c", "emitter.c"], "logs", "always-inline")
        >>> recording.linked.policy_bytes > recording.linked.heuristic_bytes
        True
    """
    model = None if policy is None else load_policy(policy, advisor, features)
    require_features_used([model], features)
    deciding = advisor_of(model, advisor)
    options = BuildOptions(clang, flags, only, exclude, link, target, build_with)
    folder = RecordingFolder(Path(output).absolute(), keep_objects)
    folder.require_usable()
    with Workers(jobs, scheduler, as_threads=callable(policy)) as workers:
        (ready,) = planned([build], deciding, options, workers)
        recording = _recorded(ready, model, folder, workers)
    warn_all(recording.warnings)
    return recording


def _recorded(
    build: Build, policy: AnyPolicy | None, folder: RecordingFolder, workers: Workers
) -> Recording:
    began, jobs = time.time_ns(), jobs_for(build, policy)
    names = [*(module.name for module in build.modules), *build.deciding_links.values()]
    manifest = Manifest(
        build.advisor.name,
        PolicyName(policy.name, policy.digest) if policy else None,
        listing(sorted({job.clang.version for job in jobs})),
        complete=False,
        modules=list(map(Pending, names)),
        flags=build.extra_flags,
        lto=build.is_lto,
    )
    with folder.claimed(manifest) as earlier:
        if build.is_real:  # Nothing tells us all that the command reads, so it cannot resume.
            compiled, resumed = compile_build(build, policy, workers), 0
            folder.save(manifest)
            unstored = list(compiled.outcomes.values())
        else:
            folder.save(manifest)
            outcomes, resumed = _resumed_or_compiled(jobs, folder, workers)
            states = [*(each.state for each in outcomes), *manifest.modules[len(jobs) :]]
            folder.save(replace(manifest, modules=states))
            try:
                require_any_compiled(build, outcomes)
            except MlgoscopeError:
                if earlier:  # Nothing was replaced, so what it said still holds.
                    folder.save(earlier)
                raise
            compiled = link_build(build, jobs, outcomes, workers, began)
            unstored = list(compiled.outcomes.values())[len(jobs) :]
        for outcome in unstored:
            folder.store(jobs[0], outcome)
        recording = Recording(compiled, folder, manifest, resumed)
        folder.save(recording.final_manifest)
    return recording


def _resumed_or_compiled(
    jobs: Sequence[Job], folder: RecordingFolder, workers: Workers
) -> tuple[list[Outcome], int]:
    """Each job's outcome, and how many of them an earlier run had left."""
    snapshot = Snapshot()
    done = {job.module.name: kept for job in jobs if (kept := folder.finished(job, snapshot))}
    remaining = [job for job in jobs if job.module.name not in done]
    for number, outcome in workers.run("Compiling", [job.run for job in remaining]):
        folder.store(remaining[number], outcome)
        done[outcome.module] = outcome
    return [done[job.module.name] for job in jobs], len(jobs) - len(remaining)
