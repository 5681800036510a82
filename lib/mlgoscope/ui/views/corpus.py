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
from mlgoscope.ui.scenarios import open_row, population_of
from mlgoscope.ui.views import corpus_filters as filters
from mlgoscope.ui.widgets.elements import chart, fragment, lazy_tabs, table

_SHOWN_ROWS = 500


@fragment
def dashboard(whole: Survey, model: Model | None, corpus: Corpus) -> None:
    survey = filters.filtered(whole)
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
        "Rows": (partial(_rows, survey, model, rows), True),
    }
    views = {name: draw for name, (draw, suits) in offered.items() if suits}
    lazy_tabs(f"corpus {' '.join(views)}", dict(views))


def _summary(survey: Survey) -> int:
    summary = survey.summary()
    figures = {"Rows": f"{summary['rows']:,.0f}"}
    if summary["rows"]:
        figures |= {f"Agrees with {name}": f"{summary[name]:.1%}" for name in survey.references}
        if survey.corpus.slots:
            figures["Nothing evicted"] = f"{summary['declined']:.1%}"
        if survey.has_policy and not survey.is_scorer:
            figures["Ties"] = f"{summary['ties']:,.0f}"
    for column, (label, value) in zip(st.columns(5), figures.items(), strict=False):
        column.metric(label, value)
    return int(summary["rows"])


def _key(name: str) -> str:
    return f"{name} {filters.generation()}"


def _reference(survey: Survey, key: str) -> str | None:
    if len(survey.references) < 2:
        return next(iter(survey.references), None)
    return st.radio("Against", survey.references[::-1], horizontal=True, key=f"against {key}")


def _decisions(survey: Survey) -> None:
    if survey.is_scorer:
        chart(plots.decisions(survey), "scores")
        return
    left, right = st.columns(2)
    with left:
        chart(
            plots.decisions(survey),
            _key("decisions"),
            lambda bars: filters.select(
                "decisions", [float(b[0]) for b in bars if b[0] is not None]
            ),
        )
    if survey.has_policy and (figure := plots.confidence(survey)).data:
        with right:
            chart(
                figure,
                _key("confidence"),
                lambda bars: filters.select(
                    "confidence",
                    (round(min(b[0] for b in bars), 2), round(max(b[1] for b in bars), 2)),
                ),
            )
    st.caption(
        f"The {'policy' if survey.has_policy else 'log'}'s decisions. Click a bar to filter by it."
    )


def _agreement(survey: Survey) -> None:
    chart(plots.confusion(survey, _reference(survey, "confusion") or "logged"), "confusion")


def _places(survey: Survey) -> None:
    reference = _reference(survey, "places")
    for column, by in zip(st.columns(2), ("module", "function"), strict=True):
        if by == "function" and not any(survey.names(by, most=2)):
            column.info(
                "These logs name no functions. `mlgoscope record` adds callers and callees."
            )
            continue
        with column:
            chart(
                plots.ranking(survey, by, reference),
                _key(by),
                partial(filters.select_names, f"{by}s"),
            )
    if "callee" in survey.corpus.specs:
        chart(plots.ranking(survey, "callee", reference), "callee")


def _features(survey: Survey, model: Model | None, corpus: Corpus) -> None:
    leading = list(importance(population_of(model, corpus))["feature"]) if model else []
    names = [
        name for name in dict.fromkeys([*leading, *survey.features]) if name in survey.features
    ]
    left, right = st.columns(2)
    feature = left.selectbox("Feature", names, key="charted feature")
    with right:
        reference = _reference(survey, "features")
    for column, draw in zip(st.columns(2), (plots.rate, plots.distribution), strict=True):
        with column:
            chart(
                draw(survey, feature, reference),
                _key(draw.__name__),
                partial(filters.select_range, feature),
            )
    note = "Ranges hold about equally many rows, where the values allow. Click one to filter by it."
    if survey.corpus.slots:
        note += " Of a feature with a value for each slot, the chosen slot's is shown."
    st.caption(note)


def _importance(model: Model | None, corpus: Corpus) -> None:
    if model:
        chart(plots.importance(importance(population_of(model, corpus))), "importance")
        st.caption("Estimated from a seeded sample of the whole corpus, whatever the filters.")


def _rewards(survey: Survey) -> None:
    chart(plots.rewards(survey), "rewards")


def _rows(survey: Survey, model: Model | None, rows: int) -> None:
    frame = survey.rows(_SHOWN_ROWS, survey.ranged)
    for name in {"decision", "logged", "heuristic"} & set(frame) if not survey.is_scorer else ():
        frame[name] = frame[name].map(survey.label)
    picked = table(
        frame,
        ["confidence"],
        on_select="rerun",
        selection_mode="single-row",
        key=f"rows {survey.filter}",
    ).selection.rows
    st.caption(f"The first {len(frame):,} of {rows:,} rows. Tick one to open it.")
    cells = rows * sum(spec.size for spec in survey.corpus.specs.values())

    def download(parquet: bool) -> bytes:
        stream = io.BytesIO()
        survey.write(stream, parquet)
        return stream.getvalue()

    with st.container(horizontal=True):
        row = int(frame["row"].iloc[picked[0] if picked else 0])
        if st.button(f"Open row {row} in What if", disabled=model is None):
            open_row(row)
        limits.DOWNLOAD_CELLS.enforce(cells, "Downloading this selection")
        st.download_button(
            "Download CSV", partial(download, False), "selection.csv", on_click="ignore"
        )
        st.download_button(
            "Download Parquet", partial(download, True), "selection.parquet", on_click="ignore"
        )
