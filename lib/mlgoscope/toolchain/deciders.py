"""Who answers the compiler: its own heuristic, a policy, or a script of earlier answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.engines.engine import engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model
from mlgoscope.toolchain.channel import Decider, Exchange


def echoing(feature: str) -> Decider:
    """Send back the answer that LLVM sent along."""
    return lambda header, payload, index: int(np.frombuffer(payload, header.record)[feature][0, 0])


def scripted(script: Sequence[float], then: Decider) -> Decider:
    """Compiles are deterministic, so the same first answers bring the same next question."""
    return lambda header, payload, index: (
        script[index] if index < len(script) else then(header, payload, index)
    )


def scripted_in_turn(
    scripts: Sequence[Sequence[float]], watched: Exchange, then: Decider
) -> Decider:
    """For one command of several sources. The inliner announces a context as it begins each."""

    def decide(header: LogHeader, payload: bytes, index: int) -> float:
        turn, (_, start) = len(watched.contexts) - 1, watched.contexts[-1]
        script = scripts[turn] if turn < len(scripts) else ()
        return scripted(script, then)(header, payload, index - start)

    return decide


@dataclass
class Policy:
    """A model as a `Decider`, for one compile."""

    model: Model
    advisor: Advisor
    replaced: int = 0
    """How many illegal choices were replaced by legal ones."""
    missing: tuple[str, ...] = ()
    """The features that the compiler does not supply."""
    _header: LogHeader | None = None

    def __call__(self, header: LogHeader, payload: bytes, index: int) -> float:
        (outputs, sent), kind = self._asked(header, payload), self.advisor.decision_kind
        if kind.legal(outputs.decisions, sent)[0]:
            return float(outputs.decisions[0])
        self.replaced += 1
        return float(kind.reply(outputs.decisions, outputs.logits, sent)[0])

    def own_answers(self, exchange: Exchange) -> Array:
        """What it says to each question of a compile in which others may have answered."""
        if not (exchange.header and exchange.payloads):
            return np.zeros(0)
        return self._asked(exchange.header, b"".join(exchange.payloads))[0].decisions

    def _asked(self, header: LogHeader, payloads: bytes) -> tuple[Outputs, Columns]:
        if header is not self._header:
            self._bind(header)
        record = np.frombuffer(payloads, header.record)
        sent, rows = self.advisor.unpacked({name: record[name] for name in self._read}), len(record)
        feeds = {s.name: sent[s.name].astype(s.dtype).reshape(-1, *s.shape) for s in self._supplied}
        return self._run(feeds | {s.name: s.zeros(rows) for s in self._absent}, rows), sent

    def _bind(self, header: LogHeader) -> None:
        model, tensors = self.model, {spec.name: spec for spec in header.features}
        for spec in model.used_inputs:
            sent = tensors.get(spec.name, spec)
            dtype = model.float_inputs.get(spec.name, spec).dtype
            if sent.dtype not in (dtype, spec.dtype) or not spec.accepts(sent.shape):
                raise MlgoscopeError(
                    f"{spec.name} is {spec} in {model.name}, but the compiler sends {sent}."
                )
        wanted = {self.advisor.decision_kind.mask, *(spec.name for spec in model.used_features)}
        self._read = [name for name in tensors if wanted.intersection(model.features_in(name))]
        offered = {feature for name in self._read for feature in model.features_in(name)}
        self._supplied = [spec for spec in model.used_features if spec.name in offered]
        self._absent = [spec for spec in model.used_features if spec.name not in offered]
        self.missing = tuple(spec.name for spec in self._absent)
        for name in model.open_flags.keys() & self.missing:
            raise MlgoscopeError(
                f"{model.name} reads {name}, which the compiler sends only with"
                f" `-mllvm {model.open_flags[name]}`. Add that to the flags."
            )
        self._run, self._header = engine_for(model), header
