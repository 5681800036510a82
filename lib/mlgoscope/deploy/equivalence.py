"""Hold a rewritten graph against the model that it came from."""

from collections.abc import Iterator

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import close
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.deploy.probes import probe_rows
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import Engine, engine_for
from mlgoscope.engines.evaluator import Evaluator
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import Columns, row_count
from mlgoscope.models.bucketize import Bucketize
from mlgoscope.models.model import Model
from mlgoscope.models.structure import Structure


class DiffersError(MlgoscopeError):
    """The refusal of a rewritten graph that does not decide as its original does."""


def verified_rows(
    original: Model, graph: Graph, corpus: Corpus | None, against_source: bool, thresholded: bool
) -> int:
    """The number of rows tried. Raises DiffersError if any differs by more than rounding."""
    # Op by op, since the evaluator's shortcuts assume that the rewritten patterns are right.
    optimised = _op_by_op(original, graph)
    if against_source:
        reference = engine_for(original, "source")
    else:
        reference = _op_by_op(original, original.require_graph("Optimising"), Bucketize)
    if thresholded:
        reference = _with_threshold(original, reference)
    total = 0
    for probed, feeds, rows in _rows(original, corpus, against_source):
        differing = _beyond_rounding(reference(feeds, rows), optimised(feeds, rows))
        if differing:
            raise DiffersError(
                "The optimised model differs from"
                f" {'the trained one' if against_source else 'the original'} on {differing:,} of"
                f" {rows:,} rows, when tried on {probed}. Nothing was written."
            )
        total += rows
    return total


def _with_threshold(model: Model, engine: Engine) -> Engine:
    def choose(feeds: Columns, rows: int) -> Outputs:
        chances = engine(feeds, rows).decisions
        if len(strays := chances[(chances < 0) | (chances > 1)]):
            raise MlgoscopeError(
                f"{model.name} gives {strays[0]:g}, which is no probability, so the right threshold"
                " is not known. End it in a sigmoid, or in the comparison that training used."
            )
        return Outputs((chances > 0.5).astype(np.int64), np.stack([1 - chances, chances], axis=1))

    return choose


def _op_by_op(model: Model, graph: Graph, *patterns: type) -> Engine:
    structure = Structure(graph)
    evaluate = Evaluator(structure, [graph.result, *filter(None, [structure.logits])], patterns)
    return lambda feeds, rows: Outputs.of(*evaluate(model.packed(feeds), rows))


def _rows(
    model: Model, corpus: Corpus | None, only_bucketed: bool
) -> Iterator[tuple[str, Columns, int]]:
    yield from probe_rows(model, only_bucketed)
    if corpus is not None:
        binding, start = Binding(model, corpus), 0
        for batch in corpus.batches(binding.columns.values(), "Verifying"):
            yield corpus.name, binding.feeds(batch, start), row_count(batch)
            start += row_count(batch)


def _beyond_rounding(expected: Outputs, actual: Outputs) -> int:
    """Count rows whose logits differ, or whose decisions do although the same logit won."""
    if expected.logits is None or actual.logits is None:
        return int(expected.differs_from(actual).sum())
    same_winner = expected.logits.argmax(axis=1) == actual.logits.argmax(axis=1)
    wrong = ~close(expected.logits, actual.logits).all(axis=1) | (
        same_winner & expected.differs_from(actual)
    )
    return int(np.count_nonzero(wrong))
