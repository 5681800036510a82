"""What `record` prints of a build."""

from collections.abc import Iterator

import pandas as pd

from mlgoscope.core.errors import counted
from mlgoscope.core.report import Block, Heading
from mlgoscope.recording import changes
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.harms import headline
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.recording.target_change import NOTHING_MEASURED, growth, size_change, size_table
from mlgoscope.toolchain.process import gist

SHOWN = 10


def report(compiled: CompiledBuild, compiler: str) -> Iterator[Block]:
    measurement, cost = compiled.measurement, compiled.spill_cost
    if compiled.policy and measurement.harms:
        yield Heading(headline(compiled.policy.name, measurement.harms))
        yield from (f"Also: {harm.cause}" for harm in measurement.harms[1:])
    files = counted(len(compiled.jobs), "file")
    opening = f"{counted(compiled.totals['rows'], 'row')} from {files}, by {compiler}"
    yield Heading(". ".join(filter(None, [opening, compiled.build.compiler_note])))
    yield from compiled.inputs.notice()
    yield from (f"{cause}." for cause in measurement.unchecked)
    if cost and measurement.linked:
        yield f"Spill cost: {cost}"
    yield size_table(measurement.targets)
    frames = changes.FrameChanges.of(compiled)
    yield "\n".join(filter(None, [*_figures(compiled, frames), compiled.coverage]))
    if assumed := [f"  {t.name}: {t.assumed}" for t in measurement.targets if t.assumed]:
        yield "\n".join(["The build names no link for these, so this was assumed:", *assumed])
    if cost:
        yield CAVEAT
        moved = changes.of_functions(compiled).query("cost_change != 0")
        yield moved.drop(columns=["heuristic_bytes", "policy_bytes"]).head(SHOWN).round(2)
    elif compiled.policy:
        yield _moved(changes.of_modules(compiled))
        yield _moved(changes.of_functions(compiled))
    if len(frames.grown):
        yield "The stack frames that grew most:"
        yield frames.grown.head(SHOWN)
    yield from (f"Failed: {each.module}: {gist(each.error)}" for each in compiled.failed)


def _figures(compiled: CompiledBuild, frames: changes.FrameChanges) -> Iterator[str]:
    totals, linked = compiled.totals, compiled.measurement.linked
    if linked is None:
        yield NOTHING_MEASURED
        return
    if cost := compiled.spill_cost:
        yield (
            f"Summed spill cost: {cost.heuristic:,.1f} in the plain build, {cost.policy:,.1f}"
            f" as decided ({growth(cost.heuristic, cost.policy):+z.1%})"
        )
    yield f"Linked: {size_change(linked.heuristic_bytes, linked.policy_bytes)}"
    if compiled.build.is_lto:
        yield "Under LTO the objects are bitcode, so every size is the linked one."
    else:
        yield f"Objects: {size_change(totals['heuristic_bytes'], totals['policy_bytes'])}"
    yield f".text: {size_change(totals['heuristic_text'], totals['policy_text'])}"
    if frames.largest:
        yield frames.sentence
    elif totals["policy_text"]:
        yield "Stack frames are unchecked: the compiler reported none."


def _moved(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["change"] != 0].head(SHOWN)
