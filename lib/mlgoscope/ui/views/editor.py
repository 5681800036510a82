"""Fields for a scenario's features, grouped, with the influential ones first."""

import numpy as np
import pandas as pd
import streamlit as st

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, counted, listing
from mlgoscope.core.numbers import number_text, plain
from mlgoscope.engines.binding import typed_value
from mlgoscope.explanations.counterfactuals import thinned
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.explanations.population import Variable
from mlgoscope.explanations.scenario import Scenario
from mlgoscope.explanations.shapley import importance
from mlgoscope.ir.specs import Array, TensorSpec
from mlgoscope.models.model import Model
from mlgoscope.ui.scenarios import set_scenario
from mlgoscope.ui.widgets.elements import md

_SLIDER_STOPS = 100
_LEADING = 3
"""The groups of this many of the most influential features start open."""


def editor(explanation: Explanation, scenario: Scenario) -> None:
    model, population = explanation.model, explanation.population
    influence = list(importance(population)["feature"])
    specs = sorted(
        model.used_features,
        key=lambda spec: influence.index(spec.name) if spec.name in influence else len(influence),
    )
    slot = _slot(explanation) if model.mask else 0
    groups: dict[str, list[TensorSpec]] = {}
    for spec in specs:
        groups.setdefault(model.advisor.feature(spec.name).group, []).append(spec)
    for group, members in groups.items():
        is_leading = any(spec in specs[:_LEADING] for spec in members)
        section = st.expander(
            md(group[:1].upper() + group[1:]),
            expanded=is_leading,
            key=f"group {group} {model.digest}",
            on_change="rerun",
        )
        with section:
            for spec in members if section.open else ():
                if spec.size == 1 or population.per_candidate(spec):
                    _field(explanation, scenario, Variable(spec, slot if spec.size > 1 else 0))
                else:
                    _vector(model, scenario, spec)
    if unused := sorted(spec.name for spec in model.features if spec not in model.used_features):
        st.caption(f"{counted(len(unused), 'unused input')}: {md(listing(unused))}.")


def _slot(explanation: Explanation) -> int:
    """The candidate being edited. It stays put while edits move the winner."""
    model, scenario = explanation.model, st.session_state["scenario"]
    key = f"slot {model.digest} {scenario.row}"
    st.session_state.setdefault(key, int(np.clip(explanation.decision, 0, model.slots - 1)))
    return st.selectbox("Candidate to edit", range(model.slots), key=key, format_func=model.label)


def _field(explanation: Explanation, scenario: Scenario, variable: Variable) -> None:
    """A slider over the values that occur, which suits any skew, and a box for an exact one."""
    model, name = explanation.model, variable.spec.name
    value, start = variable.of(scenario.features)[0], variable.of(scenario.start)[0]
    box, slider = (f"{kind} {variable}" for kind in ("box", "slider"))
    error, typed = st.session_state["field errors"].get(str(variable), (None, str(plain(value))))
    st.session_state[box] = typed
    places = zip(("training", "corpus"), explanation.percentiles(str(variable)), strict=True)
    facts = [f"{share:.0f} in {place}" for place, share in places if not np.isnan(share)]
    facts = [f"percentile {', '.join(facts)}"] if facts else []
    if not np.array_equal(value, start, equal_nan=True):
        facts.insert(0, f"**was {number_text(start)}**")
    st.markdown(
        f"**{md(name)}**  \n:small[{md(model.advisor.feature(name).meaning)}"
        f" :gray[{' · '.join(facts)}]]"
    )
    left, right = st.columns([2, 5 if variable.spec.is_integer else 3], vertical_alignment="center")
    left.text_input(
        md(name),
        key=box,
        label_visibility="collapsed",
        on_change=_edit,
        args=(model, variable, box),
    )
    stops = _stops(explanation, variable, [start, value])
    if len(stops) > 1:
        st.session_state[slider] = stops[min(len(stops) - 1, int(np.searchsorted(stops, value)))]
        right.select_slider(
            f"Slide {md(name)}",
            stops,
            key=slider,
            format_func=number_text,
            label_visibility="collapsed",
            on_change=_edit,
            args=(model, variable, slider),
        )
    if error:
        st.error(md(error))


def _stops(explanation: Explanation, variable: Variable, own: list[Array]) -> list[float]:
    table = explanation.model.quantiles.get(variable.spec.name, np.zeros(0))
    known = [
        thinned(values, _SLIDER_STOPS) for values in (explanation.population.seen(variable), table)
    ]
    values = np.concatenate([*known, own])
    values = values[np.isfinite(values)]
    if variable.spec.is_integer:
        return [int(value) for value in np.unique(np.ceil(values))]
    return list(
        {number_text(v): plain(v) for v in np.unique(values.astype(variable.spec.dtype))}.values()
    )


def _vector(model: Model, scenario: Scenario, spec: TensorSpec) -> None:
    st.markdown(
        f"**{md(spec.name)}** :gray[:small[{md(spec)}]] "
        f" \n:small[{md(model.advisor.feature(spec.name).meaning)}]"
    )
    values, start = scenario.features[spec.name].ravel(), scenario.start[spec.name].ravel()
    texts = {
        name: [str(plain(v)) for v in column]
        for name, column in (("value", values), ("was", start))
    }
    key = f"table {spec.name} {cache.digest(values.tobytes())}"

    def apply() -> None:
        for element, cells in st.session_state[key]["edited_rows"].items():
            _assign(model, Variable(spec, int(element)), cells["value"], spec.name)

    st.data_editor(
        pd.DataFrame(texts).rename_axis("element"),
        key=key,
        on_change=apply,
        disabled=["was", "_index"],
    )
    if spec.name in st.session_state["field errors"]:
        st.error(md(st.session_state["field errors"][spec.name][0]))


def _edit(model: Model, variable: Variable, key: str) -> None:
    _assign(model, variable, st.session_state[key], str(variable))


def _assign(model: Model, variable: Variable, typed: object, field: str) -> None:
    scenario, name = st.session_state["scenario"], variable.spec.name
    try:
        values = scenario.features[name].copy()
        values.flat[variable.element] = typed_value(model, name, typed).flat[0]
        set_scenario(scenario.changed(name, values))
    except MlgoscopeError as error:
        st.session_state["field errors"][field] = (str(error), str(typed))
