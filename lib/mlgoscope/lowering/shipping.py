"""A model in the form in which it is exported."""

import numpy as np

from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph
from mlgoscope.lowering.driver import lower_graph
from mlgoscope.lowering.stages import Lowering
from mlgoscope.models.adapting import with_casts
from mlgoscope.models.model import Model


def shipped(model: Model) -> tuple[Graph, Lowering]:
    """Named inputs and one result, of the advisor's types; and the C++ of that."""
    graph, advisor = with_casts(model).require_graph("Exporting"), model.advisor
    result, decision = graph.result, advisor.decision
    if result.size > 1:
        result = tosa.argmax(tosa.reshape(result, (1, result.size)), 1)
    result = tosa.cast(tosa.reshape(result, decision.shape), np.dtype(decision.dtype))
    graph = graph.returning(result, decision.name)
    # A user's own runner takes the header, which need not come from LLVM's pipeline.
    pipeline = "auto" if advisor.is_users or advisor.is_generic else "llvm"
    return graph, lower_graph(graph, pipeline, keep="outcome")
