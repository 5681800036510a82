"""The Corpus page's filters, which its widgets and its charts both set."""

from typing import Any

import numpy as np
import streamlit as st

from mlgoscope.corpus.bins import range_text
from mlgoscope.corpus.survey import Survey
from mlgoscope.plots.corpus_charts import range_of
from mlgoscope.ui.widgets.elements import md, remembered

_PREFIX = "filter "
_ANY_CONFIDENCE = (0.0, 1.0)


def filtered(survey: Survey) -> Survey:
    """Draw the filters, and apply them."""
    if st.session_state.get("filtered survey") is not survey:
        clear()
        st.session_state["filtered survey"] = survey
    modules, functions, decisions = remembered("choices", survey, lambda: _choices(survey))
    keep: dict[str, Any] = {"persist_state": "session", "placeholder": "all"}
    columns = st.columns(5)
    chosen = {
        "modules": columns[0].multiselect(
            "Module",
            _with_chosen(modules, "modules"),
            key=f"{_PREFIX}modules",
            accept_new_options=True,
            **keep,
        ),
        "functions": columns[1].multiselect(
            "Function",
            _with_chosen(functions, "functions"),
            key=f"{_PREFIX}functions",
            accept_new_options=True,
            **keep,
        ),
        "decisions": columns[2].multiselect(
            "Decision",
            decisions,
            format_func=survey.label,
            key=f"{_PREFIX}decisions",
            disabled=not decisions,
            **keep,
        ),
    }
    disagreeing = columns[3].selectbox(
        "Disagrees with",
        survey.references,
        None,
        key=f"{_PREFIX}disagreeing",
        disabled=not survey.references,
        **keep,
    )
    st.session_state.setdefault(f"{_PREFIX}confidence", _ANY_CONFIDENCE)
    confidence: Any = columns[4].slider(
        "Confidence",
        0.0,
        1.0,
        step=0.01,
        key=f"{_PREFIX}confidence",
        disabled=not survey.has_policy or survey.is_scorer,
        persist_state="session",
    )
    ranges = _ranges(survey)
    return survey.where(
        **chosen,
        disagreeing_with=disagreeing,
        confidence=None if tuple(confidence) == _ANY_CONFIDENCE else confidence,
        ranges=ranges,
    )


def generation() -> int:
    """Part of each chart's key, so that a selection is forgotten once it has become a filter."""
    return int(st.session_state.get("selections", 0))


def select(name: str, value: object) -> None:
    st.session_state[f"{_PREFIX}{name}"] = value
    st.session_state["selections"] = generation() + 1


def select_names(name: str, bars: list[list[str]]) -> None:
    select(name, [bar[0] for bar in bars])


def select_range(feature: str, bars: list[list[float | str]]) -> None:
    select("ranges", st.session_state.get(f"{_PREFIX}ranges", {}) | {feature: range_of(bars)})


def clear() -> None:
    st.session_state.update(
        {f"{_PREFIX}{name}": [] for name in ("modules", "functions", "decisions")}
    )
    st.session_state.update(
        {f"{_PREFIX}disagreeing": None, f"{_PREFIX}confidence": _ANY_CONFIDENCE}
    )
    select("ranges", {})


def _choices(survey: Survey) -> tuple[list[str], list[str], list[float]]:
    decisions = [] if survey.is_scorer else survey.decisions()["decision"].dropna().tolist()
    return survey.names("module"), survey.names("function"), decisions


def _with_chosen(names: list[str], key: str) -> list[str]:
    return list(dict.fromkeys([*names, *st.session_state.get(f"{_PREFIX}{key}", [])]))


def _ranges(survey: Survey) -> dict[str, tuple[float, float]]:
    ranges: dict[str, tuple[float, float]] = st.session_state[f"{_PREFIX}ranges"]

    def add() -> None:
        feature, low, high = (
            st.session_state[f"range {part}"] for part in ("feature", "low", "high")
        )
        select_range(feature, [[-np.inf if low is None else low, np.inf if high is None else high]])

    with st.container(horizontal=True):
        with (
            st.popover("Feature range", disabled=not survey.features),
            st.form("range", border=False),
        ):
            st.selectbox("Feature to limit", list(survey.features), key="range feature")
            st.number_input("From", value=None, key="range low", format="%g")
            st.number_input("To", value=None, key="range high", format="%g")
            st.form_submit_button("Filter", on_click=add)
        for feature, ends in ranges.items():
            others = {name: other for name, other in ranges.items() if name != feature}
            st.button(
                md(f"{feature}: {range_text(*ends)}"),
                icon=":material/close:",
                on_click=select,
                args=("ranges", others),
            )
        st.button("Clear filters", on_click=clear)
    return ranges
