"""Who answers the compiler: its own heuristic, a policy, or a script of earlier answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlgoscope.advisors import INLINER, Advisor
from mlgoscope.advisors.inliner import DISPLACED_FEATURE
from mlgoscope.compiler.channel import Decider
from mlgoscope.compiler.clang import Clang
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.engines.engine import engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, TensorSpec
from mlgoscope.models.model import Model


def heuristic(clang: Clang) -> Decider:
    """Echo the answer that LLVM sends along."""
    name = DISPLACED_FEATURE if clang.misplaces_default else str(INLINER.default)
    return lambda header, payload, index: int(np.frombuffer(payload, header.record)[name][0, 0])


def scripted(script: Sequence[float], then: Decider) -> Decider:
    """Compiles are deterministic, so the same first answers bring the same next question."""
    return lambda header, payload, index: (
        script[index] if index < len(script) else then(header, payload, index)
    )


@dataclass
class Policy:
    model: Model
    advisor: Advisor
    replaced: int = 0
    """How many illegal choices were replaced by legal ones."""
    missing: tuple[str, ...] = ()
    """The inputs that the compiler does not supply."""
    _header: LogHeader | None = None

    def __call__(self, header: LogHeader, payload: bytes, index: int) -> float:
        if header is not self._header:
            self._bind(header)
        record = np.frombuffer(payload, header.record)
        feeds = {spec.name: record[spec.name].reshape(1, *spec.shape) for spec in self._supplied}
        outputs = self._run(feeds | self._zeros, 1)
        if self.advisor.mask:
            return self._legal(outputs, record[self.advisor.mask].ravel() != 0)
        decision = outputs.decisions[0]
        if not self.advisor.labels:
            return float(decision)
        self.replaced += int(decision not in self.advisor.labels)
        return int(decision != 0)  # As LLVM reads it.

    def _bind(self, header: LogHeader) -> None:
        offered = {spec.name: spec for spec in header.features}
        self._supplied: list[TensorSpec] = [
            spec for spec in self.model.used_inputs if spec.name in offered
        ]
        for spec in self._supplied:
            if spec.dtype != offered[spec.name].dtype or not spec.accepts(offered[spec.name].shape):
                raise MlgoscopeError(
                    f"{spec.name} is {spec} in {self.model.name}, but the compiler sends"
                    f" {offered[spec.name]}."
                )
        self._zeros = {
            spec.name: spec.zeros(1) for spec in self.model.used_inputs if spec.name not in offered
        }
        self.missing = tuple(self._zeros)
        self._run, self._header = engine_for(self.model), header

    def _legal(self, outputs: Outputs, legal: Array) -> int:
        """A masked or out-of-range reply would crash the compiler."""
        choice = int(outputs.decisions[0]) if np.isfinite(outputs.decisions[0]) else -1
        if 0 <= choice < len(legal) and legal[choice]:
            return choice
        self.replaced += 1
        slots = np.flatnonzero(legal)
        if outputs.logits is None or outputs.logits.size != len(legal):
            return int(slots[0])
        return int(slots[outputs.logits[0, slots].argmax()])
