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
from mlgoscope.ui.pickers import pick_corpus, pick_features, pick_model
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.views.rules import offer_undoing, typed_rule
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound, one_of
from mlgoscope.ui.widgets.elements import chart, table, ticked_row
from mlgoscope.ui.widgets.sections import NotYet, lazy_tabs, progress_here
from mlgoscope.ui.widgets.text import md, message, warn

_LONG_COLUMNS = ("module", "function", "callee", "line")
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
        if other:
            features = pick_features(state.other_model, other, model.declared, model.columns)
        is_swapped = bound(st.toggle, "Swap the direction", state.is_swapped)
    if other is None:
        raise NotYet("Choose what to compare with, above.")
    other = state.other_model.read_as(other, model.declared, features)
    if other.digest == model.digest:
        raise NotYet(f"{other.name} is the sidebar's model too. Choose another, above.")
    is_other_later = (model.name, other.name) == (earlier, later)
    return (model, other) if is_other_later != is_swapped else (other, model)


def decisions(comparison: Comparison, sources: Sources) -> None:
    st.markdown(
        f"From {md(comparison.other_name)} to {md(comparison.model.name)}, **{comparison.extent}**."
    )
    warn(comparison.caveats)
    offered = {
        "What changed": (partial(_changes, comparison, sources), comparison.changed),
        "Where": (partial(_places, comparison), comparison.changed),
        "Clearest cases": (partial(_most_confident, comparison, sources), comparison.changed),
        "The models' inputs": (
            partial(_models, comparison),
            isinstance(comparison.against, Model),
        ),
    }
    if views := {name: draw for name, (draw, suits) in offered.items() if suits}:
        lazy_tabs(this_tab().compare.tab, views)
    if comparison.model.kind == "scorer":
        st.caption("A rank is a place in the order of scores within one function.")
    st.caption(message(REPLAY_CAVEAT))


def drift(result: Drift) -> None:
    st.markdown(md(result.headline))
    left, right = st.columns(2)
    with left:
        chart(plots.drift(result), "drift")
    with right:
        names = list(result.to_frame()["feature"])
        feature = one_of(st.selectbox, "Feature", this_tab().compare.feature, names)
        chart(plots.drift(result, feature), "distributions")
    st.caption(
        "Drift runs from 0, for values that are spread alike, to 1, for no overlap. It is the"
        " largest gap between the two cumulative distributions (Kolmogorov-Smirnov), without NaN."
    )
    if result.unshared:
        st.caption(f"On one side only: {md(listing(result.unshared))}.")


def _changes(comparison: Comparison, sources: Sources) -> None:
    tab, model = this_tab(), comparison.model
    source = tab.model if model is sources.model else tab.compare.other_model
    if not comparison.changes:
        st.info("No short rule sets the changed rows apart from the rest.")
    for change in comparison.changes:
        offer_undoing(change, comparison.changed, source)
    directions = comparison.directions().head(100)
    overlap = "One change may fit several of these descriptions. " * (len(comparison.changes) > 1)
    st.caption(f"{overlap}All the changes, by their direction:")
    counts = {"rows": st.column_config.NumberColumn(format="localized")}
    table(directions, height=min(180, 38 + 35 * len(directions)), column_config=counts)
    typed_rule(model, source)


def _places(comparison: Comparison) -> None:
    kinds = ["module", "function"]
    if "callee" in comparison.corpus.specs:
        kinds.append("callee")
    by = one_of(st.radio, "By", this_tab().compare.by, kinds, horizontal=True)
    chart(plots.changes(comparison, by), "changes")


def _most_confident(comparison: Comparison, sources: Sources) -> None:
    st.caption(
        "The rows that moved furthest."
        if comparison.model.kind == "scorer"
        else "The changed rows in which both sides are surest of their answers."
    )
    frame = this_tab().compare.most_confident.of(comparison, comparison.most_confident)
    # Names from C++ would push the answers off the screen.
    frame = frame[sorted(frame.columns, key=lambda name: name in _LONG_COLUMNS)]
    frame = frame.set_index("row", drop=False)
    row = int(frame.index[ticked_row(frame, this_tab().compare.ticked_row, ["confidence"])])
    if st.button(f"Open row {row} in What if"):
        open_row(sources.need_model(), sources.corpus, row)


def _models(comparison: Comparison) -> None:
    frame = comparison.model_differences()
    if frame.empty:
        st.info("The two use the same inputs and the same quantile tables.")
    else:
        st.caption("A quantile table records how a feature's values were spread in training.")
        table(frame.round(3))
