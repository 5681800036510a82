"""Read clang's `inline-ml` optimisation remarks.

LLVM writes each remark in one fixed layout. Matching that is some twenty times as fast as a YAML
parser, which is kept for quoted strings.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mlgoscope.advisors import INLINER
from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, counted, first_line
from mlgoscope.corpus.columns import TEXT, tensor_name, tidy_path
from mlgoscope.corpus.files import File, NotACorpusError, Notes
from mlgoscope.ir.specs import Columns

OUTCOMES = {
    "InliningSuccess": "inlined",
    "InliningSuccessWithCalleeDeleted": "inlined and callee deleted",
    "InliningAttemptedAndUnsuccessful": "attempted and failed",
    "IniningNotAttempted": "not inlined",  # LLVM's spelling
    "InliningNotAttempted": "not inlined",
}

_CHUNK_BYTES = 8 << 20
_END = re.compile(rb"\n\.\.\.\r?(?:\n|\Z)")
_REMARK = re.compile(
    r"Pass: +inline-ml\nName: +(?P<name>\w+)\n"
    r"(?:DebugLoc: +\{ File: (?P<file>.*?),\s+Line: (?P<line>\d{1,9}),\s+Column:"
    r" (?P<column>\d{1,9}) \}\n)?"
    r"Function: +(?P<caller>.*)\n(?:Hotness:.*\n)?Args:\n +- Callee: +(?P<callee>.*)\n"
)
_FEATURE = re.compile(r"- (\w+): +'(-?\d{1,18})'")
_DECISION = re.compile(r"- ShouldInline: +'?(true|false)")


class Remark(NamedTuple):
    """One inlining decision as clang reports it, with its call site and its features."""

    caller: str
    callee: str
    file: str
    line: int
    column: int
    outcome: str
    names: tuple[str, ...]
    values: tuple[int, ...]
    inline: bool


def is_remarks(head: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*--- !\w+\s+Pass:", head))


def parse_remarks(data: bytes) -> Iterator[Remark]:
    """The remarks that report a decision. Those of other passes, and `ForceStop`, do not."""
    text_of = cache(scalar)
    for document in data.decode(errors="replace").replace("\r\n", "\n").split("\n--- !"):
        match = _REMARK.search(document)
        if not match or match["name"] not in OUTCOMES:
            continue
        features = _FEATURE.findall(document, match.end())
        decision = _DECISION.search(document, document.rfind("- ShouldInline"))
        if not features or not decision:
            raise ValueError(f"the remark on {match['caller']} lacks its features")
        names, values = zip(*features, strict=True)
        yield Remark(
            text_of(match["caller"]),
            text_of(match["callee"]),
            tidy_path(text_of(match["file"] or "")),
            int(match["line"] or 0),
            int(match["column"] or 0),
            OUTCOMES[match["name"]],
            names,
            tuple(map(int, values)),
            decision[1] == "true",
        )


def read_remarks(file: File, notes: Notes) -> Iterator[Columns]:
    rows, pending = 0, b""
    with file.open() as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            pending += chunk
            cut = max((end.end() for end in _END.finditer(pending)), default=0)
            complete, pending = pending[:cut], pending[cut:]
            limits.ROW_BYTES.enforce(len(pending), f"A remark in {file.name}")
            try:
                remarks = list(parse_remarks(complete))
            except ValueError as error:
                raise MlgoscopeError(f"{file.name} is damaged: {first_line(error)}.") from error
            for _, alike in groupby(remarks, key=lambda remark: remark.names):
                batch = _columns(list(alike))
                rows += len(batch["line"])
                yield batch
    if pending.strip():
        notes.warnings.append(
            f"{file.name} ends inside a remark. Read: the {counted(rows, 'complete row')}"
            " before it."
        )
    elif not rows:
        raise NotACorpusError(
            f"{file.name} holds no inline-ml remarks. clang writes them only while an ML advisor "
            "decides; `mlgoscope record` arranges that."
        )


def _columns(remarks: list[Remark]) -> Columns:
    table = np.array([remark.values for remark in remarks], np.int64)
    batch = {tensor_name(name): table[:, [index]] for index, name in enumerate(remarks[0].names)}
    batch[INLINER.decision_name] = np.array([[remark.inline] for remark in remarks], np.int64)
    for name in CALL_SITE:
        batch[name] = np.array(
            [getattr(r, name) for r in remarks], object if name in TEXT else np.int64
        )
    return batch


@lru_cache(4096)  # A few quoted file names fill most remarks, and YAML is slow.
def scalar(text: str) -> str:
    """A YAML string's value."""
    if not text.startswith(("'", '"')):
        return text
    import yaml

    try:
        token = next(token for token in yaml.scan(text) if isinstance(token, yaml.ScalarToken))
        return str(token.value.encode().decode())  # An escape can spell half a character.
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise ValueError(f"the name {text[:40]!r} is badly quoted") from error
