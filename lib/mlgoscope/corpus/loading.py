"""Load a corpus: read every file once to check and count it, and keep what fits in memory."""

import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from mlgoscope.advisors import ADVISORS, GENERIC, Advisor, advisor_for
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, counted, listing, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.core.forks import Shared
from mlgoscope.core.progress import tracked
from mlgoscope.core.tools import SAMPLES
from mlgoscope.corpus.columns import repeated
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.files import (
    File,
    NotACorpusError,
    Notes,
    files_in,
    gunzipped,
    paths_below,
    stamp,
)
from mlgoscope.corpus.readers.companions import is_companion, recording_warnings
from mlgoscope.corpus.readers.csv_tables import read_csv
from mlgoscope.corpus.readers.logs import is_log, read_log
from mlgoscope.corpus.readers.remarks import is_remarks, read_remarks
from mlgoscope.corpus.readers.schema import Vocabulary
from mlgoscope.corpus.readers.traces import is_trace, read_trace
from mlgoscope.corpus.readers.typed_tables import read_frame, read_npz, read_parquet
from mlgoscope.corpus.rows import Part, Read
from mlgoscope.ir.specs import Columns, TensorSpec, row_count

CorpusSource = StrPath | Sequence[StrPath] | pd.DataFrame | Corpus
Reader = Callable[[File, Notes], Iterator[Columns]]

SAMPLE_CORPORA = {
    "sample-inliner-logs": "clang deciding with its heuristic at -Oz, on zlib and LevelDB",
    "sample-eviction-logs": "clang at -O2 on zlib, with sample-eviction deciding",
    "sample-priority-logs": "clang at -O2 on zlib, with sample-priority deciding",
}

_KEPT_BYTES = 256 << 20
_NARROWED_ROWS = 1024
_JOB_BYTES = 16 << 20
_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


def load_corpus(source: CorpusSource, *more: StrPath) -> Corpus:
    """Load logged decisions.

    Args:
        source: A log, a remarks file, a trace or a table; a folder or an archive of them; a list
            of such paths; a DataFrame; or a sample's name.
        more: Further paths.

    Returns:
        A `Corpus`. Its rows count from 0, in sorted path order and then file order.

    Example:
        >>> len(ms.load_corpus("sample-inliner-logs"))
        8586
    """
    if more and not isinstance(source, Corpus | pd.DataFrame):
        source = [*_listed(source), *more]
    return corpus_for(GENERIC, source)


def corpus_for(advisor: Advisor, source: CorpusSource) -> Corpus:
    """As `load_corpus`, in the terms of a model's advisor."""
    if isinstance(source, Corpus):
        return source.read_as(advisor)
    if isinstance(source, pd.DataFrame):
        loader = _Loader(advisor)
        read = partial(read_frame, source, "DataFrame", vocabulary=loader.vocabulary)
        loader.files.append(loader.scan("DataFrame", read, None))
        corpus = loader.corpus("DataFrame", uuid.uuid4().hex)
    else:
        corpus = read_corpus(_listed(source), advisor)
    warn_all(corpus.warnings)
    return corpus


def read_corpus(sources: Sequence[StrPath], advisor: Advisor = GENERIC) -> Corpus:
    paths = _paths(sources)
    name = listing([Path(source).absolute().name for source in sources], 3)
    files = files_in(paths)
    loader = _Loader(advisor)
    loader.add_files(files)
    if not loader.files:
        reason = f" {loader.reasons[0]}" if loader.reasons else ""
        skipped = f" Skipped: {listing(loader.skipped)}.{reason}" if loader.skipped else ""
        raise MlgoscopeError(f"{name} holds no logs, remarks, traces or tables.{skipped}")
    stamps = {file.path: file.stamp for file in files}
    corpus = loader.corpus(name, cache.digest(stamps, files[0].name))
    logs = {scanned.name.removesuffix(".gz"): scanned.notes for scanned in loader.files}
    shortfalls = [warning for file in files for warning in recording_warnings(file, logs)]
    return replace(corpus, warnings=(*corpus.warnings, *shortfalls))


def fingerprint(sources: Sequence[StrPath]) -> str:
    """Changes when any of a corpus's files does."""
    return cache.digest({path: stamp(path) for path in sorted(paths_below(_paths(sources)))})


def _listed(source: StrPath | Sequence[StrPath]) -> Sequence[StrPath]:
    return [source] if isinstance(source, str | os.PathLike) else source


def _paths(sources: Sequence[StrPath]) -> list[Path]:
    if not sources or "" in sources:
        raise MlgoscopeError("No corpus was given.")
    return [
        (
            SAMPLES / "corpora" / f"{source}.zip"
            if source in SAMPLE_CORPORA
            else Path(source).expanduser()
        )
        for source in sources
    ]


