"""What a recording's reader should know before trusting its figures."""

import re
from collections.abc import Iterator, Sequence

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import listing
from mlgoscope.corpus.recording_format import Failed, ModuleRecord, is_link
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.harms import harm_warnings
from mlgoscope.recording.placement import placement_warnings
from mlgoscope.recording.target_change import TargetChange

UNCONFIRMED = (
    "This was measured by repeating the build's own compiles and links. It was not confirmed by"
    " running your command again."
)

_FOR_SPEED = ("-O2", "-O3", "-O4", "-Ofast")


def about(compiled: CompiledBuild) -> list[str]:
    measurement = compiled.measurement
    failed = [each for each in measurement.objects.before.values() if isinstance(each, Failed)]
    return [
        *compiled.build.notes,
        *(f"{each.module} failed, and is left out:\n{each.error}" for each in failed),
        *_of_answers(compiled.build.advisor, list(compiled.records.values())),
        *_of_targets(measurement.targets),
        *harm_warnings(measurement),
        *placement_warnings(compiled),
        *_of_flags(compiled),
        *_of_spill_cost(compiled),
    ]


def _of_answers(advisor: Advisor, modules: Sequence[ModuleRecord]) -> Iterator[str]:
    if replaced := sum(state.illegal_choices for state in modules):
        yield advisor.decision_kind.illegal_replies(replaced)
    if capped := [state.module for state in modules if state.capped]:
        yield (
            f"Inlining doubled the IR of {listing(capped)}, so LLVM stopped asking, and "
            "inlined nothing more there. The calls that it then left alone are counted "
            "against the last decision."
        )
    if missing := sorted({name for state in modules for name in state.missing_features}):
        yield f"The compiler lacks {listing(missing, 40)}: taken as 0, as LLVM would."
    links = [state for state in modules if is_link(state.module)]
    if links and any(state.rows for state in modules) and not any(link.rows for link in links):
        yield (
            "The link asked nothing. Under full LTO it inlines by the heuristic alone; a policy"
            " needs -flto=thin, and a link command that passes its flags on to lld."
        )


def _of_targets(targets: Sequence[TargetChange]) -> Iterator[str]:
    for target in targets:
        if target.heuristic_bytes is None:
            yield f"{target.name} is unmeasured:\n{target.problem}"
        elif target.built_bytes not in (None, target.heuristic_bytes):
            yield (
                f"{target.name} has {target.built_bytes:,} bytes as your build made it, and"
                f" {target.heuristic_bytes:,} in our plain build, which the change is measured"
                " against. Another compiler or other flags would explain that."
            )
    if read := [t.name for t in targets if t.before is None and t.target.origin != "real"]:
        yield f"To measure {listing(read)}, give the build's own command with --build-with."


def _of_spill_cost(compiled: CompiledBuild) -> Iterator[str]:
    if compiled.spill_cost and compiled.kept.guessed:
        yield (
            f"The spill cost of {listing(compiled.kept.guessed)} may include functions that the"
            " link drops. Marking those that it keeps takes ELF, and room for a few bytes more."
        )


def _of_flags(compiled: CompiledBuild) -> Iterator[str]:
    build, modules = compiled.build, compiled.build.modules
    levels = sorted({module.optimisation for module in modules}.intersection(_FOR_SPEED))
    if levels and compiled.policy and build.advisor.call_site_remarks:
        yield (
            f"The baseline is built with {listing(levels)}, which inlines for speed, so any"
            " size policy looks good against it. Add --flags=-Oz for a fair comparison."
        )
    skipping = [f for each in modules for f in each.flags if re.search("-skip-policy=(?!never)", f)]
    if skipping and build.advisor.heuristic:
        yield (
            f"With the build's {skipping[0]}, the heuristic decides some calls without asking,"
            " and those have no rows. Without a profile, that may be all of them."
        )
    elif not (compiled.totals["rows"] or compiled.measurement.failure) and (
        compiled.policy or build.advisor.heuristic
    ):
        yield (
            f"The compiler asked nothing in {build.name}. It needs optimisation on (such as -Oz),"
            " and something to decide."
        )
