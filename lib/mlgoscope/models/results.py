"""Which of a model's results is its decision."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from mlgoscope.advisors import ADVISORS
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.ir.specs import DType, TensorSpec


class SamplingError(MlgoscopeError):
    """The refusal of a policy that draws its decision at random."""

    def __str__(self) -> str:
        return (
            f"This is a sampling (collect) policy: its {self.args[0]} op draws at random, and LLVM"
            " cannot embed it. Use the greedy policy, which training saves beside it as"
            " saved_policy."
        )


@dataclass(frozen=True, eq=False)
class FlowOp:
    """An op of any format, as far as the flow of values goes."""

    reads: frozenset[Hashable]
    writes: frozenset[Hashable]
    is_layer: bool
    random_op: str | None
    """The op, here or in a body of this one, that draws at random."""


@dataclass(frozen=True)
class ModelOutput:
    """One output of a model, which may be its decision, with the ops that compute it."""

    spec: TensorSpec
    varies: bool
    """Whether an input reaches it."""
    steps: frozenset[FlowOp] = frozenset()

    @classmethod
    def traced(
        cls, spec: TensorSpec, value: Hashable, steps: Sequence[FlowOp], inputs: Iterable[Hashable]
    ) -> "ModelOutput":
        needed, found = {value}, set()
        for step in reversed(steps):
            if needed & step.writes:
                found.add(step)
                needed |= step.reads
        return cls(spec, not needed.isdisjoint(inputs), frozenset(found))

    @property
    def random_op(self) -> str | None:
        return min((step.random_op for step in self.steps if step.random_op), default=None)

    def is_greedy_twin_of(self, sampled: "ModelOutput") -> bool:
        """A value head may have the same type, but it has a layer of its own."""
        return (
            self.varies
            and not self.random_op
            and self.spec.size == sampled.spec.size
            and self.spec.is_integer == sampled.spec.is_integer
            and all(step in sampled.steps for step in self.steps if step.is_layer)
        )


def choose_decision(results: Sequence[ModelOutput], name: str | None) -> tuple[int, list[str]]:
    """Its index, and notes on the choice. A sampled result gives way to its greedy twin."""
    chosen = _likeliest(results, name)
    reason = ""
    if chosen.random_op:
        twins = [result for result in results if result.is_greedy_twin_of(chosen)]
        if not twins:
            raise SamplingError(chosen.random_op)
        reason = f" It is the greedy form of {chosen.spec.name}, which {chosen.random_op} samples."
        chosen = _likeliest(twins, name)
    taken = chosen.spec.name or f"result {results.index(chosen)}"
    note = f"Of its {len(results)} results, {taken} is taken as the decision.{reason}"
    return results.index(chosen), [note] if len(results) > 1 else []


def are_logits(dtype: DType, size: int) -> bool:
    """A result is a score for each choice if it is a vector of floats, or of quantised ones."""
    return size > 1 and (dtype.kind == "f" or (dtype.kind in "iu" and dtype.itemsize <= 2))


def _likeliest(results: Sequence[ModelOutput], name: str | None) -> ModelOutput:
    """The one called `name`, or as an advisor calls it; else an integer, logits, or the first."""
    decisions = {name} if name else {advisor.decision_name for advisor in ADVISORS}

    def likelihood(result: ModelOutput) -> tuple[bool, ...]:
        spec = result.spec
        is_vector = are_logits(spec.dtype, spec.size)
        # Exporters add constants, such as a version number, as results.
        is_computed = result.varies or bool(result.random_op)
        is_index = spec.dtype.kind in "iu" and not is_vector
        return spec.name in decisions, is_computed, is_index, is_vector

    return max(results, key=likelihood)
