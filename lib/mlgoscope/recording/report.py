"""A recording as people read it."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from mlgoscope.core.errors import counted
from mlgoscope.core.report import Block, Heading
from mlgoscope.recording.harms import headline
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.recording.targets import TargetChange, growth, size_table
from mlgoscope.toolchain.process import gist

if TYPE_CHECKING:
    from mlgoscope.recording.recording import Recording

SHOWN = 10
"""The most rows of a table."""


def report(recording: "Recording") -> Iterator[Block]:
    if recording.manifest.policy and recording.harms:
        yield Heading(headline(recording.manifest.policy.name, recording.found_harms))
        yield from (f"Also: {cause}" for cause in recording.harms[1:])
    files = counted(len(recording.jobs) - len(recording.failures), "file")
    yield Heading(
        f"{counted(recording.rows, 'row')} from {files}, by {recording.manifest.compiler}"
    )
    yield from recording.inputs.notice()
    if recording.spill_cost:
        yield f"Spill cost: {recording.spill_cost}"
    yield size_table(map(TargetChange.of, recording.targets))
    yield "\n".join(filter(None, [*_figures(recording), recording.coverage]))
    if assumed := [f"  {each.name}: {each.assumed}" for each in recording.targets if each.assumed]:
        yield "\n".join(["The build names no link for these, so this was assumed:", *assumed])
    if recording.spill_cost:
        yield CAVEAT
        moved = recording.functions().query("cost_change != 0")
        yield moved.drop(columns=["heuristic_bytes", "policy_bytes"]).head(SHOWN).round(2)
    elif recording.manifest.policy:
        yield _moved(recording.sizes())
        yield _moved(recording.functions())
    if len(grown := recording.frames()):
        yield "The stack frames that grew most:"
        yield grown.head(SHOWN)
    yield from (f"Failed: {name}: {gist(message)}" for name, message in recording.failures.items())


def _figures(recording: "Recording") -> Iterator[str]:
    if cost := recording.spill_cost:
        yield (
            f"Summed spill cost: {cost.heuristic:,.1f} in the plain build, {cost.policy:,.1f}"
            f" as decided ({growth(cost.heuristic, cost.policy):+z.1%})"
        )
    if linked := recording.linked:
        yield f"Linked: {size_change(linked.heuristic_bytes, linked.policy_bytes)}"
    if recording.manifest.lto:
        yield "Under LTO the objects are bitcode, so every size is the linked one."
    else:
        yield f"Objects: {size_change(recording.heuristic_bytes, recording.policy_bytes)}"
    totals = recording.totals
    yield f".text: {size_change(totals['heuristic_text'], totals['policy_text'])}"
    if largest := recording.largest_frame:
        yield frame_sentence(largest)


def frame_sentence(largest: Mapping[str, object]) -> str:
    return (
        f"Largest stack frame: {largest['heuristic_bytes']:,} bytes in the plain build,"
        f" {largest['policy_bytes']:,} as decided, in {largest['function']}"
    )


def size_change(before: int, after: int) -> str:
    return (
        f"{before:,} bytes in the plain build, {after:,} as decided ({growth(before, after):+z.1%})"
    )


def _moved(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["change"] != 0].head(SHOWN)
