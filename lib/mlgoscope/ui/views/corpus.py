"""The Corpus page: its figures, its tabs and its rows. Only the open tab is computed."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import streamlit as st

from mlgoscope.advisors.reserved import REWARD
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.numbers import share_text
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.survey.store import candidate_features
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.models.model import Model
from mlgoscope.scoring import scores
from mlgoscope.ui.page import go_to, open_row
from mlgoscope.ui.views import corpus_charts as charts
from mlgoscope.ui.views.corpus_filters import filtered
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.elements import download_button, metrics, ticked_row
from mlgoscope.ui.widgets.sections import fragment, lazy_tabs, progress_here
from mlgoscope.ui.widgets.text import md

ONE_FEATURE, MISTAKES = "One feature", "Mistakes"
"""The tabs that other pages lead to."""

_SHOWN_ROWS = 500
_MEANINGS = {
    "Agrees with logged": "How often the answer is the one given when the row was recorded.",
    "Agrees with heuristic": "How often the answer is that of LLVM's own hand-written rule.",
    "Nothing evicted": "How often every register keeps the value that it holds.",
    "Ties": "Rows in which the policy's two best answers score the same.",
}


def dashboard(model: Model | None, corpus: Corpus) -> None:
    with progress_here():
        whole = this_tab().corpus_page.survey.of(
            (model, corpus), lambda: scores.survey(model, corpus) if model else corpus.survey()
        )
    fragment("survey", partial(_dashboard, whole, model, corpus))


def open_priced(path: Path, build: str, key: str) -> None:
    """A button that opens the priced decisions of a tuning or a search, on their mistakes."""
    hint = "Each with the bytes it was worth."
    if st.button("Open the priced decisions as the corpus", key, help=hint):
        this_tab().corpus.use(workspace().corpora.link(f"priced decisions of {build}", path))
        this_tab().corpus_page.tab.set(MISTAKES)
        go_to("Corpus")


def _dashboard(whole: Survey, model: Model | None, corpus: Corpus) -> None:
    top = st.container()
    survey = filtered(whole)
    with top:
        rows = _summary(survey)
    if not rows:
        st.info("No row passes these filters. Clear one.")
        return
    has_rewards = REWARD in corpus.specs
    # In register allocation a reward is its whole function's, and no one decision's price.
    has_prices = has_rewards and not corpus.advisor.cost_remarks
    is_priced = has_prices and "logged" in survey.references and survey.features
    offered = {
        "Features": (partial(charts.features, survey), survey.features),
        ONE_FEATURE: (partial(charts.one_feature, survey, whole), survey.features),
        "Two features": (partial(charts.two_features, survey, whole), len(survey.features) > 1),
        "Candidates": (partial(charts.candidates, survey), candidate_features(corpus)),
        MISTAKES: (partial(charts.mistakes, survey, whole), is_priced),
        "Decisions": (partial(charts.decisions, survey), True),
        "Agreement": (partial(charts.agreement, survey), survey.references),
        "Modules and functions": (partial(charts.places, survey), True),
        "Importance": (partial(charts.influence, model, corpus), model and model.kind != "opaque"),
        "Rewards": (partial(charts.rewards, survey), has_rewards),
        "Rows": (partial(_rows, survey, model, corpus, rows), True),
    }
    views = {name: draw for name, (draw, suits) in offered.items() if suits}
    lazy_tabs(this_tab().corpus_page.tab, views)


def _summary(survey: Survey) -> int:
    summary = survey.summary()
    figures = {"Rows": f"{summary['rows']:,.0f}"}
    if summary["rows"]:
        st.markdown(f"{_headline(survey, summary)} A row is one question that the compiler asked.")
        figures |= {
            f"Agrees with {name}": share_text(summary[name], 1) for name in survey.references
        }
        if survey.corpus.slots:
            figures["Nothing evicted"] = share_text(summary["declined"], 1)
        if survey.has_policy and not survey.is_scorer:
            figures["Ties"] = f"{summary['ties']:,.0f}"
    metrics(figures, columns=4, meanings=_MEANINGS)
    return int(summary["rows"])


def _headline(survey: Survey, summary: dict[str, float]) -> str:
    who = "The policy" if survey.has_policy else "The log"
    rows = counted(int(summary["rows"]), "row")
    if survey.is_scorer:
        return f"**{who} gives a score to each of {rows}.**"
    if survey.corpus.slots:
        return f"**{who} evicts in {share_text(1 - summary['declined'], 1)} of {rows}.**"
    most = survey.decisions().nlargest(1, "rows").iloc[0]
    share = share_text(most["rows"] / summary["rows"], 1)
    return f"**{who} says “{md(most['label'])}” in {share} of {rows}.**"


def _rows(survey: Survey, model: Model | None, corpus: Corpus, rows: int) -> None:
    frame = survey.rows(_SHOWN_ROWS, survey.ranged)
    for name in {"decision", "logged", "heuristic"} & set(frame) if not survey.is_scorer else ():
        frame[name] = frame[name].map(survey.label)
    ticked = ticked_row(
        frame.set_axis(list(frame["row"])), this_tab().corpus_page.row, ["confidence"]
    )
    st.caption(f"The first {len(frame):,} of {rows:,} rows. Tick one to open it.")
    cells = rows * sum(spec.size for spec in survey.corpus.specs.values())

    with st.container(horizontal=True):
        row = int(frame["row"].iloc[ticked])
        if st.button(f"Open row {row} in What if", disabled=model is None) and model:
            open_row(model, corpus, row)
        limits.DOWNLOAD_CELLS.enforce(cells, "Downloading this selection")
        _offer("Download CSV", partial(survey.write, parquet=False), "selection.csv")
        _offer("Download Parquet", partial(survey.write, parquet=True), "selection.parquet")
        cautions = _offer_trace(survey)
    for caution in cautions:
        st.caption(md(caution))


def _offer_trace(survey: Survey) -> list[str]:
    """Returns what to know about the trace, or why there is none."""
    label = "Download for training"
    try:
        trace = survey.trace_writer()
    except MlgoscopeError as error:
        st.button(label, disabled=True)
        return [str(error)]
    hint = (
        "A .tfrecord for ml-compiler-opt's train_bc. It has the logged decisions, not a policy's."
    )
    _offer(label, trace.write, "selection.tfrecord", hint)
    return list(trace.warnings)


def _offer(
    label: str, write: Callable[[IO[bytes]], None], name: str, hint: str | None = None
) -> None:
    def contents() -> bytes:
        stream = io.BytesIO()
        write(stream)
        return stream.getvalue()

    download_button(label, contents, name, help=hint)
