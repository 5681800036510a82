"""Choose the reader for a file."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from mlgoscope.corpus.files import HEAD_BYTES, File, NotACorpusError, Notes, gunzipped
from mlgoscope.corpus.readers.companions import is_companion
from mlgoscope.corpus.readers.csv_tables import read_csv
from mlgoscope.corpus.readers.logs import is_log, read_log
from mlgoscope.corpus.readers.records import Batch
from mlgoscope.corpus.readers.remarks import is_remarks, read_remarks
from mlgoscope.corpus.readers.schema import Vocabulary
from mlgoscope.corpus.readers.traces import is_trace, read_trace
from mlgoscope.corpus.readers.typed_tables import read_npz, read_parquet

Reader = Callable[[File, Notes], Iterator[Batch]]

_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_LOG_BODY = re.compile(rb'\{ ?"(context": ?"[^"\n]*"|observation": ?\d+) ?\}\n')
_JSON = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')


def reader_for(file: File, vocabulary: Vocabulary) -> tuple[Reader, File] | None:
    """Tell a file's kind by its contents. A log's companion has no reader of its own."""
    contents = file.read_if_small_log()
    head = file.head() if contents is None else contents[:HEAD_BYTES]
    if head.startswith(b"\x1f\x8b\x08"):
        file, contents = gunzipped(file), None
        head = file.head()
    is_table = file.name.lower().endswith(_TABLE_SUFFIXES)
    if not file.chosen and is_companion(file, head):
        return None
    if not head and (is_table or not (file.chosen or file.name.endswith((".log", ".out")))):
        raise NotACorpusError(f"{file.name} is empty.")
    if is_log(head):
        return partial(read_log, contents=contents), file
    if head.startswith(b"PAR1"):
        return partial(read_parquet, vocabulary=vocabulary), file
    if head.startswith(b"PK\x03\x04"):
        return partial(read_npz, vocabulary=vocabulary), file
    if is_remarks(head):
        return read_remarks, file
    if is_trace(head):
        return partial(read_trace, vocabulary=vocabulary), file
    if _LOG_BODY.match(head):
        raise NotACorpusError(
            f"{file.name} is an LLVM log without its first line, which describes the features."
        )
    if _JSON.match(head):
        raise NotACorpusError(
            f"{file.name} is JSON or JSON Lines, which is not read as a corpus. Read it with"
            " pandas.read_json (lines=True for JSON Lines), and save that as Parquet or CSV."
        )
    if is_table or (file.chosen and b"\0" not in head):
        return partial(read_csv, vocabulary=vocabulary), file
    raise NotACorpusError(
        f"{file.name} is not a corpus: it is no LLVM log, remarks file, TFRecord trace, or CSV, "
        "Parquet or .npz table. Save a spreadsheet as CSV in UTF-8."
    )
