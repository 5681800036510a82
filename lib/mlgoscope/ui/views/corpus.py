"""Charts of a corpus. Each tab is computed only while it is open."""

import io
from functools import partial

import streamlit as st

from mlgoscope import plots
from mlgoscope.advisors.reserved import REWARD
from mlgoscope.core import limits
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.survey import Survey
from mlgoscope.explanations.shapley import importance
from mlgoscope.models.model import Model
from mlgoscope.plots.corpus_charts import range_of
from mlgoscope.scoring import scores
from mlgoscope.ui.page import open_row
from mlgoscope.ui.views.corpus_filters import filtered, filters_of, limit
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.elements import chart, metrics, ticked_row
from mlgoscope.ui.widgets.sections import fragment, lazy_tabs, progress_here

_SHOWN_ROWS = 500


def dashboard(model: Model | None, corpus: Corpus) -> None:
    with progress_here():
        whole = workspace().corpus_page.survey.of(
            (model, corpus), lambda: scores.survey(model, corpus) if model else corpus.survey()
        )
    fragment("survey", partial(_dashboard, whole, model, corpus))


def _dashboard(whole: Survey, model: Model | None, corpus: Corpus) -> None:
    survey = filtered(whole)
    rows = _summary(survey)
    if not rows:
        st.info("No row passes these filters. Clear one.")
        return
    offered = {
        "Decisions": (partial(_decisions, survey), True),
        "Agreement": (partial(_agreement, survey), survey.references),
        "Modules and functions": (partial(_places, survey), True),
        "Features": (partial(_features, survey, model, corpus), survey.features),
        "Importance": (partial(_importance, model, corpus), model and model.kind != "opaque"),
        "Rewards": (partial(_rewards, survey), REWARD in survey.corpus.specs),
        "Rows": (partial(_rows, survey, model, corpus, rows), True),
    }
    views = {name: draw for name, (draw, suits) in offered.items() if suits}
    lazy_tabs(workspace().corpus_page.tab, views)


def _summary(survey: Survey) -> int:
    summary = survey.summary()
    figures = {"Rows": f"{summary['rows']:,.0f}"}
    if summary["rows"]:
        figures |= {f"Agrees with {name}": f"{summary[name]:.1%}" for name in survey.references}
        if survey.corpus.slots:
            figures["Nothing evicted"] = f"{summary['declined']:.1%}"
        if survey.has_policy and not survey.is_scorer:
            figures["Ties"] = f"{summary['ties']:,.0f}"
    metrics(figures, columns=5)
    return int(summary["rows"])


def _reference(survey: Survey) -> str | None:
    if len(survey.references) < 2:
        return next(iter(survey.references), None)
    chosen = workspace().corpus_page.reference
    return one_of(st.radio, "Against", chosen, survey.references[::-1], horizontal=True)


def _decisions(survey: Survey) -> None:
    if survey.is_scorer:
        chart(plots.decisions(survey), "scores")
        return
    filters = filters_of(survey)
    left, right = st.columns(2)
    with left:
        chart(
            plots.decisions(survey),
            "decisions",
            lambda bars: filters.decisions.set([float(b[0]) for b in bars if b[0] is not None]),
        )
    if survey.has_policy and (figure := plots.confidence(survey)).data:
        with right:
            chart(
                figure,
                "confidence",
                lambda bars: filters.confidence.set(
                    (round(min(b[0] for b in bars), 2), round(max(b[1] for b in bars), 2))
                ),
            )
    st.caption(
        f"The {'policy' if survey.has_policy else 'log'}'s decisions. Click a bar to filter by it."
    )


def _agreement(survey: Survey) -> None:
    chart(plots.confusion(survey, _reference(survey) or "logged"), "confusion")


def _places(survey: Survey) -> None:
    reference = _reference(survey)
    filters = filters_of(survey)
    chosen = {"module": filters.modules, "function": filters.functions}

    def narrow(by: str, bars: list[list[str]]) -> None:
        chosen[by].set([bar[0] for bar in bars])

    for column, by in zip(st.columns(2), chosen, strict=True):
        if by == "function" and not any(survey.names(by, most=2)):
            column.info(
                "These logs name no functions. `mlgoscope record` adds callers and callees."
            )
            continue
        with column:
            chart(plots.ranking(survey, by, reference), by, partial(narrow, by))
    if "callee" in survey.corpus.specs:
        chart(plots.ranking(survey, "callee", reference), "callee")


def _features(survey: Survey, model: Model | None, corpus: Corpus) -> None:
    leading = list(importance(workspace().population(model, corpus))["feature"]) if model else []
    names = [
        name for name in dict.fromkeys([*leading, *survey.features]) if name in survey.features
    ]
    left, right = st.columns(2)
    feature = one_of(left.selectbox, "Feature", workspace().corpus_page.feature, names)
    with right:
        reference = _reference(survey)
    for column, draw in zip(st.columns(2), (plots.rate, plots.distribution), strict=True):
        with column:
            chart(
                draw(survey, feature, reference),
                draw.__name__,
                lambda bars: limit(survey, {feature: range_of(bars)}),
            )
    note = "Ranges hold about equally many rows, where the values allow. Click one to filter by it."
    if survey.corpus.slots:
        note += " Of a feature with a value for each slot, the chosen slot's is shown."
    st.caption(note)


def _importance(model: Model | None, corpus: Corpus) -> None:
    if model:
        chart(plots.importance(importance(workspace().population(model, corpus))), "importance")
        st.caption("Estimated from a seeded sample of the whole corpus, whatever the filters.")


def _rewards(survey: Survey) -> None:
    chart(plots.rewards(survey), "rewards")


def _rows(survey: Survey, model: Model | None, corpus: Corpus, rows: int) -> None:
    frame = survey.rows(_SHOWN_ROWS, survey.ranged)
    for name in {"decision", "logged", "heuristic"} & set(frame) if not survey.is_scorer else ():
        frame[name] = frame[name].map(survey.label)
    ticked = ticked_row(frame, ["confidence"])
    st.caption(f"The first {len(frame):,} of {rows:,} rows. Tick one to open it.")
    cells = rows * sum(spec.size for spec in survey.corpus.specs.values())

    def download(parquet: bool) -> bytes:
        stream = io.BytesIO()
        survey.write(stream, parquet)
        return stream.getvalue()

    with st.container(horizontal=True):
        row = int(frame["row"].iloc[ticked])
        if st.button(f"Open row {row} in What if", disabled=model is None) and model:
            open_row(model, corpus, row)
        limits.DOWNLOAD_CELLS.enforce(cells, "Downloading this selection")
        st.download_button(
            "Download CSV", partial(download, False), "selection.csv", on_click="ignore"
        )
        st.download_button(
            "Download Parquet", partial(download, True), "selection.parquet", on_click="ignore"
        )
