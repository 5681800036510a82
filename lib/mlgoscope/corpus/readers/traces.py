"""Read the TFRecord traces of ml-compiler-opt.

A trace for behavioural cloning calls its decision `action`, and adds `module_name`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mlgoscope.advisors import advisor_for
from mlgoscope.advisors.reserved import ORIGIN, REWARD
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.files import require_known_version
from mlgoscope.corpus.columns import TEXT, repeated, tensor_name
from mlgoscope.corpus.files import File, NotACorpusError, Notes
from mlgoscope.corpus.readers.schema import Vocabulary
from mlgoscope.corpus.trace_format import FORMAT, FRAME, VERSION, checksum, messages
from mlgoscope.ir.specs import Array, Columns, bare_name, row_count

_ACTION, _MODULE = "action", "module_name"


def is_trace(head: bytes) -> bool:
    return len(head) >= FRAME.size and checksum(head[:8]) == FRAME.unpack_from(head)[1]


def read_trace(file: File, notes: Notes, vocabulary: Vocabulary) -> Iterator[Columns]:
    rows = records = 0
    with file.open() as stream:
        while frame := stream.read(FRAME.size):
            where = f"Record {records} of {file.name}"
            complete = len(frame) == FRAME.size
            if complete and not is_trace(frame):
                raise MlgoscopeError(f"{where} is damaged: its length fails its checksum.")
            length = FRAME.unpack(frame)[0] if complete else 0
            limits.TRACE_RECORD_BYTES.enforce(length, where)
            data, stated = stream.read(length), stream.read(4)
            if len(stated) < 4:
                notes.warnings.append(
                    f"{where} is cut short. Read: the {counted(rows, 'complete row')} before it."
                )
                return
            if checksum(data) != int.from_bytes(stated, "little"):
                raise MlgoscopeError(f"{where} is damaged: it fails its checksum.")
            sequence = _parsed(data, where)
            batch = _as_saved(_columns(sequence, where), sequence, where)
            if count := row_count(batch):
                context = repeated(f"trace {records}", count)
                place = {"context": context, "observation": np.arange(count)}
                batch = _with_decision(batch, vocabulary)
                yield batch | {name: place[name] for name in place if name not in batch}
            rows += count
            records += 1


def _parsed(data: bytes, where: str) -> Any:
    from google.protobuf.message import DecodeError

    try:
        sequence = messages()["Sequence"].FromString(data)
    except DecodeError as error:
        raise NotACorpusError(f"{where} is not a SequenceExample.") from error
    if data and not sequence.features.entry:
        raise NotACorpusError(f"{where} has no feature lists, so it is not a trace.")
    return sequence


def _columns(sequence: Any, where: str) -> Columns:
    entries = sequence.features.entry
    lists = {tensor_name(bare_name(entry.name)): entry.steps.step for entry in entries}
    try:
        batch = {name: _values(lists[name]) for name in sorted(lists)}
    except ValueError as error:
        raise MlgoscopeError(f"{where} has a feature whose length varies.") from error
    batch = {name: values for name, values in batch.items() if values.size}
    if _ACTION in batch:
        batch = {name: _regrouped(values, len(batch[_ACTION])) for name, values in batch.items()}
    if len({len(values) for values in batch.values()}) > 1:
        raise MlgoscopeError(f"{where} has more steps for some features than for others.")
    if REWARD in batch:
        batch[REWARD] = batch[REWARD][:, 0]
    modules = [text for step in lists.get(_MODULE, ()) for text in step.texts.value]
    if batch and len(modules) in (1, rows := row_count(batch)):
        batch["module"] = np.resize(_decoded(modules), rows)
    return batch


def _as_saved(batch: Columns, sequence: Any, where: str) -> Columns:
    """A sequence of ours gets its rows' origins back, and loses the features that they lacked."""
    facts = {entry.name: entry.values for entry in sequence.context.entry}
    texts = {name: _decoded(values.texts.value) for name, values in facts.items()}
    numbers = {name: np.array(values.integers.value, np.int64) for name, values in facts.items()}
    if FORMAT not in texts.get("format", ()):
        return batch
    require_known_version(
        {"version": int(max(numbers.get("version", ()), default=0))}, VERSION, where
    )
    origins = {n: (texts if n in TEXT else numbers)[n] for n in ORIGIN if n in facts}
    if any(len(values) != row_count(batch) for values in origins.values()):
        raise MlgoscopeError(f"{where} has more or fewer steps than its context says.")
    absent = set(texts.get("absent", ()))
    return {name: values for name, values in batch.items() if name not in absent} | origins


def _decoded(texts: Sequence[bytes]) -> Array:
    decoded = {text: text.decode(errors="replace") for text in set(texts)}
    return np.array([decoded[text] for text in texts], object)


def _regrouped(values: Array, rows: int) -> Array:
    """The cloning tool writes each element of a tensor as a step of its own."""
    return values.reshape(rows, -1) if values.shape[1] == 1 and not len(values) % rows else values


def _with_decision(batch: Columns, vocabulary: Vocabulary) -> Columns:
    advisor = advisor_for(batch, vocabulary.advisors)
    if advisor.decision_name in batch or _ACTION in advisor.by_name:
        return batch
    return {advisor.decision_name if n == _ACTION else n: values for n, values in batch.items()}


def _values(steps: Any) -> Array:
    """A feature's numbers. A feature of strings has none."""
    if steps and steps[0].HasField("floats"):
        return np.array([step.floats.value[:] for step in steps], np.float32)
    return np.array([step.integers.value[:] for step in steps], np.int64)
