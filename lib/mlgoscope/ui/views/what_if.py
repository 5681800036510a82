"""One decision: the starting row, the verdict, and the editor beside its explanations."""

import time

import numpy as np
import streamlit as st

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.columns import place_of
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.decision import decision_for
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.explanations.scenario import Scenario, StoredScenario, differences
from mlgoscope.ir.specs import Columns
from mlgoscope.models.model import Model
from mlgoscope.ui import scenarios
from mlgoscope.ui.views import explanation as explanation_view
from mlgoscope.ui.views.editor import editor
from mlgoscope.ui.widgets.elements import fragment, guarded, md, remembered, table

_PAINT_SECONDS = 0.05
"""A busy script starves the server's thread, and the verdict would arrive with all the rest."""


def starting_point(model: Model, corpus: Corpus | None) -> None:
    scenario = scenarios.current_scenario(model, corpus)

    def start(row: int | None) -> None:
        st.session_state["arriving"] = row
        if row is None:
            scenarios.start_from(model, corpus, None)

    def load() -> None:
        if upload := st.session_state["scenario file"]:
            try:
                st.session_state["arriving"] = StoredScenario.from_json(upload.getvalue())
            except MlgoscopeError as error:
                st.session_state["arriving"] = error

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if corpus:
            st.session_state["row"] = scenario.row if _logged(corpus, model, scenario) else None
            st.number_input(
                "Start from row",
                0,
                len(corpus) - 1,
                None,
                key="row",
                width=160,
                placeholder="not logged",
                on_change=lambda: start(st.session_state["row"]),
            )
        st.button("Start from the median", on_click=start, args=(None,))
        with st.popover("Load a scenario"):
            st.file_uploader("A scenario saved from this page", key="scenario file", on_change=load)


@fragment
def workbench(model: Model, corpus: Corpus | None) -> None:
    """The verdict is drawn first, so that an edit shows before anything slower is computed."""
    scenario = scenarios.current_scenario(model, corpus)
    logged = _logged(corpus, model, scenario)
    key = (model.digest, corpus and corpus.digest, scenario)
    row = scenario.row if logged else None
    explanation = remembered(
        "explanation",
        key,
        lambda: Explanation(scenarios.population_of(model, corpus), scenario.features, row),
    )
    _verdict(explanation, scenario, logged)
    time.sleep(_PAINT_SECONDS)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        _controls(model, scenario)
        editor(explanation, scenario)
    with right, guarded():
        _differences(model, scenario)
        explanation_view.views(explanation)
    scenarios.write_url(model, scenario)


def _logged(corpus: Corpus | None, model: Model, scenario: Scenario) -> Columns:
    """The starting row as logged. A scenario from elsewhere may name a row of another corpus."""
    row = scenario.row
    if not corpus or row is None or not 0 <= row < len(corpus):
        return {}
    logged = remembered("logged row", (corpus.digest, row), lambda: corpus.take([row]))
    shared = [spec.name for spec in model.used_features if spec.name in logged]
    same = all(
        np.array_equal(
            logged[n].astype(scenario.start[n].dtype).ravel(),
            scenario.start[n].ravel(),
            equal_nan=True,
        )
        for n in shared
    )
    return logged if same else {}


def _verdict(explanation: Explanation, scenario: Scenario, logged: Columns) -> None:
    model, outcome = explanation.model, explanation.outcome
    figures = {
        {"scorer": "Score", "chooser": "Decision"}.get(model.kind, "Output"): (
            f"{outcome.label} (tie)" if outcome.tie else outcome.label
        )
    }
    if outcome.confidence is not None:
        figures["Probability"] = f"{outcome.confidence:.1%}"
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
    with st.container(border=True, key="verdict"):
        for column, (title, value) in zip(st.columns(4), figures.items(), strict=False):
            column.metric(title, value)
        st.caption(md(place_of(logged)) if logged else "Not a logged row.")


def _controls(model: Model, scenario: Scenario) -> None:
    def pin(pinned: Scenario | None) -> None:
        st.session_state["pinned"] = pinned

    is_pinned = st.session_state.get("pinned") is not None
    with st.container(horizontal=True):
        st.button(
            "Reset",
            on_click=scenarios.set_scenario,
            args=(Scenario(scenario.start, row=scenario.row),),
            disabled=not scenario.changes,
        )
        st.button(
            "Unpin" if is_pinned else "Pin",
            on_click=pin,
            args=(None if is_pinned else scenario,),
            help="Keep this scenario to compare with.",
        )
        st.download_button(
            "Save",
            lambda: scenario.to_json(model),
            "scenario.json",
            "application/json",
            on_click="ignore",
        )


def _differences(model: Model, scenario: Scenario) -> None:
    pinned = st.session_state.get("pinned")
    title, other = ("pinned", pinned.features) if pinned else ("start", scenario.start)
    with st.container():
        if pinned or scenario.changes:
            st.markdown(
                f"**{'Pinned scenario' if pinned else 'Starting row'}:**"
                f" {md(decision_for(model, other))}"
            )
            if len(frame := differences(model, other, scenario.features)):
                table(frame.rename(columns={"before": title}))
