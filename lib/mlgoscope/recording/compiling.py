"""Compile a build's modules with someone deciding, and then link its targets."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from mlgoscope.advisors import DEFAULT_ADVISOR, Advisor, AdvisorSource, load_advisor
from mlgoscope.core.errors import MlgoscopeError, listing, warn_all
from mlgoscope.corpus.recording_format import Size
from mlgoscope.models.model import Model
from mlgoscope.recording.baselines import Baseline
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.jobs import Job, Outcome
from mlgoscope.recording.measurement import Measurement
from mlgoscope.recording.real_files import with_built_bytes
from mlgoscope.recording.real_runs import run_command
from mlgoscope.toolchain.build.targets import Recipe
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.capturing.capture import CapturedBuild
from mlgoscope.toolchain.python_policies import AnyPolicy, PythonPolicy
from mlgoscope.toolchain.rejected_flags import FlagJudge
from mlgoscope.toolchain.steps import Link


def compile_build(
    build: Build,
    policy: AnyPolicy | None,
    workers: Workers,
    remember: bool = False,
    links: bool = True,
) -> CompiledBuild:
    """With `remember`, the cache keeps each module's outcome. Without `links`, it only compiles.

    A real build is made by the user's own command.
    """
    began, jobs = time.time_ns(), jobs_for(build, policy)
    if build.is_real:
        assert isinstance(build, CapturedBuild)
        return run_command(build, jobs, workers)
    outcomes = workers.results("Compiling", [partial(job.run, remember) for job in jobs])
    require_any_compiled(build, outcomes)
    return link_build(build, jobs, outcomes, workers, began, links)


def without_lto(real: CompiledBuild, workers: Workers, remember: bool = False) -> CompiledBuild:
    """For looking into objects, which under LTO hold no code yet. It is then not linked."""
    if not real.build.is_lto:
        return real
    return compile_build(real.build.without_lto(), real.policy, workers, remember, links=False)


def advisor_of(model: AnyPolicy | None, named: AdvisorSource | None = None) -> Advisor:
    """The advisor to record, if this policy, or the heuristic, can answer for it."""
    if isinstance(model, Model):
        model.require_names()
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


def jobs_for(build: Build, policy: AnyPolicy | None) -> list[Job]:
    if isinstance(policy, Model):
        _require_flags(build, policy)
    return [Job.of(build, module, policy) for module in build.modules]


def require_any_compiled(build: Build, outcomes: Sequence[Outcome]) -> None:
    failures = [each.failure for each in outcomes if each.failure and not each.failure.by_policy]
    if len(failures) == len(outcomes):
        warn_all(build.notes)  # What was dropped from the commands may be why.
        raise MlgoscopeError(f"No file compiled. For {failures[0].module}:\n{failures[0].error}")


def link_build(
    build: Build,
    jobs: Sequence[Job],
    outcomes: Sequence[Outcome],
    workers: Workers,
    began: int,
    links: bool = True,
) -> CompiledBuild:
    """From the outcome of each job. `began` is when the first compile started, in nanoseconds."""
    policy, counted = jobs[0].policy, {each.module: each for each in outcomes}
    compiles = [*zip(jobs, outcomes, strict=True), *_supporting(build, policy, workers)]
    everything = {outcome.module: outcome for _, outcome in compiles}
    before = {name: each.plain_object for name, each in everything.items()}
    after = {name: each.decided_object for name, each in everything.items()}
    plain = Measurement.of_plain(build, before, workers.count, links)
    readings = {name: each.reading for name, each in everything.items()}
    targets = [with_built_bytes(each, build, readings) for each in plain.targets]
    names, logged = build.deciding_links, dict[str, Outcome]()
    plain_sizes = {each.target.recipe.output: each.before for each in targets}

    def run(recipe: Recipe, link: Link) -> Size:
        """Under LTO the policy decides in the link too, which then has an outcome of its own."""
        name = names.get(None if build.link else recipe.output)
        size = plain_sizes.get(recipe.output)
        if not link.is_lto or name is None or size is None:  # It may only be linked against.
            return jobs[0].link(recipe, link)
        logged[name] = jobs[0].decided(name, link, Baseline(b"", size))
        return logged[name].record.policy

    measurement = replace(plain, targets=targets).replacing(after, workers.count, run)
    counted |= {name: logged[name] for name in names.values() if name in logged}
    inputs = BuildInputs([(job, each.reading) for job, each in compiles], build.files, began)
    expecting = [replace(job, expected=each.reading.fingerprint) for job, each in compiles]
    return CompiledBuild(policy, counted, measurement, inputs, expecting)


def _supporting(
    build: Build, policy: AnyPolicy | None, workers: Workers
) -> Iterator[tuple[Job, Outcome]]:
    """Compile the modules that only a link needs."""
    jobs = [Job.of(build, module, policy) for module in build.supporting]
    work: list[Callable[[], Outcome]] = [
        partial(job.run, True) if policy and job.module.name in build.chosen else job.plain
        for job in jobs
    ]
    return zip(jobs, workers.results("Compiling the rest" if work else None, work), strict=True)


def _require_flags(build: Build, policy: Model) -> None:
    module = build.modules[0]
    clang, own = build.clang_for(module), [("-cc1",)] if module.is_cc1 else []
    for flag in policy.llvm_flags:
        if not FlagJudge(clang, ()).accepts(module, [*own, ("-mllvm", flag)]):
            raise MlgoscopeError(
                f"{policy.name} has {policy.slots} slots, and so needs `-mllvm {flag}`, which"
                f" {clang.version} lacks. Use a later clang."
            )
