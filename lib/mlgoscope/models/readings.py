"""Find out what a model's result is: a score, logits, one probability, one logit or a label."""

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.decisions import Score
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.worker import in_worker
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph, Op, through
from mlgoscope.ir.semantics import constant_values, row_values
from mlgoscope.ir.specs import Array
from mlgoscope.models.adapters import Reading
from mlgoscope.models.model import Model, Source
from mlgoscope.models.runtimes import open_runtime

_PROBE_ROWS = 256
_LARGEST_PROBE = 100_000
_ROUNDING = 1e-5
_TREES_OVERSHOOT = 0.4


def reading_of(model: Model, advisor: Advisor) -> Reading | None:
    """None if the result is not of the kind that the advisor reads, or needs no reading."""
    kind = advisor.decision_kind
    if isinstance(kind, Score):
        return None if model.choices or model.undecided else Reading("score")
    if kind.choices != 2 or model.choices not in (0, 2) or model.undecided:
        return None
    if model.kind == "scorer":
        return Reading("probability" if _gives_a_probability(model) else "logit")
    if model.result.size == 2:
        return Reading("logits")
    if model.structure and model.structure.logits:
        first, second = decisions_by_logit(model.structure.graph, model.structure.logits)
        return Reading("label", min(first, second), first > second) if first != second else None
    labels = np.unique(_probed(model))
    return Reading("label", int(labels[0]) if len(labels) == 2 else 0)


def assumption(reading: Reading | None, advisor: Advisor) -> str | None:
    """What the user should know was taken for granted, if anything was."""
    second = f"“{advisor.decision_kind.label(1)}”"
    match reading:
        case Reading("probability"):
            return f"Its one result is taken as a probability: above 0.5 means {second}."
        case Reading("logit"):
            return (
                f"Its one result is not held between 0 and 1, so it is taken as a logit: above 0"
                f" means {second}. If it is a probability, end the model in a sigmoid or a clip."
            )
        case Reading("label", low) if low:
            return f"Its labels are not 0 and 1, so any above {low} is taken to mean {second}."
    return None


def decisions_by_logit(graph: Graph, logits: Op) -> list[int]:
    """The decision that each logit stands for: its index, unless the model looks up classes."""
    if logits is graph.result:
        return list(range(logits.size))

    def decided_by(winning: Op) -> int:
        result = graph.replacing({logits: winning})[graph.result]
        return int(constant_values(graph.returning(result))[result].item())

    one_hot = np.eye(logits.size, dtype=logits.dtype).reshape(-1, *logits.shape)
    return [decided_by(tosa.const(each)) for each in one_hot]


def _gives_a_probability(model: Model) -> bool:
    """A softmax, a clip or a forest's mean is known by staying within 0 and 1 on wild rows."""
    views = ("tosa.reshape", "tosa.identity")
    if model.graph and through(model.graph.result, *views).kind == "tosa.sigmoid":
        return True
    beyond = np.abs(_probed(model) - 0.5) - 0.5
    if not len(beyond):
        return False
    if model.structure and model.structure.forests:
        # Boosted trees that were fitted to 0 and 1 overshoot both. Log-odds go much further.
        return bool(np.quantile(beyond, 0.9) < _TREES_OVERSHOOT)
    return not (beyond > _ROUNDING).any()


def _probed(model: Model) -> Array:
    """Its results for whole numbers of every size and sign; none if it cannot take those."""
    rng, inputs = np.random.default_rng(0), []
    for spec in model.inputs:
        shape = (_PROBE_ROWS, *spec.shape)
        sizes = np.floor(_LARGEST_PROBE ** (rng.random(shape) ** 2)) - 1
        inputs.append((sizes * rng.choice([-1, 1, 1], shape)).astype(np.int64).astype(spec.dtype))
    try:
        if model.source:
            return in_worker("Trying it", limits.LOAD_SECONDS, _results, model.source, inputs)
        graph = model.require_graph("Trying it")
        given = dict(zip(graph.inputs, inputs, strict=True))
        return row_values(graph, given).get(graph.result, np.zeros(0))
    except MlgoscopeError:
        return np.zeros(0)


def _results(source: Source, inputs: list[Array]) -> Array:
    return open_runtime(source)(inputs, _PROBE_ROWS)[0]
