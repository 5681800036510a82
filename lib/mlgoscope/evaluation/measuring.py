"""Compile each policy on each build, and set it against the baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from mlgoscope.checks.checking import Findings, run_checks
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.corpus.loading import corpus_in_memory
from mlgoscope.evaluation.built_trees import BuiltTree
from mlgoscope.evaluation.commands import PROGRAM
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.evaluation.programs import (
    Program,
    program_of,
    require_no_stale_source,
    require_one_program,
)
from mlgoscope.evaluation.run_times import Race, RunTime
from mlgoscope.evaluation.trials import Trial, trial_of
from mlgoscope.models.model import Model
from mlgoscope.recording import cautions
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.compiling import advisor_of, compile_build
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.harms import headline
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.planning import planned
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import Build, BuildOptions
from mlgoscope.toolchain.capturing.capture import CapturedBuild
from mlgoscope.toolchain.python_policies import AnyPolicy


def evaluated(
    policies: Mapping[str, AnyPolicy],
    sources: Sequence[BuildSource],
    baseline: AnyPolicy | None,
    options: BuildOptions,
    workers: Workers,
    command: str | None,
) -> Evaluation:
    advisors = {advisor_of(model) for model in (*policies.values(), *filter(None, [baseline]))}
    if len(advisors) > 1:
        names = listing(sorted(advisor.name for advisor in advisors))
        raise MlgoscopeError(
            f"These policies are for different advisors ({names}). Give one kind at a time."
        )
    (advisor,) = advisors
    builds = planned(sources, advisor, options, workers)
    for build in builds if command and PROGRAM in command else ():
        require_one_program(build)
    races: dict[Build, Race] = {}
    trials: list[Trial] = []
    checked: dict[str, Findings] = {}
    warnings: dict[str, list[str]] = {}
    inputs: list[BuildInputs] = []

    def compiled(name: str, policy: AnyPolicy) -> list[CompiledBuild]:
        found = [compile_build(build, policy, workers, remember=True) for build in builds]
        warnings[name] = [warning for each in found for warning in cautions.about(each)]
        if inputs:  # Each policy must meet the same files as the first.
            BuildInputs.together(inputs).require_unchanged()
        else:
            inputs.extend(each.inputs for each in found)
        return found

    def program(built: CompiledBuild, side: Literal["heuristic", "policy"]) -> Program:
        build = built.build
        if not (built.run and isinstance(build, CapturedBuild)):
            return program_of(built, side, workers.count)
        run = built.run if side == "policy" else build.plain
        return BuiltTree.of(build, run, needs_program=PROGRAM in str(command))

    def run_time(own: CompiledBuild, other: CompiledBuild | None) -> RunTime | None:
        if command is None:
            return None
        if own.build not in races:
            first = program(other or own, "policy" if other else "heuristic")
            title = "the baseline's build" if other else "the plain build"
            try:
                races[own.build] = Race(command, first, title)
            except MlgoscopeError as error:
                if other:
                    require_no_stale_source(other, str(error))
                raise
        if own.measurement.harms:
            return RunTime(False, problem="was not run, since the build is broken")
        result = races[own.build].against(program(own, "policy"))
        if not result.ok:
            require_no_stale_source(own, f"The command {result.problem}")
        return result

    others: Sequence[CompiledBuild | None] = (
        compiled("the baseline", baseline) if baseline else [None for _ in builds]
    )
    for other in others:
        if other and other.measurement.harms:
            raise MlgoscopeError(f"{headline('The baseline', other.measurement.harms)}.")
    for name, policy in policies.items():
        own = compiled(name, policy)
        for pair in zip(own, others, strict=True):
            trials.append(replace(trial_of(name, *pair), run=run_time(*pair)))
        if isinstance(policy, Model):
            logs = {
                f"{n}/{f}": data for n, each in enumerate(own) for f, data in each.logs().items()
            }
            rows = corpus_in_memory(logs, policy.advisor) if logs else None
            checked[name] = run_checks(policy, rows or None)
    return Evaluation(
        baseline.name if baseline else "the heuristic",
        advisor.cost,
        tuple(trials),
        findings={name: checked[name].findings if name in checked else () for name in policies},
        warnings=tuple(_attributed(warnings)),
        unchecked=tuple(name for name in policies if name not in checked),
        skipped={name: list(found.skipped) for name, found in checked.items()},
        inputs=BuildInputs.together(inputs),
    )


def _attributed(warnings: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Each warning once. One that only some of the policies caused names them."""
    for warning in dict.fromkeys(each for own in warnings.values() for each in own):
        causes = [name for name, own in warnings.items() if warning in own]
        yield warning if len(causes) == len(warnings) else f"With {listing(causes)}: {warning}"
