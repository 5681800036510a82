"""What lies around a row: the output along one or two features, and the nearest logged rows."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from mlgoscope.core.errors import listing
from mlgoscope.core.names import demangled
from mlgoscope.core.numbers import number_text
from mlgoscope.corpus.columns import functions, of_chosen
from mlgoscope.engines.engine import probabilities
from mlgoscope.explanations.counterfactuals import stops, thinned
from mlgoscope.explanations.population import Population, Values, Variable, varied
from mlgoscope.ir.specs import Array, Columns

_CURVE_POINTS = 200
_MAP_SIDE = 40
_MAP_DOTS = 500


@dataclass(frozen=True, eq=False)
class DecisionMap:
    """The output over two features."""

    x: str
    y: str
    cells: pd.DataFrame
    """Columns x, y, decision, label and output, with all other features as in the explained row."""
    rows: pd.DataFrame
    """Columns x, y, label and outcome for logged rows, as they are really decided."""
    here: tuple[float, float]


def curve(population: Population, row: Columns, charted: int, variable: Variable) -> pd.DataFrame:
    values = _axis(population, row, variable, _CURVE_POINTS)
    frame = _outputs(population, row, charted, {variable: values})
    return frame.assign(value=values, current=values == variable.of(row)[0])


def decision_map(
    population: Population, row: Columns, charted: int, x: Variable, y: Variable
) -> DecisionMap:
    axes = (_axis(population, row, variable, _MAP_SIDE) for variable in (x, y))
    across, up = map(np.ravel, np.meshgrid(*axes))
    cells = _outputs(population, row, charted, {x: across, y: up}).assign(x=across, y=up)
    # A logged row is placed by its chosen candidate, which has only one value of a feature.
    placeable = population.corpus and not (x.spec == y.spec and population.per_candidate(x.spec))
    dots = thinned(np.arange(population.rows if placeable else 0), _MAP_DOTS)
    decisions = population.outputs.decisions

    def logged(variable: Variable) -> Array:
        if population.per_candidate(variable.spec):
            return of_chosen(population.feeds[variable.spec.name], decisions)[dots]
        return np.asarray(variable.of(population.feeds)[dots])

    kind = population.model.decision_kind
    outcomes = kind.outcomes(decisions[dots])
    labels = list(map(cache(kind.outcome_label), outcomes))
    rows = pd.DataFrame({"x": logged(x), "y": logged(y), "label": labels, "outcome": outcomes})
    return DecisionMap(str(x), str(y), cells, rows, (x.of(row)[0], y.of(row)[0]))


def neighbours(population: Population, row: Columns, decision: float, most: int) -> pd.DataFrame:
    """Distance is the mean gap in percentiles over the inputs that the model uses."""
    columns = ["row", "distance", "differs most in", "decision", "function", "module"]
    model, decisions = population.model, population.outputs.decisions
    others = np.flatnonzero(model.decision_kind.differs(decisions, np.array([decision])))
    if not (population.corpus and len(others) and model.used_features) or model.kind == "scorer":
        return pd.DataFrame(columns=columns)
    gaps, at = {}, population.percentile
    for spec in model.used_features:
        elements = [Variable(spec, element) for element in range(spec.size)]
        apart = [at(v, v.of(population.feeds)[others]) - at(v, v.of(row)) for v in elements]
        gaps[spec] = np.nan_to_num(np.abs(apart)).mean(axis=0)
    distances = np.mean(list(gaps.values()), axis=0)
    found = []
    for nearest in np.argsort(distances, kind="stable")[:most]:
        index = others[nearest]
        differing = {spec: gap[nearest] for spec, gap in gaps.items() if gap[nearest]}
        furthest = sorted(differing, key=lambda spec: -differing[spec])[:3]
        details = [
            f"{s.name} = {number_text(population.feeds[s.name][index])}" if s.size == 1 else s.name
            for s in furthest
        ]
        found.append(
            (
                population.logged["row"][index],
                distances[nearest],
                listing(details),
                model.label(decisions[index]),
                demangled(functions(population.logged)[index]),
                population.logged["module"][index],
            )
        )
    return pd.DataFrame(found, columns=columns)


def _axis(population: Population, row: Columns, variable: Variable, most: int) -> Array:
    current = variable.of(row)
    others = thinned(stops(population, variable, current[0]), most)
    return np.union1d(others, current[np.isfinite(current)])


def _outputs(population: Population, row: Columns, charted: int, values: Values) -> pd.DataFrame:
    """`output` is the probability of the choice `charted`, or the score."""
    outputs = population.run(*varied(row, values))
    output = outputs.decisions
    if outputs.logits is not None:
        output = probabilities(population.model, outputs.logits)[:, charted]
    labels = list(map(cache(population.model.label), outputs.decisions))
    return pd.DataFrame({"decision": outputs.decisions, "label": labels, "output": output})
