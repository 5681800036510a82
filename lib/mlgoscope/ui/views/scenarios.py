"""Where a what-if scenario starts: at a row, at the median, or from a link or a file."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import streamlit as st

from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.explanations.population import Population
from mlgoscope.explanations.scenario import StoredScenario
from mlgoscope.models.samples import SAMPLE_MODELS, samples_once_called
from mlgoscope.ui.state.shelves import Files
from mlgoscope.ui.state.sources import sample_model
from mlgoscope.ui.views.rules import typed_rule
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import showing
from mlgoscope.ui.widgets.sections import NotYet, guarded
from mlgoscope.ui.widgets.text import md, warn
from mlgoscope.ui.widgets.uploads import uploader


def follow_link(query: Mapping[str, str]) -> None:
    row = query.get("row", "")
    if token := query.get("scenario"):
        _await(lambda: StoredScenario.from_token(token))
    elif row.isdecimal() and len(row) < 19:
        this_tab().what_if.awaited = int(row)


def open_awaited(population: Population) -> None:
    """Open what a link or a file brought, or ask for the model that it needs."""
    state, model = this_tab().what_if, population.model
    awaited = state.awaited
    if isinstance(awaited, StoredScenario) and not awaited.was_made_with(model):
        _ask_for_model(awaited, population)
    if awaited is not None:
        _open(awaited, population)
    if state.refusal:
        warn([state.refusal])
        state.refusal = None
    if guessed := state.start_for(population).guessed:
        warn([f"This row has no {listing(guessed)}. The median stands in."])


def starting_point(population: Population) -> None:
    state, model, corpus = this_tab().what_if, population.model, population.corpus

    def start(row: int | None) -> None:
        with guarded():
            if row is None:
                state.begin_at_median(model)
            else:
                state.begin_at(model, corpus, row)

    def load(files: Files) -> None:
        _await(lambda: StoredScenario.from_json(bytes(files[0][1])))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if corpus:
            row = state.scenario(population).row if state.start_for(population).logged else None
            st.number_input(
                "Start from row",
                0,
                len(corpus) - 1,
                row,
                width=160,
                placeholder="not logged",
                **showing("row", row, start),
            )
        st.button(
            "Start from the median",
            on_click=start,
            args=(None,),
            help="A made-up row, in which each feature has its middle value.",
        )
        with st.popover("Load a scenario"):
            uploader("A scenario saved from this page", "scenario file", load)
        typed_rule(model, this_tab().model)


def _await(read: Callable[[], StoredScenario]) -> None:
    tab = this_tab()
    try:
        tab.what_if.awaited = stored = read()
    except MlgoscopeError as error:
        tab.what_if.refusal = str(error)
        return
    for name in samples_once_called(stored.model):
        if name in SAMPLE_MODELS and stored.was_made_with(sample_model(name)):
            tab.model.use_sample(name)


def _open(awaited: StoredScenario | int, population: Population) -> None:
    state, model = this_tab().what_if, population.model
    state.awaited = None
    try:
        if isinstance(awaited, int):
            state.begin_at(model, population.corpus, awaited)
            return
        scenario = awaited.for_model(model)[0]
    except MlgoscopeError as error:
        state.refusal = str(error)
        return
    given = {name: value for name, value in scenario.start.items() if name in awaited.start}
    state.begin(model, replace(scenario, start=given))


def _ask_for_model(stored: StoredScenario, population: Population) -> None:
    state, model = this_tab().what_if, population.model

    def discard() -> None:
        state.awaited = None

    with st.container(horizontal=True):
        with suppress(MlgoscopeError):
            stored.for_model(model)
            st.button(f"Show it with {md(model.name)}", on_click=_open, args=(stored, population))
        st.button("Discard it", on_click=discard)
    other = "another model of that name" if stored.model == model.name else "another model"
    raise NotYet(
        f"This scenario was made with {stored.model}, and the sidebar has {other}. Choose that one"
        " there, with its advisor's file if it had one, and the scenario will open."
    )
