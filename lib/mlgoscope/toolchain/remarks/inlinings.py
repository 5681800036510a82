"""What the inliner's remarks say of each call, whether or not a policy was asked about it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlgoscope.corpus.readers.remarks import scalar
from mlgoscope.toolchain.listings.lines import Location

INLINER_REMARKS = "inline|inline-ml"

_REMARK = re.compile(
    r"Pass: +inline(?:-ml)?\nName: +(?P<name>\w+)\n"
    r"DebugLoc: +\{ File: (?P<file>.*?),\s+Line: (?P<line>\d+),\s+Column: (?P<column>\d+) \}"
)
_CALLEE = re.compile(r"- Callee: +(.*)")
_REASON = re.compile(r"- Reason: +(.*)")
_INLINED = ("AlwaysInline", "Inlined", "InliningSuccess", "InliningSuccessWithCalleeDeleted")
_REASONS = {
    "always inline attribute": "always_inline",
    "noinline function attribute": "noinline",
    "noinline call site attribute": "noinline",
    "recursive": "recursion",
    "recursive call": "recursion",
}


class CallRemark(NamedTuple):
    """One remark on one call."""

    name: str
    location: Location
    callee: str
    reason: str

    @property
    def was_inlined(self) -> bool:
        return self.name in _INLINED

    @property
    def why_unasked(self) -> str | None:
        """What settles this call before any policy is asked, if anything does."""
        if self.name == "ForceStop":
            return "the size cap"
        if self.name in ("AlwaysInline", "NeverInline"):
            return _REASONS.get(self.reason, self.reason or "always_inline")
        return None


def call_remarks(remarks: bytes) -> Iterator[CallRemark]:
    for document in remarks.decode(errors="replace").split("\n--- !"):
        if found := _REMARK.search(document):
            callee, reason = _CALLEE.search(document), _REASON.search(document)
            yield CallRemark(
                found["name"],
                Location(scalar(found["file"]), int(found["line"]), int(found["column"])),
                scalar(callee[1]) if callee else "",
                scalar(reason[1]) if reason else "",
            )
