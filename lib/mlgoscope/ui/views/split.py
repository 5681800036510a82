"""Where a result's bytes went."""

import streamlit as st

from mlgoscope import plots
from mlgoscope.recording.split import PARTS, Split
from mlgoscope.ui.views.targets import number_table
from mlgoscope.ui.widgets.elements import chart
from mlgoscope.ui.widgets.text import md

_SHOWN_FIRMWARE = 3


def split_in_words(split: Split) -> None:
    if split.has_changed:
        said = [split.sentence, *split.code_sections()[:_SHOWN_FIRMWARE], split.on_disk]
        st.caption(md(" ".join(said)))


def split_in_detail(split: Split, key: str, baseline: str = "heuristic's") -> None:
    """The figure, and the sections on request."""
    if split.has_changed:
        chart(plots.split(split), key)
    if split:
        with st.expander("Each section's change"):
            section_table(split, baseline)


def section_table(split: Split, baseline: str = "heuristic's") -> None:
    frame = split.to_frame().sort_values("change", key=abs, ascending=False, kind="stable")
    frame["content"] = frame["content"].map(PARTS)
    number_table(frame.rename(columns={"baseline_bytes": f"{baseline} bytes"}))
