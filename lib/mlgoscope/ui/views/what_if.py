"""The what-if row's decision, how it differs from before, and its explanations."""

import math

import streamlit as st

from mlgoscope.core.errors import listing
from mlgoscope.corpus.columns import place_of
from mlgoscope.engines.decision import decision_for, probability_text
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.explanations.population import Population
from mlgoscope.explanations.scenario import Scenario, differences
from mlgoscope.ir.specs import Columns
from mlgoscope.rules.parser import labelled
from mlgoscope.ui.views.explanation import views
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.browser import show_query
from mlgoscope.ui.widgets.elements import download_button
from mlgoscope.ui.widgets.sections import fragment
from mlgoscope.ui.widgets.text import md

ANSWER = "answer"
"""The fragment that every edit redraws."""

BRISK_ROWS = 12_500
"""What an attribution may evaluate while a slider is being dragged."""
_LISTED_DIFFERENCES = 6
_HELP = {
    "Probability": "How sure the policy is of its decision.",
    "Heuristic": "What LLVM's own hand-written rule says for this row.",
    "Logged": "What was decided when this row was recorded.",
}


def answer(population: Population) -> None:
    fragment(ANSWER, lambda: _answer(population))


def current_explanation(population: Population) -> Explanation:
    state = this_tab().what_if
    scenario = state.scenario(population)
    row = scenario.row if state.start_for(population).logged else None
    budget = None if state.is_precise.value else BRISK_ROWS
    values = tuple(value.tobytes() for value in scenario.features.values())
    return state.explanation.of(
        (population, row, values, budget),
        lambda: Explanation(population, scenario.features, row, budget),
    )


def _answer(population: Population) -> None:
    state = this_tab().what_if
    scenario, explanation = state.scenario(population), current_explanation(population)
    with st.container(border=True, key="verdict"):
        _verdict(explanation, scenario, state.start_for(population).logged)
        _differences(population, scenario)
    _controls(population, scenario)
    show_query(scenario=scenario.to_token(population.model))
    views(explanation)


def _verdict(explanation: Explanation, scenario: Scenario, logged: Columns) -> None:
    model, outcome = explanation.model, explanation.outcome
    figures = {
        {"scorer": "Score", "chooser": "Decision"}.get(model.kind, "Output"): (
            f"{outcome.label} (tie)" if outcome.tie else outcome.label
        )
    }
    if outcome.confidence is not None and not math.isnan(outcome.confidence):
        figures["Probability"] = probability_text(outcome.confidence)
    if rank := explanation.rank():
        figures["Rank in its function"] = f"{rank[0]:,} of {rank[1]:,}"
    for title, name in (
        ("Heuristic", model.advisor.default),
        ("Logged", model.advisor.decision_name),
    ):
        if name in logged:
            figures[f"{title}, before edits" if scenario.changes else title] = model.label(
                logged[name].flat[0]
            )
    with st.container(horizontal=True, horizontal_alignment="distribute", gap="xsmall"):
        for label, value in figures.items():
            st.metric(label, md(value), width="content", help=_HELP.get(label.split(",")[0]))
    if explanation.rule:
        rule = md(labelled(explanation.rule, model))
        st.markdown(f":blue-badge[rule] A rule decided, not the network: {rule}")
    st.caption(md(place_of(logged)) if logged else "Not a logged row.")


def _differences(population: Population, scenario: Scenario) -> None:
    model, pinned = population.model, this_tab().what_if.pinned(population)
    if not (pinned or scenario.changes):
        return
    other = pinned.features if pinned else scenario.start
    frame = differences(model, other, scenario.features)
    changes = [f"{name} {before} → {now}" for name, before, now in frame.to_numpy()]
    if len(changes) > _LISTED_DIFFERENCES:
        changes[_LISTED_DIFFERENCES:] = [f"{len(changes) - _LISTED_DIFFERENCES:,} more"]
    st.markdown(
        f":small[**{'Pinned scenario' if pinned else 'Starting row'}:**"
        f" {md(decision_for(model, other))}. {md('; '.join(changes))}]"
    )
    if pinned and pinned.guessed:
        st.caption(
            f"The pinned scenario has no {md(listing(pinned.guessed))}. The median stands in."
        )


def _controls(population: Population, scenario: Scenario) -> None:
    state, model = this_tab().what_if, population.model
    is_pinned = model.advisor.name in state.pins

    def reset() -> None:
        state.reset(model)
        st.rerun()

    def toggle_pin() -> None:
        """It does what the button said, however often the browser reports the click."""
        if is_pinned:
            state.pins.pop(model.advisor.name, None)
        else:
            state.pin(population)

    with st.container(horizontal=True):
        st.button("Reset", on_click=reset, disabled=not scenario.changes)
        st.button(
            "Unpin" if is_pinned else "Pin",
            on_click=toggle_pin,
            help="Keep this row and its edits, to compare later ones with.",
        )
        download_button(
            "Save",
            lambda: scenario.to_json(model),
            "scenario.json",
            "application/json",
            help="Download this row and its edits as a file: a scenario.",
        )