def _reader_for(file: File, vocabulary: Vocabulary) -> tuple[Reader, File] | None:
    """Tell a file's kind by its contents. A log's companion has no reader of its own."""
    head = file.head()
    if head.startswith(b"\x1f\x8b\x08"):
        file = gunzipped(file)
        head = file.head()
    is_table = file.name.lower().endswith(_TABLE_SUFFIXES)
    if not file.chosen and is_companion(file, head):
        return None
    if not head and (is_table or not (file.chosen or file.name.endswith((".log", ".out")))):
        raise NotACorpusError(f"{file.name} is empty.")
    if is_log(head):
        return read_log, file
    if head.startswith(b"PAR1"):
        return partial(read_parquet, vocabulary=vocabulary), file
    if head.startswith(b"PK\x03\x04"):
        return partial(read_npz, vocabulary=vocabulary), file
    if is_remarks(head):
        return read_remarks, file
    if is_trace(head):
        return partial(read_trace, vocabulary=vocabulary), file
    if is_table or (file.chosen and b"\0" not in head):
        return partial(read_csv, vocabulary=vocabulary), file
    raise NotACorpusError(
        f"{file.name} is not a corpus: it is no LLVM log, remarks file, TFRecord trace, or CSV, "
        "Parquet or .npz table. Save a spreadsheet as CSV in UTF-8."
    )


@dataclass(frozen=True, eq=False)
class _Layout:
    """A batch's columns. Thousands of files share a few of these, which compare by identity."""

    specs: dict[str, TensorSpec]
    row_bytes: int
    advisor: Advisor


@dataclass
class _Scanned:
    name: str
    chosen: bool
    layouts: Counter[_Layout]
    notes: Notes
    kept: list[Columns] | None
    """Its rows, if there was room for all."""
    read_again: Read | None = None

    @property
    def part(self) -> Part:
        return Part(self.layouts.total(), self.read_again or (self.kept or []).__iter__)


_Found = _Scanned | NotACorpusError | None
"""What a file turns out to be. None is a log's companion."""


@dataclass
class _Loader:
    wanted: Advisor
    """A user's advisor takes the place of LLVM's in telling what the columns are."""
    files: list[_Scanned] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    layouts: dict[object, _Layout] = field(default_factory=dict)
    kept_bytes: int = 0

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary([self.wanted] if self.wanted.is_users else ADVISORS)

    def add_files(self, files: Sequence[File]) -> None:
        for file, found in zip(files, self._scans(files), strict=True):
            if isinstance(found, NotACorpusError):
                if file.chosen:
                    raise found
                self.skipped.append(file.name)
                self.reasons.append(str(found))
            elif found:
                if found.kept is None:
                    found.read_again = partial(_read_again, file, self.vocabulary)
                self.files.append(found)

    def _scans(self, files: Sequence[File]) -> Iterator[_Found]:
        """Once there is no more room, files are only checked and counted, which any core can do."""
        done = 0
        for file in tracked(files, "Loading", len(files)):
            if not self._has_room_for(file):
                break
            yield self._scan_file(file)
            done += 1

        def job(some: list[File]) -> list[tuple[int, list[_Found]]]:
            return [(len(some), [self._scan_file(file) for file in some])]

        jobs = [partial(job, some) for some in _by_size(files[done:])]
        for results in Shared("Loading", len(files) - done, jobs) if jobs else ():
            yield from results

    def _scan_file(self, file: File) -> _Found:
        try:
            found = _reader_for(file, self.vocabulary)
            if found is None:
                return None
            reader, file = found
            return self.scan(file.name, partial(reader, file), file)
        except NotACorpusError as error:
            return error

    def scan(
        self, name: str, read: Callable[[Notes], Iterator[Columns]], file: File | None
    ) -> _Scanned:
        notes, kept = Notes(), []
        layouts: Counter[_Layout] = Counter()
        for batch in _with_origins(name, read(notes)):
            layout, rows = self._layout(batch), row_count(batch)
            layouts[layout] += rows
            if self._has_room_for(file):
                narrow = _narrowed(batch) if rows >= _NARROWED_ROWS else {}
                saved = sum(batch[name].nbytes - narrow[name].nbytes for name in narrow)
                self.kept_bytes += rows * layout.row_bytes - saved
                batch = batch | narrow
            if self._has_room_for(file):
                kept.append(batch)
        complete = sum(map(row_count, kept)) == layouts.total()
        return _Scanned(
            name, file is None or file.chosen, layouts, notes, kept if complete else None
        )

    def _has_room_for(self, file: File | None) -> bool:
        """Only a file can be read again."""
        return file is None or self.kept_bytes <= _KEPT_BYTES

    def _layout(self, batch: Columns) -> _Layout:
        columns = batch.values()
        key = (*batch, *[c.dtype for c in columns], *[c.shape[1:] for c in columns])
        if key not in self.layouts:
            specs = {name: TensorSpec(name, c.dtype, c.shape[1:]) for name, c in batch.items()}
            row_bytes = sum(column[:1].nbytes for column in columns)
            self.layouts[key] = _Layout(
                specs, row_bytes, advisor_for(specs, self.vocabulary.advisors)
            )
        return self.layouts[key]

    def corpus(self, name: str, digest: str) -> Corpus:
        advisor = self._advisor()
        specs: dict[str, TensorSpec] = {}
        coverage: Counter[str] = Counter()
        layouts: Counter[_Layout] = Counter()
        for file in self.files:
            for layout, rows in file.layouts.items():
                if layout not in layouts:
                    _merge(specs, layout, file.name)
                layouts[layout] += rows
        for layout, rows in layouts.items():
            coverage.update(dict.fromkeys(layout.specs, rows))
        unusable = {k: v for file in reversed(self.files) for k, v in file.notes.unusable.items()}
        warnings = [warning for file in self.files for warning in file.notes.warnings]
        if self.skipped:
            warnings.append(
                f"Skipped {counted(len(self.skipped), 'other file')}:"
                f" {listing(sorted(self.skipped), 20)}."
            )
        if not layouts:
            warnings.append(f"{name} is empty: it holds no rows. The compiler had nothing to ask.")
        specs = {column: spec for column, spec in specs.items() if column not in unusable}
        parts = tuple(file.part for file in self.files)
        return Corpus(
            name,
            GENERIC if advisor.is_users else advisor,
            specs,
            coverage,
            parts,
            digest,
            tuple(warnings),
            tuple(self.skipped),
            unusable,
        ).read_as(self.wanted)

    def _advisor(self) -> Advisor:
        """The one advisor that all files share. Stray tables in a folder of logs are skipped."""
        examples: dict[str, tuple[Advisor, str]] = {}
        for file in self.files:
            for advisor in (layout.advisor for layout in file.layouts):
                if not advisor.is_generic:
                    examples.setdefault(advisor.name, (advisor, file.name))
        if len(examples) > 1:
            mixed = " and ".join(f"{name} ({file})" for name, (_, file) in examples.items())
            raise MlgoscopeError(
                f"These logs are of different advisors: {mixed}. Load one kind at a time."
            )
        if not examples:
            return GENERIC
        strays = {
            file.name
            for file in self.files
            if not file.chosen and any(layout.advisor.is_generic for layout in file.layouts)
        }
        self.skipped += strays
        self.files = [file for file in self.files if file.name not in strays]
        return next(iter(examples.values()))[0]


