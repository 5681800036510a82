"""The three kinds of decision: a labelled choice, a slot among masked candidates, and a score."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mlgoscope.core.errors import counted
from mlgoscope.core.numbers import close, number_text
from mlgoscope.ir.specs import Array, Columns, DType

_UNSIGNED_MAX = 2**32 - 1


class DecisionKind:
    """The form of an advisor's answer. Methods take one decision a row, with NaN for none."""

    dtype: ClassVar[DType] = np.dtype(np.int64)
    idle: ClassVar[int | None] = None
    """The outcome in which the compiler leaves things as they are."""

    @property
    def choices(self) -> int:
        """How many answers there are; 0 if that is open."""
        return 0

    @property
    def mask(self) -> str | None:
        """The feature that marks the legal candidates, where there are candidates."""
        return None

    def among(self, slots: int) -> Self:
        """This kind, for a model or a log that has so many candidates."""
        return self

    def label(self, decision: float) -> str:
        return number_text(decision)

    def short_label(self, decision: float) -> str:
        """A label for a chart's axis."""
        return self.label(decision)

    def read(self, decisions: Array) -> Array:
        """What LLVM makes of these answers."""
        return decisions

    def legal(self, decisions: Array, features: Columns) -> Array:
        return np.ones(len(decisions), bool)

    def reply(self, decisions: Array, logits: Array | None, features: Columns) -> Array:
        """What is safe to send to a compiler."""
        return decisions

    def illegal_replies(self, count: int) -> str:
        """Says what `reply` did about so many illegal answers."""
        return f"The policy's answer was not legal {counted(count, 'time')}."

    def differs(self, ours: Array, theirs: Array, ties: Array | np.bool_ = np.False_) -> Array:
        """The one definition of a difference: LLVM would act differently, and it is not a tie."""
        return np.asarray(
            (self.read(ours) != self.read(theirs)) & ~self._excused(ours, theirs) & ~ties
        )

    def outcomes(self, decisions: Array) -> Array:
        """The groups into which charts split decisions."""
        return decisions

    def outcome_label(self, outcome: float) -> str:
        return self.label(outcome)

    def _excused(self, ours: Array, theirs: Array) -> Array:
        return np.asarray(np.isnan(ours) | np.isnan(theirs))


@dataclass(frozen=True)
class Choice(DecisionKind):
    """One of the labels, by its number. Without labels, any integer."""

    labels: tuple[str, ...] = ()
    idle = 0

    @property
    def choices(self) -> int:
        return len(self.labels)

    def label(self, decision: float) -> str:
        is_named = decision in range(self.choices)
        return self.labels[int(decision)] if is_named else number_text(decision)

    def read(self, decisions: Array) -> Array:
        """Any other number counts as the last label. Of two labels, that is C++'s cast to bool."""
        kept = self.legal(decisions, {}) | np.isnan(decisions)
        return np.where(kept, decisions, self.choices - 1)

    def legal(self, decisions: Array, features: Columns) -> Array:
        if not self.labels:
            return super().legal(decisions, features)
        return np.asarray((decisions >= 0) & (decisions < self.choices))

    def reply(self, decisions: Array, logits: Array | None, features: Columns) -> Array:
        return self.read(decisions)

    def illegal_replies(self, count: int) -> str:
        wanted = "neither 0 nor 1" if self.choices == 2 else f"outside 0 to {self.choices - 1}"
        return (
            f"The policy answered {wanted} {counted(count, 'time')}, which counts as"
            f" “{self.labels[-1]}”."
        )


@dataclass(frozen=True)
class Slot(DecisionKind):
    """One of the candidates that a mask allows."""

    mask_feature: str
    verb: str = "choose"
    can_decline: bool = False
    """Whether the last slot stands for choosing no candidate."""
    width: int = 0
    idle = 1

    @property
    def choices(self) -> int:
        return self.width

    @property
    def mask(self) -> str:
        return self.mask_feature

    def among(self, slots: int) -> Self:
        return replace(self, width=slots)

    def label(self, decision: float) -> str:
        if self._declines(decision):
            return f"{self.verb} nothing"
        return f"{self.verb} slot {number_text(decision)}"

    def short_label(self, decision: float) -> str:
        return self.label(decision) if self._declines(decision) else number_text(decision)

    def legal(self, decisions: Array, features: Columns) -> Array:
        """A row that allows no slot, or has no mask, cannot be held against the policy."""
        if self.mask not in features:
            return super().legal(decisions, features)
        allowed = self._allowed(features)
        chosen = decisions[:, None] == np.arange(allowed.shape[1])
        return np.asarray((allowed & chosen).any(axis=1) | ~allowed.any(axis=1))

    def reply(self, decisions: Array, logits: Array | None, features: Columns) -> Array:
        """A masked or out-of-range slot would crash the compiler, so the best legal one is sent."""
        legal = self.legal(decisions, features)
        if legal.all():
            return decisions
        allowed = self._allowed(features)
        scores = logits if logits is not None and logits.shape == allowed.shape else 0.0
        best = np.where(allowed, np.nan_to_num(scores), -np.inf).argmax(axis=1)
        return np.where(legal, decisions, best)

    def illegal_replies(self, count: int) -> str:
        return (
            f"The policy chose a masked slot {counted(count, 'time')}; the best legal one was sent"
            " instead."
        )

    def outcomes(self, decisions: Array) -> Array:
        """A slot's number is arbitrary, so all that matters is whether one was chosen."""
        return np.where(np.isnan(decisions), np.nan, self._declines(decisions))

    def outcome_label(self, outcome: float) -> str:
        return self.label(self.width - 1) if outcome else self.verb

    def _declines(self, decisions: Array | float) -> Array:
        return np.asarray(np.equal(decisions, self.width - 1) & self.can_decline)

    def _allowed(self, features: Columns) -> Array:
        mask = features[self.mask]
        return np.asarray(mask.reshape(len(mask), -1) != 0)


@dataclass(frozen=True)
class Score(DecisionKind):
    """One number, of which the highest goes first. NaN is an answer like any other."""

    unsigned: bool = False
    """Whether LLVM cuts it to an unsigned integer."""
    dtype = np.dtype(np.float32)

    def read(self, decisions: Array) -> Array:
        if not self.unsigned:
            return decisions
        return np.asarray(np.trunc(np.nan_to_num(decisions).astype(float).clip(0, _UNSIGNED_MAX)))

    def outcomes(self, decisions: Array) -> Array:
        return np.zeros(len(decisions))

    def outcome_label(self, outcome: float) -> str:
        return "all rows"

    def _excused(self, ours: Array, theirs: Array) -> Array:
        return close(ours, theirs)


def bare_kind(dtype: DType) -> DecisionKind:
    """The kind of a result whose advisor is unknown."""
    return Score() if dtype.kind == "f" else Choice()
