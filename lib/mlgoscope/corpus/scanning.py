"""Read each file of a corpus once, to check and count it, and keep what fits in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlgoscope.advisors import ADVISORS, Advisor, advisor_for
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.progress import tracked
from mlgoscope.corpus.columns import repeated
from mlgoscope.corpus.files import File, NotACorpusError, Notes, stamp
from mlgoscope.corpus.readers.choosing import reader_for
from mlgoscope.corpus.readers.records import Batch, Records
from mlgoscope.corpus.readers.schema import Vocabulary
from mlgoscope.corpus.rows import Read
from mlgoscope.ir.specs import Array, Columns, TensorSpec, row_count

_KEPT_BYTES = 256 << 20
_NARROWED_ROWS = 1024
_BLOCK_BYTES = 16 << 20
"""numpy gets huge pages for an array this large. Small pages take a fifth of a `score`'s time."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A batch's columns. Thousands of files share a few of these, which compare by identity."""

    specs: dict[str, TensorSpec]
    row_bytes: int
    advisor: Advisor


@dataclass(slots=True)
class Scanned:
    """What one reading of a file found: its columns, its row counts and its warnings."""

    name: str
    chosen: bool
    notes: Notes
    layouts: dict[Layout, int]
    """How many of its rows have each."""
    read: Read | None = None
    """Gives its rows. None if it has none."""


Found = Scanned | NotACorpusError | None
"""What a file turns out to be. None is a log's companion."""


class Scanner:
    """Checks and counts a corpus's files, and keeps their rows until its memory budget is spent."""

    def __init__(self, wanted: Advisor) -> None:
        """A user's advisor takes the place of LLVM's in telling what the columns are."""
        self.vocabulary = Vocabulary([wanted] if wanted.is_users else ADVISORS)
        self._layouts: dict[object, Layout] = {}
        self._kept_bytes = 0
        self._room: Array = np.empty(0, np.uint8)

    def files(self, files: Sequence[File]) -> Iterator[tuple[File, Found]]:
        for file in tracked(files, "Loading", len(files)):
            found = self._scan(file)
            if isinstance(found, Scanned) and found.layouts and not found.read:
                found.read = partial(_read_again, file, self.vocabulary)
            yield file, found

    def in_memory(self, name: str, read: Callable[[Notes], Iterable[Batch]]) -> Scanned:
        """Scan rows that have no file. All are kept, since they cannot be read again."""
        scanned = Scanned(name, True, Notes(), {})
        scanned.read = partial(iter, list(self._counted(scanned, read(scanned.notes))))
        return scanned

    def _scan(self, file: File) -> Found:
        try:
            if not (found := reader_for(file, self.vocabulary)):
                return None
            reader, file = found
            scanned = Scanned(file.name, file.chosen, Notes(), {})
            batches = self._counted(scanned, reader(file, scanned.notes))
            kept = [batch for batch in batches if self._kept_bytes <= _KEPT_BYTES]
        except NotACorpusError as error:
            return error
        if kept and self._kept_bytes <= _KEPT_BYTES:
            scanned.read = partial(iter, kept)
        return scanned

    def _counted(self, scanned: Scanned, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Count each batch's rows and bytes, and give it in the form in which it is kept."""
        for batch in _with_origins(scanned.name, batches):
            layout = self._layout(batch)
            rows = batch.rows if isinstance(batch, Records) else row_count(batch)
            scanned.layouts[layout] = scanned.layouts.get(layout, 0) + rows
            if self._kept_bytes > _KEPT_BYTES:
                pass  # It is read again when it is needed.
            elif isinstance(batch, Records):
                batch.packed = self._in_a_block(batch.packed)
                self._kept_bytes += rows * layout.row_bytes
            else:
                batch = _narrowed(batch)
                self._kept_bytes += sum(values.nbytes for values in batch.values())
            yield batch

    def _in_a_block(self, records: Array) -> Array:
        if records.nbytes > len(self._room):
            wanted = min(8 * self._kept_bytes, _BLOCK_BYTES)  # A small corpus gets small blocks.
            self._room = np.empty(max(records.nbytes, wanted), np.uint8)
        place, self._room = self._room[: records.nbytes], self._room[records.nbytes :]
        place[:] = records.view(np.uint8)
        return np.frombuffer(place, records.dtype)

    def _layout(self, batch: Batch) -> Layout:
        if isinstance(batch, Records):
            key = batch.kind
        else:
            key = tuple((name, values.dtype, values.shape[1:]) for name, values in batch.items())
        if key not in self._layouts:
            columns = batch.columns() if isinstance(batch, Records) else batch
            specs = {name: TensorSpec(name, c.dtype, c.shape[1:]) for name, c in columns.items()}
            row_bytes = sum(column[:1].nbytes for column in columns.values())
            advisor = advisor_for(specs, self.vocabulary.advisors)
            self._layouts[key] = Layout(specs, row_bytes, advisor)
        return self._layouts[key]


def _narrowed(batch: Columns) -> Columns:
    """The batch with its integers in the smallest type, so that more of a table fits in memory."""
    narrow = {}
    for name, values in batch.items():
        if values.dtype == np.int64 and values.size and len(values) >= _NARROWED_ROWS:
            extreme = min(int(values.min()), -1 - int(values.max()))
            narrow[name] = values.astype(np.min_scalar_type(extreme))
    return batch | narrow


def _read_again(file: File, vocabulary: Vocabulary) -> Iterator[Batch]:
    found = reader_for(file, vocabulary) if stamp(file.path) == file.stamp else None
    if found is None:
        raise MlgoscopeError(f"{file.name} has changed since it was loaded. Load the corpus again.")
    reader, file = found
    return _with_origins(file.name, reader(file, Notes()))


def _with_origins(name: str, batches: Iterable[Batch]) -> Iterator[Batch]:
    done = 0
    for batch in batches:
        if isinstance(batch, Records):
            yield batch
        elif rows := row_count(batch):
            if "module" not in batch:
                batch["module"] = repeated(name, rows)
            if "context" not in batch:
                batch["context"] = repeated("", rows)
            if "observation" not in batch:
                batch["observation"] = np.arange(done, done + rows)
            done += rows
            yield batch
