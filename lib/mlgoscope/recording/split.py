"""Where the bytes went: a change in size by kind of content, by section, and on disk."""

from collections.abc import Iterable, Iterator

import pandas as pd

from mlgoscope.core.errors import listing
from mlgoscope.core.report import Block, Reportable
from mlgoscope.corpus.recording_format import Content
from mlgoscope.recording.target_change import (
    NOTHING_MEASURED,
    WHOLE_FILE,
    SectionChange,
    TargetChange,
)

PARTS: dict[Content, str] = {
    "code": "code",
    "unwinding": "unwind and exception tables",
    "data": "data",
    "other": "the rest",
}

_STARTUP_AND_STUBS = (".init", ".fini", ".plt", ".plt.got", ".plt.sec", ".iplt")
_MACH_O_STUBS = ("__stubs", "__stub_helper", "__auth_stubs", "__objc_stubs")


class Split(Reportable):
    """What the change in some targets' size consists of. False if none has both sizes.

    Attributes:
        bytes: The change in "code", "unwinding", "data" and "other". They sum to the whole.
    """

    def __init__(self, targets: Iterable[TargetChange]) -> None:
        self._targets = [each for each in targets if each.before and each.after]
        self.bytes = dict.fromkeys(PARTS, 0)
        for target in self._targets:
            for section in target.sections:
                self.bytes[section.content] += section.change

    def __bool__(self) -> bool:
        return bool(self._targets)

    @property
    def total(self) -> int:
        return sum(self.bytes.values())

    @property
    def has_changed(self) -> bool:
        """Sections can change while their sum does not."""
        return any(section.change for target in self._targets for section in target.sections)

    def to_frame(self) -> pd.DataFrame:
        """A row for each section of each target, in the order of the file."""
        rows = [(t.name, *each, each.change) for t in self._targets for each in t.sections]
        columns = ["target", "section", "content", "baseline_bytes", "policy_bytes", "change"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def sentence(self) -> str:
        parts = (f"{words} {_signed(self.bytes[content])}" for content, words in PARTS.items())
        unsplit = [
            target.name
            for target in self._targets
            if any(each.name == WHOLE_FILE and each.change for each in target.sections)
        ]
        note = f" The rest has all of {listing(unsplit)}, whose sections are unknown."
        return f"The change in bytes: {', '.join(parts)}.{note if unsplit else ''}"

    @property
    def on_disk(self) -> str:
        """A file also holds padding and symbols, so its length need not follow its size."""
        sides = [(t.name, t.before, t.after) for t in self._targets if t.before and t.after]
        before = sum(old.file_bytes for _, old, _ in sides)
        after = sum(new.file_bytes for _, _, new in sides)
        lengths = f"{before:,} bytes, as before"
        if after != before:
            lengths = f"{before:,} to {after:,} bytes ({after - before:+,})"
        no_shorter = [
            name
            for name, old, new in sides
            if new.total < old.total and new.file_bytes >= old.file_bytes
        ]
        if not no_shorter:
            return f"On disk: {lengths}."
        which = "The file" if len(sides) == 1 else listing(no_shorter)
        return f"On disk: {lengths}. {which} did not shrink on disk, although the size did."

    def code_sections(self) -> list[str]:
        """Firmware's sections of code lie in different memories, so each one's change matters."""
        lines = []
        for target in self._targets:
            own = [each for each in target.sections if _holds_own_code(each)]
            changed = [f"{s.name} {s.before:,} to {s.after:,} bytes" for s in own if s.change]
            if len(own) > 1 and changed:
                lines.append(f"Code in {target.name}: {listing(changed)}.")
        return lines

    def lines(self) -> list[str]:
        """What every result says unasked. Nothing, if no section changed."""
        return [self.sentence, *self.code_sections(), self.on_disk] if self.has_changed else []

    def paragraph(self) -> list[str]:
        """Those lines as one block of a report, or as none."""
        return ["\n".join(self.lines())] if self.has_changed else []

    def _report(self) -> Iterator[Block]:
        if self:
            yield from self.paragraph() or ["No section changed in size.", self.on_disk]
        else:
            yield NOTHING_MEASURED


def _holds_own_code(section: SectionChange) -> bool:
    is_usual = section.name in _STARTUP_AND_STUBS or section.name.endswith(_MACH_O_STUBS)
    return section.content == "code" and not is_usual


def _signed(change: int) -> str:
    return f"{change:+,}" if change else "0"
