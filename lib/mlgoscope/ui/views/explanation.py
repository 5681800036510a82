"""The views of one explanation. Only the open one is computed."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from mlgoscope.core import cache
from mlgoscope.engines.binding import typed_values
from mlgoscope.explanations.counterfactuals import Counterfactual, variables_for
from mlgoscope.explanations.explanation import NO_WINNER, Explanation
from mlgoscope.explanations.shapley import importance
from mlgoscope.plots import explanation_sketches as sketches
from mlgoscope.plots.style import BLUE
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound, emptied, one_of
from mlgoscope.ui.widgets.elements import prose_table, table
from mlgoscope.ui.widgets.live_chart import live_chart
from mlgoscope.ui.widgets.sections import lazy_tabs
from mlgoscope.ui.widgets.text import md


def views(explanation: Explanation) -> None:
    model = explanation.model
    if explanation.outcome.is_void:
        st.info(NO_WINNER)
        _candidates(explanation)
        return
    variables = variables_for(explanation.population, explanation.contest)
    offered = {
        "Candidates": (_candidates, model.slots),
        "Why": (_attribution, model.kind != "opaque" and model.used_features),
        "What flips it": (_counterfactuals, model.kind == "chooser"),
        "Curve": (_curve, variables),
        "Map": (_map, len(variables) > 1),
        "Nearest rows": (_neighbours, explanation.population.corpus and model.kind == "chooser"),
        "Inside": (_inside, model.kind != "opaque" or model.quantiles),
    }
    if model.kind == "opaque":
        st.info("This model has no logits, so there is no margin to attribute.")
    if suited := {
        name: partial(draw, explanation) for name, (draw, suits) in offered.items() if suits
    }:
        lazy_tabs(this_tab().what_if.tab, suited)


def _candidates(explanation: Explanation) -> None:
    model, frame = explanation.model, _candidate_table(explanation)
    slots = list(frame.index)

    def shade(row: pd.Series) -> list[str]:
        return [f"background-color: {BLUE}44" if row["status"] == "chosen" else ""] * len(row)

    def mask(edits: Any) -> None:
        assert model.mask, "nothing else can be edited"
        state, name = this_tab().what_if, model.mask.name
        values = state.scenario(explanation.population).features[name].copy()
        for place, cells in edits["edited_rows"].items():
            values.flat[slots[int(place)]] = not cells["masked"]
        state.edit(explanation.population, {name: values})
        st.rerun()

    columns = {
        name: st.column_config.NumberColumn(format="%.6g", help=_meaning(explanation, name))
        for name in frame.select_dtypes("number").columns
    }
    st.caption(
        "Each slot holds one candidate, and the highest score wins. The features in which the"
        " first two differ come first."
        + (" Tick **masked** to rule a candidate out." if model.mask else "")
    )
    key, callback = emptied("candidates", mask)
    st.data_editor(
        frame.style.apply(shade, axis=1),
        key=key,
        on_change=callback,
        disabled=[name for name in frame.columns if name != "masked"],
        column_config=columns | {"choice": st.column_config.TextColumn(pinned=True)},
        hide_index=True,
        placeholder="NaN",
        height="content",
    )


def _candidate_table(explanation: Explanation) -> pd.DataFrame:
    """By slot: the winner, the runner-up, the other legal candidates, and then the masked."""
    contest, frame = explanation.contest, explanation.candidates().set_index("slot")
    frame = frame.rename(columns={"meaning": "choice", "score before masking": "score"})
    frame["masked"] = frame["status"] == "masked"
    if frame.loc[contest.runner_up, "status"] == "legal":
        frame.loc[contest.runner_up, "status"] = "runner-up"
    order = ["chosen", "runner-up", "legal", "masked"]
    frame = frame.sort_values("status", key=lambda each: each.map(order.index), kind="stable")
    differing = contest.differing(explanation.population, explanation.features)
    features = [name for name in importance(explanation.population)["feature"] if name in frame]
    features.sort(key=lambda name: name not in differing)
    leading = ["choice", *(["masked"] if explanation.model.mask else []), "status", "score"]
    return frame.filter([*leading, *features])


def _meaning(explanation: Explanation, column: str) -> str:
    if column == "score":
        return "The model's score for this candidate, before any is masked."
    return md(explanation.model.advisor.feature(column).meaning)


def _attribution(explanation: Explanation) -> None:
    pushes = "raises or lowers the score"
    if explanation.model.kind == "chooser":
        pushes = "pushes towards one decision or the other"
    st.caption(f"Each bar is how far one feature of this row {pushes}.")
    live_chart(sketches.waterfall(explanation), "waterfall")
    errors = explanation.attribution.errors
    precision = f"sampled, to within about {2 * max(errors.values()):.2g}" if errors else "exact"
    drawn = "from the training quantiles" if explanation.model.quantiles else "at random"
    source = "from the corpus" if explanation.population.corpus else drawn
    st.caption(
        f"The bars add up to the margin, which is {md(explanation.margin_meaning)}. They are"
        f" Shapley values ({precision}) against rows drawn {source}."
    )
    bound(
        st.toggle,
        "Precise",
        this_tab().what_if.is_precise,
        help="Slower, and the same values as `mlgoscope explain` gives.",
    )


def _counterfactuals(explanation: Explanation) -> None:
    def apply(found: Counterfactual) -> None:
        changes = typed_values(explanation.model, found.changes)
        this_tab().what_if.edit(explanation.population, changes)
        st.rerun()

    # With the row in its key, a second click on a button that has acted finds no button.
    row = cache.digest(*(value.tobytes() for value in explanation.features.values()))
    for index, found in enumerate(explanation.counterfactuals):
        left, right = st.columns([5, 1], vertical_alignment="center")
        left.markdown(f"{md(found.text)} :gray[{found.distance:.1f} percentile points]")
        right.button("Apply", key=f"apply {row} {index}", on_click=apply, args=(found,))
    st.caption(explanation.counterfactual_note)


def _by_influence(explanation: Explanation) -> list[str]:
    order = list(importance(explanation.population)["feature"])
    variables = variables_for(explanation.population, explanation.contest)
    return [str(v) for v in sorted(variables, key=lambda v: order.index(v.spec.name))]


def _curve(explanation: Explanation) -> None:
    feature = one_of(st.selectbox, "Feature", this_tab().what_if.curve, _by_influence(explanation))
    live_chart(sketches.curve(explanation, feature), "curve")
    st.caption("Values are spaced by rank. Every other feature is held as it is in this row.")


def _map(explanation: Explanation) -> None:
    state, names = this_tab().what_if, _by_influence(explanation)
    left, right = st.columns(2)
    x = one_of(left.selectbox, "Across", state.across, names)
    others = [name for name in names if name != x]
    others.sort(key=lambda name: explanation.variable(name).spec == explanation.variable(x).spec)
    y = one_of(right.selectbox, "Up", state.up, others)
    live_chart(sketches.decision_map(explanation, x, y), "map")
    st.caption(
        "The ground holds the other features as in this row. Dots are logged rows, whose other"
        " features differ."
    )


def _neighbours(explanation: Explanation) -> None:
    frame = explanation.neighbours()
    if frame.empty:
        st.info("No sampled row gets another decision.")
        return
    prose_table(frame.round(1).drop(columns=["function", "module"]))
    st.caption(
        f"Rows that get another decision, among {explanation.population.rows:,}. Distance is"
        " the mean gap in percentiles."
    )
    with st.container(horizontal=True):
        for row in frame["row"]:
            if st.button(f"Open row {row}"):
                this_tab().what_if.awaited = int(row)
                st.rerun()


def _inside(explanation: Explanation) -> None:
    if len(buckets := explanation.buckets()):
        st.caption(
            "The chosen slot's buckets" if explanation.model.slots else "Each feature's bucket"
        )
        table(buckets, height="content")
    for layer in explanation.activations():
        live_chart(sketches.activations(explanation, layer), f"layer {layer}")
    outcome = explanation.outcome
    if outcome.logits is not None:
        table(
            pd.DataFrame(
                {
                    "index": range(len(outcome.logits)),
                    "choice": map(explanation.choice_label, range(len(outcome.logits))),
                    "logit": outcome.logits,
                    "probability": outcome.probabilities,
                }
            ),
            ["probability"],
        )
