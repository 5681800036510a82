"""This visitor's what-if scenario: where it starts, and how it gets into and out of the URL."""

import streamlit as st

from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.explanations.explanation import logged_row
from mlgoscope.explanations.population import Population
from mlgoscope.explanations.scenario import Scenario, StoredScenario
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui import sources
from mlgoscope.ui.page import go_to
from mlgoscope.ui.widgets.elements import remembered


def current_scenario(model: Model, corpus: Corpus | None) -> Scenario:
    owner = (model.digest, corpus and corpus.digest)
    if st.session_state.get("scenario owner") != owner:
        start_from(model, corpus, 0 if corpus else None)
        st.session_state["scenario owner"] = owner
        st.session_state.pop("pinned", None)
    scenario: Scenario = st.session_state["scenario"]
    return scenario


def population_of(model: Model, corpus: Corpus | None) -> Population:
    key = (model.digest, corpus and corpus.digest)
    return remembered("population", key, lambda: Population.of(model, corpus))


def set_scenario(scenario: Scenario) -> None:
    st.session_state["scenario"] = scenario
    st.session_state["field errors"] = {}


def start_from(model: Model, corpus: Corpus | None, row: int | None) -> None:
    """From a logged row, or with None from the median."""
    set_scenario(
        Scenario(
            population_of(model, corpus).median()
            if row is None
            else logged_row(model, corpus, row),
            row=row,
        )
    )


def open_row(row: int) -> None:
    st.session_state["arriving"] = row
    go_to("What if")


def read_url() -> None:
    """Call before the sidebar is drawn: a link may name a sample model."""
    token, row = st.query_params.get("scenario"), st.query_params.get("row", "")
    try:
        if token and token != st.session_state.get("token"):
            st.session_state["token"] = token
            st.session_state["arriving"] = stored = StoredScenario.from_token(token)
            if stored.model in SAMPLE_MODELS and "scenario" not in st.session_state:
                sources.use_sample_model(stored.model)
        elif row.isdecimal() and len(row) < 19:
            st.session_state["arriving"] = int(row)
    except MlgoscopeError as error:
        st.session_state["arriving"] = error


def take_arrival(model: Model, corpus: Corpus | None) -> list[str]:
    """Open the row or scenario that a link, a file or another page sent. Returns warnings."""
    current_scenario(model, corpus)
    arriving = st.session_state.get("arriving")
    warnings = []
    try:
        if isinstance(arriving, MlgoscopeError):
            warnings.append(str(arriving))
        elif isinstance(arriving, StoredScenario):
            scenario, unknown = arriving.for_model(model)
            set_scenario(scenario)
            if unknown:  # It stays, to be opened whole once its model is chosen.
                return [
                    f"This scenario was made with {arriving.model}. {model.name} has no"
                    f" {listing(unknown)}."
                ]
            if arriving.model != model.name:
                warnings.append(
                    f"This scenario was made with {arriving.model}, and is shown with {model.name}."
                )
        elif arriving is not None:
            start_from(model, corpus, arriving)
    except MlgoscopeError as error:
        warnings.append(str(error))
    st.session_state.pop("arriving", None)
    return warnings


def write_url(model: Model, scenario: Scenario) -> None:
    st.session_state["token"] = token = scenario.to_token(model)
    if st.query_params.to_dict() != {"scenario": token}:
        st.query_params.from_dict({"scenario": token})
