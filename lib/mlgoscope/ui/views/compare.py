"""Two deciders on one corpus, or two distributions of features."""

from functools import partial

import streamlit as st

from mlgoscope import plots
from mlgoscope.comparisons.comparison import REPLAY_CAVEAT, Comparison, compare_decisions
from mlgoscope.comparisons.drift import Drift, between_corpora, from_training
from mlgoscope.core.errors import listing
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.models.model import Model
from mlgoscope.ui.page import Sources, open_row
from mlgoscope.ui.pickers import pick_corpus, pick_model
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.views.rules import offer, typed_rule
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound, one_of
from mlgoscope.ui.widgets.elements import chart, table, ticked_row
from mlgoscope.ui.widgets.sections import NotYet, lazy_tabs, progress_here
from mlgoscope.ui.widgets.text import md, message, warn

_SAMPLE_PAIRS = {
    "inliner": ("sample-inliner", "sample-inliner-next"),
    "eviction": ("first-unmasked", "sample-eviction"),
    "priority": ("sample-priority", "sample-priority"),
}
"""An earlier and a later model, to offer whichever of them is not in the sidebar."""


def chosen_side(model: Model | None, corpus: Corpus) -> Against:
    offered = {
        Against.HEURISTIC: model and corpus.advisor.default in corpus.specs,
        Against.LOGGED: model and corpus.advisor.decision_name in corpus.specs,
        Against.MODEL: model,
        Against.TRAINING: model and model.quantiles,
        Against.CORPUS: True,
        Against.CHECKPOINTS: True,
    }
    suited = [name for name, suits in offered.items() if suits]
    return one_of(st.radio, "Against", this_tab().compare.against, suited, horizontal=True)


def chosen_comparison(model: Model | None, corpus: Corpus, against: Against) -> Comparison | Drift:
    work: partial[Comparison] | partial[Drift]
    if model is None or against == Against.CORPUS:
        work = partial(between_corpora, corpus, _other_corpus(model))
    elif against == Against.TRAINING:
        work = partial(from_training, model, corpus)
    elif against == Against.MODEL:
        before, after = _pair(model)
        work = partial(compare_decisions, after, corpus, before)
    else:
        reference = "heuristic" if against == Against.HEURISTIC else "logged"
        work = partial(compare_decisions, model, corpus, reference)
    with progress_here():
        return this_tab().compare.result.of((work.func, work.args), work)


def _other_corpus(model: Model | None) -> Corpus:
    with st.container(border=True, key="other_source"), progress_here():
        other = pick_corpus("Other corpus", this_tab().compare.other_corpus, model)
    if other is None:
        raise NotYet("Choose what to compare with, above.")
    return other


def _pair(model: Model) -> tuple[Model, Model]:
    """From the other model to the sidebar's, unless the other is known to be the later one."""
    state = this_tab().compare
    earlier, later = _SAMPLE_PAIRS.get(model.advisor.name, ("three-features", "three-features"))
    with st.container(border=True, key="other_source"):
        default = later if model.name == earlier else earlier
        other = pick_model("Other model", state.other_model, default)
        is_swapped = bound(st.toggle, "Swap the direction", state.is_swapped)
    if other is None:
        raise NotYet("Choose what to compare with, above.")
    other = state.other_model.read_as(other, model.declared)
    if other.digest == model.digest:
        raise NotYet(f"{other.name} is the sidebar's model too. Choose another, above.")
    is_other_later = (model.name, other.name) == (earlier, later)
    return (model, other) if is_other_later != is_swapped else (other, model)


def decisions(comparison: Comparison, sources: Sources) -> None:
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
    offered = {
        "Rules": (partial(_rules, comparison, sources), comparison.changed),
        "Where": (partial(_places, comparison), comparison.changed),
        "Most confident": (partial(_most_confident, comparison, sources), comparison.changed),
        "Inputs and quantile tables": (
            partial(_models, comparison),
            isinstance(comparison.against, Model),
        ),
    }
    if views := {name: draw for name, (draw, suits) in offered.items() if suits}:
        lazy_tabs(this_tab().compare.tab, views)


def drift(result: Drift) -> None:
    left, right = st.columns(2)
    with left:
        chart(plots.drift(result), "drift")
    with right:
        names = list(result.to_frame()["feature"])
        feature = one_of(st.selectbox, "Feature", this_tab().compare.feature, names)
        chart(plots.drift(result, feature), "distributions")
    st.caption(
        "Drift is the largest gap between the two cumulative distributions (Kolmogorov-Smirnov),"
        " leaving out NaN."
    )
    if result.unshared:
        st.caption(f"On one side only: {md(listing(result.unshared))}.")


def _rules(comparison: Comparison, sources: Sources) -> None:
    tab, model, rules = this_tab(), comparison.model, comparison.rules
    is_current = model is sources.model
    source = tab.model if is_current else tab.compare.other_model
    if rules.empty:
        st.info("No short rule sets the changed rows apart from the rest.")
    for rule in rules.to_dict("records"):
        note = (
            f"Matches {rule['changed']:,} of the changes (coverage {rule['coverage']:.0%}). Of its"
            f" matches, {rule['precision']:.0%} changed (precision)."
        )
        offer(model, source, rule.get("undo", rule["rule"]), note)
    if "undo" in rules and len(rules):
        st.caption(
            f"Patched into {md(model.name)}, a rule gives its rows the answer of"
            f" {md(comparison.other_name)}."
        )
    typed_rule(model, source)


def _places(comparison: Comparison) -> None:
    kinds = ["module", "function"]
    if "callee" in comparison.corpus.specs:
        kinds.append("callee")
    by = one_of(st.radio, "By", this_tab().compare.by, kinds, horizontal=True)
    chart(plots.changes(comparison, by), "changes")


def _most_confident(comparison: Comparison, sources: Sources) -> None:
    frame = this_tab().compare.most_confident.of(comparison, comparison.most_confident)
    row = int(frame["row"].iloc[ticked_row(frame, ["confidence"])])
    if st.button(f"Open row {row} in What if"):
        open_row(sources.need_model(), sources.corpus, row)


def _models(comparison: Comparison) -> None:
    frame = comparison.model_differences()
    if frame.empty:
        st.info("The two use the same inputs and the same quantile tables.")
    else:
        table(frame.round(3))
