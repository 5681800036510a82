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
from mlgoscope.explanations.population import Population, Variable, varied
from mlgoscope.explanations.shapley import Contest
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


def charted_choice(population: Population, contest: Contest) -> int:
    """Of two choices the second, so that all rows' charts read alike; of more, the winner."""
    return 1 if population.model.choices == 2 else contest.winner


def curve(
    population: Population, row: Columns, contest: Contest, variable: Variable
) -> pd.DataFrame:
    values = _axis(population, row, variable, _CURVE_POINTS)
    frame = _outputs(population, row, contest, {variable: values})
    return frame.assign(value=values, current=values == variable.of(row)[0])


def decision_map(
    population: Population, row: Columns, contest: Contest, x: Variable, y: Variable
) -> DecisionMap:
    across, up = (
        grid.ravel()
        for grid in np.meshgrid(*(_axis(population, row, v, _MAP_SIDE) for v in (x, y)))
    )
    cells = _outputs(population, row, contest, {x: across, y: up}).assign(x=across, y=up)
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
    model = population.model
    others = np.flatnonzero(
        model.decision_kind.differs(
            population.outputs.decisions, np.full(population.rows, decision)
        )
    )
    if not (population.corpus and len(others) and model.used_features) or model.kind == "scorer":
        return pd.DataFrame(columns=columns)
    gaps = {}
    for spec in model.used_features:
        elements = [Variable(spec, element) for element in range(spec.size)]
        apart = [
            population.percentile(v, v.of(population.feeds)[others])
            - population.percentile(v, v.of(row))
            for v in elements
        ]
        gaps[spec] = np.nan_to_num(np.abs(apart)).mean(axis=0)
    distances = np.mean(list(gaps.values()), axis=0)
    found = []
    for nearest in np.argsort(distances, kind="stable")[:most]:
        index = others[nearest]
        furthest = sorted(
            (spec for spec in gaps if gaps[spec][nearest]), key=lambda spec: -gaps[spec][nearest]
        )[:3]
        details = [
            f"{s.name} = {number_text(population.feeds[s.name][index])}" if s.size == 1 else s.name
            for s in furthest
        ]
        found.append(
            (
                population.logged["row"][index],
                distances[nearest],
                listing(details),
                model.label(population.outputs.decisions[index]),
                demangled(functions(population.logged)[index]),
                population.logged["module"][index],
            )
        )
    return pd.DataFrame(found, columns=columns)


def _axis(population: Population, row: Columns, variable: Variable, most: int) -> Array:
    current = variable.of(row)
    return np.union1d(
        thinned(stops(population, variable, current[0]), most), current[np.isfinite(current)]
    )


def _outputs(
    population: Population, row: Columns, contest: Contest, values: dict[Variable, Array]
) -> pd.DataFrame:
    """`output` is the probability of the charted choice, or the score."""
    outputs = population.run(*varied(row, values))
    output = (
        outputs.decisions
        if outputs.logits is None
        else probabilities(population.model, outputs.logits)[:, charted_choice(population, contest)]
    )
    labels = list(map(cache(population.model.label), outputs.decisions))
    return pd.DataFrame({"decision": outputs.decisions, "label": labels, "output": output})