def _by_size(files: Sequence[File]) -> Iterator[list[File]]:
    """Runs of files, each enough to be worth a job."""
    run, size = [], 0
    for file in files:
        run.append(file)
        size += file.stamp.size
        if size >= _JOB_BYTES:
            yield run
            run, size = [], 0
    if run:
        yield run


def _read_again(file: File, vocabulary: Vocabulary) -> Iterator[Columns]:
    found = _reader_for(file, vocabulary) if stamp(file.path) == file.stamp else None
    if found is None:
        raise MlgoscopeError(f"{file.name} has changed since it was loaded. Load the corpus again.")
    reader, file = found
    return _with_origins(file.name, reader(file, Notes()))


def _with_origins(name: str, batches: Iterator[Columns]) -> Iterator[Columns]:
    done = 0
    for batch in batches:
        if rows := row_count(batch):
            if "module" not in batch:
                batch["module"] = repeated(name, rows)
            if "context" not in batch:
                batch["context"] = repeated("", rows)
            if "observation" not in batch:
                batch["observation"] = np.arange(done, done + rows)
            done += rows
            yield batch


def _narrowed(batch: Columns) -> Columns:
    """A table's integers in the least room, so that several times as many need no second parse.

    A log's columns are strided, and take longer to narrow than to read again.
    """
    narrow = {}
    for name, values in batch.items():
        if values.dtype == np.int64 and values.flags.c_contiguous and values.size:
            extreme = min(int(values.min()), -1 - int(values.max()))
            narrow[name] = values.astype(np.min_scalar_type(extreme))
    return narrow


def _merge(specs: dict[str, TensorSpec], layout: _Layout, file: str) -> None:
    for name, new in layout.specs.items():
        old = specs.get(name, new)
        if not (old.accepts(new.shape) or new.accepts(old.shape)):
            raise MlgoscopeError(
                f"{name} has the shape {list(new.shape)} in {file}, but {list(old.shape)} in the "
                "files before it. Load them separately."
            )
        dtype, shape = np.result_type(old.dtype, new.dtype), max(old.shape, new.shape, key=len)
        specs[name] = TensorSpec(name, dtype, shape)
