"""A training's checkpoints on one corpus, along their steps."""

from dataclasses import replace
from functools import partial

import streamlit as st

from mlgoscope import plots
from mlgoscope.comparisons.checkpoints import Checkpoints, compare_checkpoints
from mlgoscope.core.errors import counted
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import SAMPLE_CORPORA
from mlgoscope.ir.tosa_text import tosa_text
from mlgoscope.models.checkpoints import Series
from mlgoscope.models.loading import load_one_of_several
from mlgoscope.models.model import Model
from mlgoscope.ui.access import allowed
from mlgoscope.ui.page import Sources, open_row
from mlgoscope.ui.state.checkpoints import identity_of, series_in
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.shelves import Item
from mlgoscope.ui.state.sources import ItemOrigin, sample_corpus
from mlgoscope.ui.views.checkpoint_pickers import pick_checkpoints
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.elements import chart, ticked_row
from mlgoscope.ui.widgets.sections import NotYet, lazy_tabs, progress_here
from mlgoscope.ui.widgets.tasks import unasked
from mlgoscope.ui.widgets.text import md, warn

_CHART_HEIGHT = 220
"""Two rows of them fit a laptop's screen."""
_AS_A_PAIR = "The second becomes the current model, and is held against the first."


def over_time(sources: Sources) -> None:
    with st.container(border=True, key="checkpoints_source"):
        item = pick_checkpoints()
    if item is None:
        raise NotYet(
            "Choose checkpoints above: the copies of a model that a training saved as it went."
            " They are taken in the order of their names, with 2 before 10."
        )
    if result := _compared(item, sources):
        _largest_change(result)
        count, rows = counted(len(result.models), "checkpoint"), counted(len(result.flips), "row")
        st.caption(
            f"{count}, from {md(result.models[0].name)} to {md(result.models[-1].name)},"
            f" on {rows} of {md(result.corpus.name)}."
        )
        views = {
            "Along the steps": _along_the_steps,
            "Features": _features,
            "Rows that flip": _flipping,
            "Two steps": _two_steps,
        }
        tab = this_tab().compare.checkpoints.tab
        lazy_tabs(tab, {name: partial(draw, result) for name, draw in views.items()})
        warn([*result.warnings, *result.caveats])


def _compared(item: Item, sources: Sources) -> Checkpoints | None:
    tab, corpus, is_trusted = this_tab(), sources.need_corpus(), allowed("compilers")
    advisor = sources.model.declared if sources.model else None
    features = (sources.model.columns if sources.model else ()) or tab.features.given or None
    is_sample = tab.corpus.kind.value is ItemOrigin.SAMPLE

    def work() -> Checkpoints:
        series = series_in(item, is_trusted=is_trusted)
        models = [load_one_of_several(each, advisor, features) for each in series.models]
        series = replace(series, models=tuple(models))
        return compare_checkpoints(series, _sample_for(series, corpus) if is_sample else corpus)

    inputs = {
        "the checkpoints": identity_of(item),
        "the advisor": advisor,
        "the features": features,
        "the corpus": (corpus.digest, is_sample),
    }
    return unasked(tab.compare.checkpoints.result, inputs, work)


def _sample_for(series: Series, shown: Corpus) -> Corpus:
    """The sample corpus follows the checkpoints' advisor, as elsewhere it does the model's."""
    name = f"sample-{series.advisor.name}-logs"
    return sample_corpus(name) if name in SAMPLE_CORPORA else shown


def _largest_change(result: Checkpoints) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{md(result.headline)}**", width="content")
        if (pair := result.largest_change) and st.button(
            "See what changed", type="primary", help=_AS_A_PAIR
        ):
            _open_pair(*pair)


def _along_the_steps(result: Checkpoints) -> None:
    known = result.to_frame().notna().any()
    figures = {"rates": plots.rates_by_step, "changes": plots.changes_by_step}
    if known["heuristic_agreement"]:
        figures["agreement"] = plots.agreement_by_step
    if known["confidence"]:
        figures["confidence"] = plots.confidence_by_step
    places = [*st.columns(2), *st.columns(2)]
    for place, (name, draw) in zip(places, figures.items(), strict=False):
        with place:
            chart(draw(result).update_layout(height=_CHART_HEIGHT), f"{name} by step")
    notes = ["Changes are counted against the checkpoint before."]
    if result.is_of_scores:
        notes.append("A row changes when its rank within its function does.")
    elif not known["heuristic_agreement"]:
        notes.append("These rows do not hold the heuristic's decisions.")
    st.caption(" ".join(notes))


def _features(result: Checkpoints) -> None:
    with progress_here():
        shares = result.importance()
    if shares.empty:
        raise NotYet("No feature moves these checkpoints' logits or scores, if they have any.")
    chart(plots.importance_by_step(result).update_layout(height=400), "importance by step")
    st.caption(
        "How much each feature sways the decisions: its share of the mean absolute Shapley values,"
        " on the same rows, at"
        f" {len(shares.columns)} of the {len(result.models)} checkpoints."
    )


def _flipping(result: Checkpoints) -> None:
    frame = result.memo.get("flipping", result.flipping)
    if frame.empty:
        raise NotYet("No row changes more than once.")
    with_several = int((result.flips > 1).sum())
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    ticked = this_tab().compare.checkpoints.ticked_row
    row = int(frame["row"].iloc[ticked_row(frame.set_index("row", drop=False), ticked)])
    st.caption(f"Rows that change more than once: {with_several:,}. These change most often.")
    with controls:
        model = _one_checkpoint("Under", this_tab().compare.checkpoints.explained, result, -1)
        is_wanted = st.button(f"Open row {row} in What if", help="It becomes the current model.")
    if is_wanted:
        _make_current(model)
        open_row(model, result.corpus, row)


def _two_steps(result: Checkpoints) -> None:
    state = this_tab().compare
    with st.container(horizontal=True, vertical_alignment="bottom"):
        before = _one_checkpoint("From", state.checkpoints.before, result, 0)
        after = _one_checkpoint("To", state.checkpoints.after, result, -1)
        is_same = before.digest == after.digest
        is_wanted = st.button("Open as a pair", type="primary", disabled=is_same)
    st.caption("These two are the same model." if is_same else _AS_A_PAIR)
    if is_wanted and not is_same:
        _open_pair(before, after)


def _open_pair(before: Model, after: Model) -> None:
    state = this_tab().compare
    state.other_model.use(_shelved(before))
    _make_current(after)
    state.is_swapped.set(False)
    state.against.set(Against.MODEL)
    state.tab.set(None)
    st.rerun()


def _one_checkpoint(
    label: str, setting: Setting[str | None], result: Checkpoints, default: int
) -> Model:
    by_name = {model.name: model for model in result.models}
    names = list(by_name)
    return by_name[one_of(st.selectbox, label, setting, names, names[default], width=300)]


def _make_current(model: Model) -> None:
    """The visitor's own advisor comes along."""
    tab = this_tab()
    advisor = tab.advisor.choice_for(tab.model).value if model.declared else None
    tab.model.use(_shelved(model))
    tab.advisor.choice_for(tab.model).set(advisor)


def _shelved(model: Model) -> Item:
    """A copy, since a trainer deletes old checkpoints, and an archive is unpacked only briefly."""
    graph = model.require_graph("Opening one checkpoint from here")
    # The shelf knows models by their text, and two equal checkpoints must keep their own names.
    return workspace().keep_model(model.name, f"// {model.name!a}\n{tosa_text(graph)}")
