"""Load a corpus: find its files, and make one table of what they hold."""

import os
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mlgoscope.advisors import GENERIC, Advisor
from mlgoscope.advisors.reserved import NOT_FEATURES, ORIGIN
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, counted, listing, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.core.tools import SAMPLES
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.files import File, NotACorpusError, files_holding, files_in, stamp
from mlgoscope.corpus.readers.companions import recording_warnings
from mlgoscope.corpus.readers.typed_tables import read_frame
from mlgoscope.corpus.rows import Part
from mlgoscope.corpus.scanning import Layout, Scanned, Scanner
from mlgoscope.corpus.walking import paths_below
from mlgoscope.ir.specs import TensorSpec

CorpusSource = StrPath | Sequence[StrPath] | pd.DataFrame | Corpus

SAMPLE_CORPORA = {
    "sample-inliner-logs": "clang deciding with its heuristic at -Oz, on zlib and LevelDB",
    "sample-eviction-logs": "clang at -O2 on zlib, with sample-eviction deciding",
    "sample-priority-logs": "clang at -O2 on zlib, with sample-priority deciding",
}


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
        scanner = Scanner(advisor)
        read = partial(read_frame, source, "DataFrame", vocabulary=scanner.vocabulary)
        scanned = [scanner.in_memory("DataFrame", read)]
        corpus = _corpus("DataFrame", scanned, [], uuid.uuid4().hex).read_as(advisor)
    else:
        corpus = read_corpus(_listed(source), advisor)
    warn_all(corpus.warnings)
    return corpus


def read_corpus(sources: Sequence[StrPath], advisor: Advisor = GENERIC) -> Corpus:
    paths = _paths(sources)
    name = listing([Path(source).absolute().name for source in sources], 3)
    files, unread = files_in(paths)
    digest = cache.digest({file.path: file.stamp for file in files}, [f.name for f in files[:1]])
    return _of_files(name, files, unread, digest, advisor)


def corpus_in_memory(contents: Mapping[str, bytes], advisor: Advisor) -> Corpus:
    """As if these were the files of a folder."""
    return _of_files("the build", files_holding(contents), [], uuid.uuid4().hex, advisor)


def _of_files(
    name: str, files: Sequence[File], unread: Sequence[str], digest: str, advisor: Advisor
) -> Corpus:
    scanned: list[Scanned] = []
    skipped: dict[str, NotACorpusError] = {}
    for file, found in Scanner(advisor).files(files):
        if isinstance(found, NotACorpusError):
            if file.chosen:
                raise found
            skipped[file.name] = found
        elif found:
            scanned.append(found)
    if not scanned:
        why = f" Skipped: {listing(skipped)}. {next(iter(skipped.values()))}" if skipped else ""
        raise MlgoscopeError(
            " ".join([f"{name} holds no logs, remarks, traces or tables.{why}", *unread])
        )
    strays = _strays(scanned)
    scanned = [file for file in scanned if file.name not in strays]
    corpus = _corpus(name, scanned, [*skipped, *sorted(strays)], digest).read_as(advisor)
    logs = {file.name.removesuffix(".gz"): file.notes for file in scanned}
    shortfalls = [warning for file in files for warning in recording_warnings(file, logs)]
    return replace(corpus, warnings=(*corpus.warnings, *unread, *shortfalls))


def fingerprint(sources: Sequence[StrPath]) -> str:
    """Changes when any of a corpus's files does."""
    found = paths_below(_paths(sources))
    return cache.digest({path: stamp(path) for path in sorted([*found.files, *found.unread])})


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


def _strays(files: Sequence[Scanned]) -> set[str]:
    """Tables of something else, which merely lie in a folder of logs."""
    if _advisor(files).is_generic:
        return set()
    return {
        file.name
        for file in files
        for layout in file.layouts
        if not file.chosen and layout.advisor.is_generic
    }


def _corpus(name: str, files: Sequence[Scanned], skipped: Sequence[str], digest: str) -> Corpus:
    specs: dict[str, TensorSpec] = {}
    layouts: Counter[Layout] = Counter()
    parts: list[Part] = []
    for file in files:
        for layout, rows in file.layouts.items():
            if layout not in layouts:
                _merge(specs, layout, file.name)
            layouts[layout] += rows
        if file.read:
            parts.append(Part(sum(file.layouts.values()), file.read, file.notes.sources))
    coverage: Counter[str] = Counter()
    for layout, rows in layouts.items():
        coverage.update(dict.fromkeys(layout.specs, rows))
    unusable = {k: v for file in reversed(files) for k, v in file.notes.unusable.items()}
    warnings = [warning for file in files for warning in file.notes.warnings]
    # A bad feature is refused when a model asks for it. No model asks for these.
    warnings += [f"{unusable[n]} The column was ignored." for n in unusable if n in NOT_FEATURES]
    unusable = {n: why for n, why in unusable.items() if n not in ORIGIN}  # Each has a default.
    if skipped:
        warnings.append(
            f"Skipped {counted(len(skipped), 'other file')}: {listing(sorted(skipped), 20)}."
        )
    if not layouts:
        warnings.append(f"{name} is empty: it holds no rows. The compiler had nothing to ask.")
    advisor = _advisor(files)
    return Corpus(
        name,
        GENERIC if advisor.is_users else advisor,
        {column: spec for column, spec in specs.items() if column not in unusable},
        coverage,
        tuple(parts),
        len(files),
        digest,
        tuple(warnings),
        tuple(skipped),
        unusable,
    )


def _advisor(files: Sequence[Scanned]) -> Advisor:
    """The advisor that the files share. Those with no known advisor do not count."""
    examples: dict[str, tuple[Advisor, str]] = {}
    for file in files:
        for layout in file.layouts:
            if not layout.advisor.is_generic:
                examples.setdefault(layout.advisor.name, (layout.advisor, file.name))
    if len(examples) > 1:
        mixed = " and ".join(f"{name} ({file})" for name, (_, file) in examples.items())
        raise MlgoscopeError(
            f"These logs are of different advisors: {mixed}. Load one kind at a time."
        )
    return next((advisor for advisor, _ in examples.values()), GENERIC)


def _merge(specs: dict[str, TensorSpec], layout: Layout, file: str) -> None:
    for name, new in layout.specs.items():
        old = specs.get(name, new)
        if not (old.accepts(new.shape) or new.accepts(old.shape)):
            raise MlgoscopeError(
                f"{name} has the shape {list(new.shape)} in {file}, but {list(old.shape)} in the "
                "files before it. Load them separately."
            )
        dtype, shape = np.result_type(old.dtype, new.dtype), max(old.shape, new.shape, key=len)
        specs[name] = TensorSpec(name, dtype, shape)
