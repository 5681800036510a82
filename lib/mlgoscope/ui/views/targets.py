"""A result by target, and the harm that comes before any size."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from mlgoscope.core.errors import listing
from mlgoscope.core.numbers import number_text
from mlgoscope.recording.target_change import TargetChange, size_table
from mlgoscope.toolchain.process import gist
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.text import md, message, reworded

_SHOWN_ROWS = 8
_SHOWN_NOTES = 3
_ROW_PIXELS = 28
_HEADER_PIXELS = 38
_NAMING = ("policy", "target", "kind", "link")
_REMEDY = "Choose **Build command** above to run your own build, and measure what it leaves."
_SIDES = {"heuristic_": "heuristic's ", "baseline_": "heuristic's ", "policy_": "policy's "}


def harm(headline: str, others: Sequence[str] = ()) -> None:
    lines = [message(headline.strip(), bold=True)]
    lines += [message(f"Also: {cause}") for cause in others[:_SHOWN_NOTES]]
    if rest := others[_SHOWN_NOTES:]:
        lines.append(f"And {len(rest):,} more.")
    st.error("\n\n".join(lines), icon=":material/error:")


def show_targets(targets: Sequence[TargetChange], baseline: str = "heuristic's") -> None:
    target_table(sizes_of(targets, baseline))
    target_notes(targets)


def sizes_of(targets: Sequence[TargetChange], baseline: str = "heuristic's") -> pd.DataFrame:
    frame = size_table(targets, baseline).rename(columns={"decided bytes": "policy's bytes"})
    if any(map(differs_from_own_build, targets)):
        built = [each.built_bytes for each in targets]
        frame["your build's bytes"] = ["" if size is None else f"{size:,}" for size in built]
    return frame


def differs_from_own_build(target: TargetChange) -> bool:
    return target.built_bytes not in (None, target.baseline_bytes)


def readable(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table with plain titles and rounded numbers, which still sort; and its columns' formats."""

    def title(name: str) -> str:
        for side, words in _SIDES.items():
            name = name.replace(side, words)
        return name.replace("_", " ")

    def rounded(column: "pd.Series[float]") -> list[float]:
        return [float(number_text(each).replace(",", "")) for each in column]

    floats = {name: rounded(frame[name]) for name in frame.select_dtypes(float).columns}
    shown = frame.assign(**floats).rename(columns=title)
    grouped = st.column_config.NumberColumn(format="localized")
    return shown, dict.fromkeys(shown.select_dtypes("number").columns, grouped)


def number_table(frame: pd.DataFrame) -> None:
    shown, formats = readable(frame)
    table(shown, column_config=formats)


def target_table(frame: pd.DataFrame) -> None:
    """A table of sizes that are already text. A long one scrolls, to keep the sum in view."""
    figures = [name for name in frame.columns if name not in _NAMING]
    table(
        frame,
        row_height=_ROW_PIXELS,
        height="auto" if len(frame) <= _SHOWN_ROWS else _HEADER_PIXELS + _SHOWN_ROWS * _ROW_PIXELS,
        column_config={name: st.column_config.TextColumn(alignment="right") for name in figures},
    )


def target_notes(targets: Sequence[TargetChange]) -> None:
    """Why a target is unmeasured, and what was assumed of a link: each sentence once."""
    unmeasured: dict[str, list[str]] = defaultdict(list)
    assumed: dict[str, list[str]] = defaultdict(list)
    for target in targets:
        if target.baseline_bytes is None:
            unmeasured[gist(reworded(target.problem or ""))].append(target.name)
        if target.assumed:
            assumed[reworded(target.assumed)].append(target.name)
    notes = [
        *(md(f"Unmeasured, {listing(names)}: {why}") for why, names in unmeasured.items()),
        *(md(f"Assumed for {listing(names)}: {what}") for what, names in assumed.items()),
    ]
    could_run = any(t.baseline_bytes is None and t.target.origin != "real" for t in targets)
    if notes:
        st.caption("  \n".join([*notes[:_SHOWN_NOTES], *([_REMEDY] if could_run else [])]))
    if rest := notes[_SHOWN_NOTES:]:
        with st.expander(f"{len(rest):,} more on the targets"):
            st.caption("  \n".join(rest))
