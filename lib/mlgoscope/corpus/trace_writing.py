"""Write logged decisions as a trace that ml-compiler-opt's `train_bc` learns from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from mlgoscope.advisors.advisor import FLOAT32, INT64
from mlgoscope.advisors.reserved import NOT_FEATURES, ORIGIN, REWARD
from mlgoscope.core.errors import MlgoscopeError, counted, listing
from mlgoscope.core.files import refuse_foreign, written_whole
from mlgoscope.core.progress import progress
from mlgoscope.corpus.columns import answers, logged_name
from mlgoscope.corpus.readers.cells import CellError, exactly
from mlgoscope.corpus.rows import Rows
from mlgoscope.corpus.trace_format import FORMAT, VERSION, framed, messages
from mlgoscope.ir.specs import Array, Columns, TensorSpec, row_count, take

_FEWEST_STEPS = 3
"""`train_bc` skips a shorter sequence, and says nothing."""
_SEQUENCE_VALUES = 1 << 21
"""A sequence is made in memory, so a module with more values than this takes several."""


@dataclass(frozen=True, eq=False)
class TraceWriter:
    """Writes some of a corpus's rows, with a sequence for each module."""

    corpus: Rows
    rows: Array
    """The rows to write, ascending. Each has a logged decision."""
    undecided: int
    """How many more were chosen, but have none."""

    def __post_init__(self) -> None:
        for name in (self.corpus.advisor.decision_name, REWARD):
            if name in self.corpus.unusable:
                raise MlgoscopeError(self.corpus.unusable[name])
        if len(self.rows):
            return
        if not self.undecided:
            raise MlgoscopeError("No row passes the filters, so there is nothing to train on.")
        raise MlgoscopeError(
            f"These rows of {self.corpus.name} have no logged decision, so there is nothing to"
            f" train on. A trace takes it from a column called {self.corpus.advisor.decision_name}."
        )

    @property
    def warnings(self) -> Iterator[str]:
        corpus, advisor = self.corpus, self.corpus.advisor
        if self.undecided:
            yield f"The trace leaves out {counted(self.undecided, 'row')} with no logged decision."
        if unread := [name for name in corpus.unusable if name not in NOT_FEATURES]:
            yield f"The trace leaves out the columns that are not all numbers: {listing(unread)}."
        if len(self.rows) < _FEWEST_STEPS:
            yield (
                f"train_bc needs at least {_FEWEST_STEPS} rows, and will skip this trace of"
                f" {len(self.rows)}."
            )
        decided = corpus.coverage[advisor.decision_name]
        # train_bc asks for the heuristic's answer, but does not learn from it.
        learnt = [name for name in self._specs if name not in (advisor.default, REWARD)]
        if lacking := [name for name in learnt if corpus.coverage[name] < decided]:
            yield (
                f"train_bc needs every feature, so the trace has 0 where {corpus.name} lacks"
                f" {listing(lacking)}."
            )
        if advisor.width and corpus.slots not in (0, advisor.width.usual):
            yield (
                f"These rows have {corpus.slots} slots, and ml-compiler-opt expects"
                f" {advisor.width.usual}. Change get_num_registers in its config.py."
            )

    def save(self, path: Path) -> None:
        refuse_foreign(path, FORMAT)
        with written_whole(path) as scratch, scratch.open("wb") as stream:
            self.write(stream)

    def write(self, stream: IO[bytes]) -> None:
        longest = max(1, _SEQUENCE_VALUES // sum(spec.size for spec in self._specs.values()))
        runs = _module_runs(map(self._typed, self.corpus.pieces_at(self.rows)), longest)
        with progress("Writing", len(self.rows)) as advance:
            for sequence in _sequences(runs, longest):
                stream.write(framed(self._record(sequence)))
                advance(sum(map(row_count, sequence)))

    @cached_property
    def _specs(self) -> dict[str, TensorSpec]:
        """What each step holds: all that LLVM would log, and what else the corpus has."""
        corpus, advisor = self.corpus, self.corpus.advisor
        slots = corpus.slots or (advisor.width.usual if advisor.width else 1)
        specs = {
            name: TensorSpec(name, INT64 if spec.is_integer else FLOAT32, (spec.size,))
            for name, spec in corpus.specs.items()
            if name in corpus.features or name == advisor.decision_name
        }
        for feature in () if advisor.is_users else advisor.features:
            name = feature.name
            if feature.dtype and (name in specs or not feature.enabling_flag):
                usual = (slots if feature.is_vector else 1,)
                shape = specs[name].shape if name in specs else usual
                specs[name] = TensorSpec(name, feature.dtype, shape)
        if not advisor.is_generic:
            specs[advisor.decision_name] = advisor.decision
        return specs | {REWARD: TensorSpec(REWARD, FLOAT32, (1,))}

    def _typed(self, piece: Columns) -> Columns:
        rewards = answers(piece, REWARD)
        piece = piece | {REWARD: np.where(np.isnan(rewards), 0, rewards)}
        typed = {name: piece[name] for name in ORIGIN}
        for name in filter(piece.__contains__, self._specs):
            try:
                typed[name] = exactly(piece[name], self._specs[name].dtype)
            except CellError as error:
                raise MlgoscopeError(
                    f"{self.corpus.name} cannot be written as a trace: {name} {error.problem}."
                ) from None
        return typed

    def _record(self, runs: list[Columns]) -> bytes:
        sequence = messages()["Sequence"]()
        origins = {name: np.concatenate([run[name] for run in runs]).tolist() for name in ORIGIN}
        present = set().union(*runs)
        facts = {
            "format": _texts([FORMAT]),  # It comes first, since it marks the file as ours.
            "version": {"integers": {"value": [VERSION]}},
            "absent": _texts(name for name in self._specs if name not in present),
            "module": _texts(origins["module"]),
            "context": _texts(origins["context"]),
            "observation": {"integers": {"value": origins["observation"]}},
        }
        for name, values in facts.items():
            sequence.context.entry.add(name=name, values=values)
        for name, spec in self._specs.items():
            parts = [run[name] if name in run else spec.zeros(row_count(run)) for run in runs]
            steps = _steps(np.concatenate([part.reshape(len(part), -1) for part in parts]))
            sequence.features.entry.add(name=logged_name(name)).steps.MergeFromString(steps)
        return bytes(sequence.SerializeToString())


def _module_runs(pieces: Iterable[Columns], longest: int) -> Iterator[Columns]:
    """The same rows, cut so that each run is of one module, and no longer than `longest`."""
    for piece in pieces:
        modules = piece["module"]
        changes = np.flatnonzero(modules[1:] != modules[:-1]) + 1
        for start, stop in pairwise([0, *changes, len(modules)]):
            for first in range(start, stop, longest):
                yield take(piece, slice(first, min(first + longest, stop)))


def _sequences(runs: Iterable[Columns], longest: int) -> Iterator[list[Columns]]:
    """Each module's runs. One that is too short joins the next, or at the end the one before."""
    finished: list[Columns] = []
    growing: list[Columns] = []
    steps = 0
    for run in runs:
        if steps >= _FEWEST_STEPS and (
            run["module"][0] != growing[-1]["module"][0] or steps + row_count(run) > longest
        ):
            if finished:
                yield finished
            finished, growing, steps = growing, [], 0
        growing.append(run)
        steps += row_count(run)
    yield from filter(None, [finished, growing] if steps >= _FEWEST_STEPS else [finished + growing])


def _texts(texts: Iterable[str]) -> dict[str, Any]:
    return {"texts": {"value": [text.encode(errors="replace") for text in texts]}}


def _steps(table: Array) -> bytes:
    """A step for each row. Features repeat themselves, so each distinct row is encoded once."""
    kind, message = "floats" if table.dtype == FLOAT32 else "integers", messages()["Steps"]
    rows = np.ascontiguousarray(table).view(f"V{table[0].nbytes}").ravel().tolist()

    def step(row: bytes) -> bytes:
        values = {kind: {"value": np.frombuffer(row, table.dtype).tolist()}}
        return bytes(message(step=[values]).SerializeToString())

    encoded = {row: step(row) for row in set(rows)}
    return b"".join(map(encoded.__getitem__, rows))
