"""The Corpus page's filters, which its widgets and its charts both set."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import streamlit as st

from mlgoscope.corpus.survey.bins import range_text
from mlgoscope.corpus.survey.feature_bins import feature_bins, telling
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.ui.state.pages import ANY_CONFIDENCE, Filters
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound, one_of, some_of
from mlgoscope.ui.widgets.text import md


def filters_of(survey: Survey) -> Filters:
    return this_tab().corpus_page.filters.setdefault(survey.corpus.digest, Filters())


def limit(survey: Survey, ranges: Mapping[str, tuple[float, float]]) -> None:
    chosen = filters_of(survey).ranges
    chosen.set({**chosen.value, **ranges})


def ranked(whole: Survey) -> list[str]:
    """Every feature, the most telling first. Under a filter, the default axes would jump."""

    def rank() -> list[str]:
        return list(dict.fromkeys([*telling(feature_bins(whole)).index, *whole.features]))

    return this_tab().corpus_page.ranked.of(whole, rank) if whole.features else []


def filtered(survey: Survey) -> Survey:
    """Draw the filters, and apply those that suit this survey."""
    filters = filters_of(survey)
    modules, functions, decisions = this_tab().corpus_page.choices.of(
        survey, lambda: _choices(survey)
    )
    left, right = st.columns(2)
    with left:
        modules = _names("Module", filters.modules, modules)
    with right:
        functions = _names("Function", filters.functions, functions)
    is_graded = survey.has_policy and not survey.is_scorer
    margin = filters.margin.value if is_graded else None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        decisions = some_of(
            "Decision",
            filters.decisions,
            decisions,
            format_func=survey.label,
            disabled=not decisions,
            placeholder="all",
            width=220,
        )
        reference = one_of(
            st.selectbox,
            "Disagrees with",
            filters.disagreeing_with,
            [None, *survey.references],
            format_func=lambda name: name or "all",
            disabled=not survey.references,
            width=150,
        )
        confidence = bound(
            st.slider,
            "Confidence",
            filters.confidence,
            *ANY_CONFIDENCE,
            step=0.01,
            help="The probability that the policy gives its own decision.",
            disabled=not is_graded,
            width=170,
        )
        ranges = _ranges(survey)
        if margin:
            _chip(f"margin: {range_text(*margin)}", partial(filters.margin.set, None))
        if rule := filters.rule.value:
            _chip(rule.title, partial(filters.rule.set, None))
        st.button("Clear filters", on_click=_clear, args=(survey,))
    if rule:
        st.caption(md(rule.rule))
        survey = survey.marked(rule.rows, rule.features)
    return survey.where(
        modules=modules,
        functions=functions,
        decisions=decisions,
        disagreeing_with=reference,
        confidence=confidence if is_graded and confidence != ANY_CONFIDENCE else None,
        ranges=ranges,
        margin=margin,
    )


def _names(label: str, chosen: Setting[Sequence[str]], busiest: list[str]) -> list[str]:
    offered = list(dict.fromkeys([*busiest, *chosen.value]))
    return some_of(label, chosen, offered, accept_new_options=True, placeholder="all")


def _choices(survey: Survey) -> tuple[list[str], list[str], list[float]]:
    decisions = [] if survey.is_scorer else survey.decisions()["decision"].dropna().tolist()
    return survey.names("module"), survey.names("function"), decisions


def _ranges(survey: Survey) -> Mapping[str, tuple[float, float]]:
    chosen = filters_of(survey).ranges
    with st.popover("Feature range", disabled=not survey.features), st.form("range", border=False):
        feature = st.selectbox("Feature to limit", ranked(survey))
        low = st.number_input("From", value=None, format="%g")
        high = st.number_input("To", value=None, format="%g")
        if st.form_submit_button("Filter"):
            ends = -np.inf if low is None else low, np.inf if high is None else high
            if ends[0] > ends[1]:
                st.error("“From” is above “To”, so no row could pass. Swap them.")
            else:
                limit(survey, {feature: ends})
    ranges = chosen.value
    for feature, ends in ranges.items():
        others = {name: other for name, other in ranges.items() if name != feature}
        _chip(f"{feature}: {range_text(*ends)}", partial(chosen.set, others))
    return ranges


def _chip(label: str, remove: Callable[[], None]) -> None:
    st.button(md(label), icon=":material/close:", on_click=remove)


def _clear(survey: Survey) -> None:
    this_tab().corpus_page.filters[survey.corpus.digest] = Filters()
