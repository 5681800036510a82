"""The Corpus page's charts. A click or a dragged box on one becomes a filter."""

from functools import partial
from typing import Any

import streamlit as st

from mlgoscope import plots
from mlgoscope.core.errors import counted
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.explanations.shapley import importance
from mlgoscope.models.model import Model
from mlgoscope.plots.corpus_charts import range_of
from mlgoscope.plots.density_map import box_ranges
from mlgoscope.ui.views.corpus_filters import filters_of, limit, ranked
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.elements import box_chart, chart

_MOST_PANELS = 100
_CHOSEN_SLOT = " Of a feature with a value for each slot, the chosen slot's is shown."


def features(survey: Survey) -> None:
    def narrow(bars: list[list[Any]]) -> None:
        names = dict.fromkeys(bar[0] for bar in bars)
        limit(survey, {n: range_of(bar[1:3] for bar in bars if bar[0] == n) for n in names})

    note = (
        "Each chart counts the rows by one feature's value. Click a bar to filter by it. The"
        " feature that tells most about the decision is first; 1 bit settles an even yes or no."
    )
    if (left_out := len(survey.used_features) - _MOST_PANELS) > 0:
        note += f" For {counted(left_out, 'less telling feature')}, see the next tab."
    _caption(survey, note)
    chart(plots.features(survey, _MOST_PANELS), "features", narrow)


def one_feature(survey: Survey, whole: Survey) -> None:
    left, right = st.columns(2)
    feature = one_of(left.selectbox, "Feature", this_tab().corpus_page.feature, ranked(whole))
    with right:
        reference = _reference(survey)
    for column, draw in zip(st.columns(2), (plots.rate, plots.distribution), strict=True):
        with column:
            chart(draw(survey, feature, reference), draw.__name__, partial(_limit, survey, feature))
    _caption(
        survey,
        "Ranges hold about equally many rows, where the values allow. Click one to filter by it.",
    )


def two_features(survey: Survey, whole: Survey) -> None:
    state, names = this_tab().corpus_page, ranked(whole)
    left, right = st.columns([1, 4])
    with left:
        x = one_of(st.selectbox, "Across", state.across, names)
        y = one_of(st.selectbox, "Up", state.up, [name for name in names if name != x])
        _caption(
            survey,
            "A dot is its cell's commonest decision. Click one, or drag a box, to filter.",
        )
    with right:
        box_chart(
            plots.density(survey, x, y),
            "density",
            lambda box: limit(survey, box_ranges(survey, x, y, box)),
        )


def candidates(survey: Survey) -> None:
    chart(plots.candidates(survey), "candidates")
    st.caption(
        "The chosen slot is held against each other legal candidate of its row. The most one-sided"
        " feature comes first."
    )


def mistakes(survey: Survey, whole: Survey) -> None:
    left, right = st.columns(2)
    with left:
        feature = one_of(st.selectbox, "Feature", this_tab().corpus_page.feature, ranked(whole))
        chart(plots.mistakes(survey, feature), "mistakes", partial(_limit, survey, feature))
    with right:
        by = "callee" if "callee" in survey.corpus.specs else "module"
        chart(plots.ranking(survey, by, measure="reward"), "costliest")
    st.caption(
        "Where the policy is wrong, in bytes. This holds for priced decisions, such as Tune's or"
        " Headroom's: the logged one is the better answer, and the reward is what it saves."
    )


def decisions(survey: Survey) -> None:
    if survey.is_scorer:
        chart(plots.decisions(survey), "scores")
        return
    filters = filters_of(survey)

    def by_decision(bars: list[list[float | None]]) -> None:
        filters.decisions.set([float(bar[0]) for bar in bars if bar[0] is not None])

    def by_confidence(bars: list[list[float]]) -> None:
        low, high = range_of(bars)
        filters.confidence.set((round(low, 2), round(high, 2)))

    left, right = st.columns([2, 3])
    with left:
        chart(plots.decisions(survey), "decisions", by_decision)
    if survey.has_policy and (margins := plots.margins(survey)).data:
        with right:
            chart(margins, "margins", lambda bars: filters.margin.set(range_of(bars)))
        chart(plots.confidence(survey), "confidence", by_confidence)
    st.caption(
        f"The {'policy' if survey.has_policy else 'log'}'s decisions. Click a bar to filter by it."
    )


def agreement(survey: Survey) -> None:
    chart(plots.confusion(survey, _reference(survey) or "logged"), "confusion")


def places(survey: Survey) -> None:
    filters = filters_of(survey)
    chosen = {"module": filters.modules, "function": filters.functions}

    def narrow(by: str, bars: list[list[str]]) -> None:
        chosen[by].set([bar[0] for bar in bars])

    with st.container(horizontal=True, gap="large"):
        reference, measure = _reference(survey), _measure(survey)
    for column, by in zip(st.columns(2), chosen, strict=True):
        with column:
            if by == "module" or any(survey.names(by, most=2)):
                chart(plots.ranking(survey, by, reference, measure), by, partial(narrow, by))
            else:
                st.info("These logs name no functions. Those recorded on the Compile page do.")
    if "callee" in survey.corpus.specs:
        chart(plots.ranking(survey, "callee", reference, measure), "callee")


def influence(model: Model | None, corpus: Corpus) -> None:
    if model:
        chart(plots.importance(importance(this_tab().population(model, corpus))), "importance")
        st.caption("Estimated from a seeded sample of the whole corpus, whatever the filters.")


def rewards(survey: Survey) -> None:
    if survey.corpus.advisor.cost_remarks:
        narrow = filters_of(survey).functions.set
        losses = plots.ranking(survey, "function", measure="loss")
        chart(losses, "losses", lambda bars: narrow([bar[0] for bar in bars]))
        st.caption(
            "In a recording, a row's reward is the spill cost that the policy saves in its"
            " function. Click a function to filter by it."
        )
    chart(plots.rewards(survey), "rewards")


def _reference(survey: Survey) -> str | None:
    if len(survey.references) < 2:
        return next(iter(survey.references), None)
    chosen = this_tab().corpus_page.reference
    return one_of(st.radio, "Against", chosen, survey.references[::-1], horizontal=True)


def _measure(survey: Survey) -> str:
    if not survey.references and survey.decision_kind.idle is None:
        return "count"
    chosen = this_tab().corpus_page.measure
    return one_of(st.radio, "Rank by", chosen, ["count", "share"], horizontal=True)


def _limit(survey: Survey, feature: str, bars: list[list[float | str]]) -> None:
    limit(survey, {feature: range_of(bars)})


def _caption(survey: Survey, note: str) -> None:
    st.caption(note + _CHOSEN_SLOT if survey.corpus.slots else note)
