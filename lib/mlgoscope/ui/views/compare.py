"""Two deciders on one corpus, or two distributions of features."""

from functools import partial

import streamlit as st

from mlgoscope import plots
from mlgoscope.comparisons.comparison import REPLAY_CAVEAT, Comparison, compare_decisions
from mlgoscope.comparisons.drift import Drift, between_corpora, from_training
from mlgoscope.core.errors import listing
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.models.loading import load_model
from mlgoscope.models.model import Model
from mlgoscope.ui import sources
from mlgoscope.ui.scenarios import open_row
from mlgoscope.ui.widgets.elements import (
    chart,
    lazy_tabs,
    md,
    message,
    prose_table,
    remembered,
    table,
    warn,
)

_OTHER_SAMPLES = {
    "inliner": "sample-inliner-next",
    "eviction": "first-unmasked",
    "priority": "sample-priority",
}


def chosen_comparison(model: Model | None, corpus: Corpus) -> Comparison | Drift | None:
    offered = {
        "the heuristic": model and corpus.advisor.default in corpus.specs,
        "the logged decisions": model and corpus.advisor.decision_name in corpus.specs,
        "another model": model,
        "the training distribution": model and model.quantiles,
        "another corpus": True,
    }
    against = st.radio(
        "Against",
        [name for name, suits in offered.items() if suits],
        horizontal=True,
        key="against",
        persist_state="session",
    )
    key = (model and model.digest, corpus.digest, against)
    if model is None or against == "another corpus":
        with st.container(border=True, key="other_source"):
            second = sources.pick_corpus("Other corpus", "other corpus", model)
        return (
            None
            if second is None
            else remembered(
                "comparison", (*key, second.digest), partial(between_corpora, corpus, second)
            )
        )
    if against == "the training distribution":
        return remembered("comparison", key, partial(from_training, model, corpus))
    if against != "another model":
        return remembered(
            "comparison", key, partial(compare_decisions, model, corpus, against.split()[1])
        )
    with st.container(border=True, key="other_source"):
        other = sources.pick_model(
            "Other model",
            f"other {model.advisor.name}",
            _OTHER_SAMPLES.get(model.advisor.name, "three-features"),
        )
    if other is None:
        return None
    other = remembered(
        "other advised", (other, model.declared), partial(load_model, other, model.declared)
    )
    return remembered(
        "comparison", (*key, other.digest), partial(compare_decisions, model, corpus, other)
    )


def decisions(comparison: Comparison) -> None:
    what = "Ranks" if comparison.model.kind == "scorer" else "Decisions"
    st.markdown(f"From **{md(comparison.other_name)}** to **{md(comparison.model.name)}**.")
    left, right = st.columns([1, 2])
    left.metric(f"{what} that change", f"{comparison.changed:,} of {comparison.rows:,}")
    if comparison.changed:
        with right:
            table(
                comparison.directions().head(100),
                height=min(180, 38 + 35 * len(comparison.directions())),
            )
    warn(comparison.caveats)
    st.info(message(REPLAY_CAVEAT))
    views = (
        {"Rules": _rules, "Where": _places, "Most confident": _most_confident}
        if comparison.changed
        else {}
    )
    if isinstance(comparison.against, Model):
        views["Inputs and quantile tables"] = _models
    if views:
        lazy_tabs(
            f"comparison {' '.join(views)}",
            {name: partial(draw, comparison) for name, draw in views.items()},
        )


def drift(result: Drift) -> None:
    left, right = st.columns(2)
    with left:
        chart(plots.drift(result), "drift")
    with right:
        chart(
            plots.drift(result, st.selectbox("Feature", list(result.to_frame()["feature"]))),
            "distributions",
        )
    st.caption(
        "Drift is the largest gap between the two cumulative distributions (Kolmogorov-Smirnov),"
        " leaving out NaN."
    )
    if result.unshared:
        st.caption(f"On one side only: {md(listing(result.unshared))}.")


def _rules(comparison: Comparison) -> None:
    rules = comparison.rules
    if rules.empty:
        st.info("No short rule sets the changed rows apart from the rest.")
        return
    prose_table(
        rules.assign(
            **{name: rules[name].map("{:.0%}".format) for name in ("coverage", "precision")}
        )
    )
    st.caption(
        "Coverage is the share of the changes that a rule matches. Precision is the share of its"
        " matches that changed."
    )


def _places(comparison: Comparison) -> None:
    kinds = ["module", "function"]
    if "callee" in comparison.corpus.specs:
        kinds.append("callee")
    chart(plots.changes(comparison, st.radio("By", kinds, horizontal=True)), "changes")


def _most_confident(comparison: Comparison) -> None:
    frame = remembered("most confident", comparison, comparison.most_confident)
    picked = table(
        frame, ["confidence"], on_select="rerun", selection_mode="single-row"
    ).selection.rows
    row = int(frame["row"].iloc[picked[0] if picked else 0])
    if st.button(f"Open row {row} in What if"):
        open_row(row)


def _models(comparison: Comparison) -> None:
    frame = comparison.model_differences()
    if frame.empty:
        st.info("The two use the same inputs and the same quantile tables.")
    else:
        table(frame.round(3))
