"""The batch engine: a model's graph, rearranged for numpy."""

from collections.abc import Sequence
from functools import cached_property

from mlgoscope.engines.blas import one_blas_thread
from mlgoscope.engines.candidates import with_candidates
from mlgoscope.engines.evaluator import condensed
from mlgoscope.engines.expansions import with_tables
from mlgoscope.engines.networks import with_networks
from mlgoscope.engines.outputs import Outputs
from mlgoscope.engines.program import Program
from mlgoscope.ir.graph import Op
from mlgoscope.ir.specs import Columns, take
from mlgoscope.models.structure import Structure


class BatchEngine:
    """Evaluates a model's graph over many rows with numpy."""

    def __init__(self, structure: Structure) -> None:
        self._is_chooser = structure.logits is not None
        self._results = condensed(
            structure, [structure.graph.result, *filter(None, [structure.logits])]
        )

    def __call__(self, feeds: Columns, rows: int) -> Outputs:
        if rows == 1:  # A compiler is waiting, and setting BLAS up would take longer than the row.
            return Outputs.of(*self._steady(feeds, rows))
        with one_blas_thread():
            return self._outputs(feeds, rows)

    def _outputs(self, feeds: Columns, rows: int) -> Outputs:
        """Run the fast program, then the steady one where rounding could change a decision."""
        if not self._is_chooser:
            return Outputs.of(*self._steady(feeds, rows))
        values = self._fast(feeds, rows)
        outputs = Outputs.of(*values)
        if not len(doubtful := outputs.close_calls.nonzero()[0]):
            return outputs
        values = [rough.copy() for rough in values]
        redone = self._steady(take(feeds, doubtful), len(doubtful))
        for rough, exact in zip(values, redone, strict=True):
            rough[doubtful] = exact
        return Outputs.of(*values)

    @cached_property
    def _fast(self) -> Program:
        return _fast(self._results)

    @cached_property
    def _steady(self) -> Program:
        return _steady(self._results)


def _fast(results: Sequence[Op]) -> Program:
    return Program(with_networks(with_tables(with_candidates(results, _fast))))


def _steady(results: Sequence[Op]) -> Program:
    """The slower program, which gives equal inputs equal results, as the C++ does."""
    return Program(with_tables(with_candidates(results, _steady)))
