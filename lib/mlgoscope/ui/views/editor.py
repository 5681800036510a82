"""Fields for a scenario's features, grouped, with the influential ones first.

Each field is a fragment, so that an edit redraws only that field and the answer.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, counted, listing
from mlgoscope.core.numbers import number_text, plain, told_apart, ungrouped
from mlgoscope.engines.binding import typed_value
from mlgoscope.engines.decision import decision_for
from mlgoscope.explanations.counterfactuals import thinned
from mlgoscope.explanations.population import Population, Variable
from mlgoscope.explanations.shapley import importance
from mlgoscope.ir.specs import Array, TensorSpec
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.views.what_if import ANSWER, current_explanation
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import emptied, holding, one_of, showing
from mlgoscope.ui.widgets.sections import fragment
from mlgoscope.ui.widgets.text import md

_SLIDER_STOPS = 100
_LEADING = 3
"""The groups of this many of the most influential features start open."""


def editor(population: Population) -> None:
    model, state = population.model, this_tab().what_if
    influence = list(importance(population)["feature"])
    specs = sorted(
        model.used_features,
        key=lambda spec: influence.index(spec.name) if spec.name in influence else len(influence),
    )
    slot = _slot(population) if model.mask else 0
    groups: dict[str, list[TensorSpec]] = {}
    for spec in specs:
        groups.setdefault(model.advisor.feature(spec.name).group, []).append(spec)
    # It scrolls by itself, so that the answer stays in view.
    with st.container(height=620, border=False):
        for group, members in groups.items():
            choice = state.groups.setdefault(group, Setting(None))
            is_leading = any(spec in specs[:_LEADING] for spec in members)
            is_open = is_leading if choice.value is None else choice.value
            title = md(group[:1].upper() + group[1:])
            with st.expander(title, **holding(choice.key, is_open, choice.set)):
                for spec in members if is_open else ():
                    if spec.size == 1 or population.per_candidate(spec):
                        variable = Variable(spec, slot if spec.size > 1 else 0)
                        fragment(_name(spec), partial(_field, population, variable))
                    else:
                        fragment(_name(spec), partial(_vector, population, spec))
        if unused := sorted(s.name for s in model.features if s not in model.used_features):
            st.caption(f"{counted(len(unused), 'unused input')}: {md(listing(unused))}.")


def _name(spec: TensorSpec) -> str:
    return f"field {spec.name}"


def _slot(population: Population) -> int:
    model, slot = population.model, this_tab().what_if.slot
    offered, default = range(model.slots), _edited_slot(population)
    return one_of(
        st.selectbox, "Candidate to edit", slot, offered, default, format_func=model.label
    )


def _edited_slot(population: Population) -> int:
    """The chosen candidate, or else the starting row's winner, which edits do not move."""
    model, state = population.model, this_tab().what_if
    if state.slot.value is not None:
        return state.slot.value
    winner = decision_for(model, state.start_for(population).features).decision
    return int(np.clip(np.nan_to_num(winner), 0, model.slots - 1))


def _field(population: Population, variable: Variable) -> None:
    """A slider over the values that occur, which suits any skew, and a box for an exact one."""
    state, name = this_tab().what_if, variable.spec.name
    scenario = state.scenario(population)
    value, start = variable.of(scenario.features)[0], variable.of(scenario.start)[0]
    percentiles = current_explanation(population).percentiles(str(variable))
    places = zip(("training", "corpus"), percentiles, strict=True)
    facts = [f"{share:.0f} in {place}" for place, share in places if not np.isnan(share)]
    facts = [f"percentile {', '.join(facts)}"] if facts else []
    if not np.array_equal(value, start, equal_nan=True):
        facts.insert(0, f"**was {told_apart(start, value)[0]}**")
    feature = population.model.advisor.feature(name)
    title = f" :gray[{md(feature.title)}]" if feature.title != name else ""
    st.markdown(
        f"**{md(name)}**{title}  \n:small[{md(feature.meaning)} :gray[{' · '.join(facts)}]]"
    )
    typed, error = state.rejected.get((name, variable.element), (str(plain(value)), None))
    edit = partial(_edit, population, variable.spec)
    left, right = st.columns([2, 5 if variable.spec.is_integer else 3], vertical_alignment="center")
    left.text_input(
        md(name),
        typed,
        label_visibility="collapsed",
        **showing(f"box {variable}", typed, lambda text: edit({variable.element: text})),
    )
    stops = _stops(population, variable, [start, value])
    label = number_text(value)
    if len(stops) > 1:
        right.select_slider(
            f"Slide {md(name)}",
            list(stops),
            label,
            label_visibility="collapsed",
            **showing(
                f"slider {variable}",
                label,
                lambda stop: edit({variable.element: stops.get(stop, stop)}),
            ),
        )
    if error:
        st.error(md(error))


def _stops(population: Population, variable: Variable, own: list[Array]) -> dict[str, Array]:
    """Values by their labels. Of those that round to one label, the row's own is the stop."""
    spec = variable.spec
    table = population.model.quantiles.get(spec.name, np.zeros(0))
    known = np.concatenate([thinned(v, _SLIDER_STOPS) for v in (population.seen(variable), table)])
    known = known[np.isfinite(known)]
    known = np.unique((np.ceil(known) if spec.is_integer else known).astype(spec.dtype))
    stops = {number_text(value): value for value in (*known, *own)}
    return dict(sorted(stops.items(), key=lambda stop: (np.isnan(stop[1]), stop[1])))


def _vector(population: Population, spec: TensorSpec) -> None:
    state = this_tab().what_if
    st.markdown(
        f"**{md(spec.name)}** :gray[:small[{md(spec)}]] "
        f" \n:small[{md(population.model.advisor.feature(spec.name).meaning)}]"
    )
    scenario = state.scenario(population)
    values, start = scenario.features[spec.name].ravel(), scenario.start[spec.name].ravel()
    texts = {
        name: [str(plain(v)) for v in column]
        for name, column in (("value", values), ("was", start))
    }

    def edited(table: Any) -> None:
        cells = {int(element): row["value"] for element, row in table["edited_rows"].items()}
        _edit(population, spec, cells)

    key, callback = emptied(f"table {cache.digest(spec.name)}", edited)
    st.data_editor(
        pd.DataFrame(texts).rename_axis("element"),
        key=key,
        on_change=callback,
        disabled=["was", "_index"],
    )
    for (name, _), (_, error) in state.rejected.items():
        if name == spec.name:
            st.error(md(error))


def _edit(population: Population, spec: TensorSpec, elements: dict[int, object]) -> None:
    state = this_tab().what_if
    values = state.scenario(population).features[spec.name].copy()
    try:
        for element, typed in elements.items():
            values.flat[element] = typed_value(population.model, spec.name, _number(typed)).flat[0]
        state.edit(population, {spec.name: values})
    except MlgoscopeError as error:
        state.rejected[spec.name, element] = (str(typed), str(error))
    st.rerun([ANSWER, _name(spec)])


def _number(typed: object) -> object:
    if not isinstance(typed, str):
        return np.asarray(typed)
    text = ungrouped(typed)
    for kind in (int, float):
        with suppress(ValueError):
            return np.asarray(kind(text))
    return text
