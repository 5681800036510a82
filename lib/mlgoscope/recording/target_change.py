"""One target's size before and after, and how people read such changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import pandas as pd

from mlgoscope.core.numbers import percent_text
from mlgoscope.corpus.recording_format import Content, SectionSize, Size
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.process import CompileError

NOTHING_MEASURED = "No target could be measured on both sides, so there is no change to give."
WHOLE_FILE = "(whole file)"
"""The one section of a file whose own are unknown."""

Linked = Size | CompileError


class SectionChange(NamedTuple):
    """One section of a target. It has 0 bytes in a file that lacks it."""

    name: str
    content: Content
    before: int
    after: int

    @property
    def change(self) -> int:
        return self.after - self.before


@dataclass(frozen=True, repr=False)
class TargetChange:
    """A target's file under a baseline, which is usually the plain build, and under a policy."""

    target: Target = field(compare=False)
    before: Size | None
    """None if it could not be measured."""
    after: Size | None
    """None if it could not be measured, or the policy breaks it."""
    problem: str | None = None
    """Why a size is missing."""
    built_bytes: int | None = None
    """The size of the file that the user's own build made, if that is up to date."""

    @classmethod
    def unchanged(cls, target: Target, plain: Linked) -> "TargetChange":
        if isinstance(plain, CompileError):
            return cls(target, None, None, str(plain))
        return cls(target, plain, plain)

    def linked_as(self, after: Linked) -> "TargetChange":
        if isinstance(after, CompileError):
            return replace(self, after=None, problem=str(after))
        return replace(self, after=after, problem=None)

    def against(self, other: "TargetChange") -> "TargetChange":
        """With another policy's file as the baseline."""
        return replace(self, before=other.after)

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def kind(self) -> str:
        return self.target.kind

    @property
    def assumed(self) -> str | None:
        return self.target.assumed or None

    @property
    def baseline_bytes(self) -> int | None:
        return self.before.total if self.before else None

    heuristic_bytes = baseline_bytes
    """Its name in a recording, whose baseline is always the plain build."""

    @property
    def policy_bytes(self) -> int | None:
        return self.after.total if self.after else None

    @property
    def percent(self) -> float | None:
        if self.before and self.after:
            return 100 * growth(self.before.total, self.after.total)
        return None

    @property
    def sections(self) -> list[SectionChange]:
        """Those of either file. Each side's sum to its size."""
        before, after = (
            {(each.name, each.content): each.bytes for each in _sections_of(size)} if size else {}
            for size in (self.before, self.after)
        )
        return [
            SectionChange(*key, before.get(key, 0), after.get(key, 0)) for key in before | after
        ]

    def to_dict(self, baseline: Literal["heuristic", "baseline"]) -> dict[str, object]:
        def sides(before: int | None, after: int | None) -> dict[str, int | None]:
            return {
                f"{baseline}_bytes": before if self.before else None,
                "policy_bytes": after if self.after else None,
            }

        lengths = (size.file_bytes if size else None for size in (self.before, self.after))
        return {
            "name": self.name,
            "kind": self.kind,
            "link": self.target.origin,
            **sides(self.baseline_bytes, self.policy_bytes),
            f"{baseline}_ram": self.before and self.before.ram,
            "policy_ram": self.after and self.after.ram,
            "assumed": self.assumed,
            "problem": self.problem,
            "built_bytes": self.built_bytes,
            "sections": [
                {"name": each.name, "content": each.content, **sides(each.before, each.after)}
                for each in self.sections
            ],
            "file": sides(*lengths),
        }

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}: {self.baseline_bytes} to {self.policy_bytes} bytes>"


def _sections_of(size: Size) -> list[SectionSize]:
    return size.sections or [SectionSize(WHOLE_FILE, "other", size.total)]


def growth(before: float, after: float) -> float:
    return (after - before) / (before or 1)


def size_change(before: int, after: int) -> str:
    change = percent_text(growth(before, after))
    return f"{before:,} bytes in the plain build, {after:,} as decided ({change})"


def size_table(targets: Iterable[TargetChange], baseline: str = "plain") -> pd.DataFrame:
    def row(each: TargetChange) -> tuple[str, ...]:
        before, after, named = each.before, each.after, (each.name, each.kind, each.target.origin)
        if before is None:
            return (*named, "", "", "unmeasured", "")
        if after is None:
            return (*named, f"{before.total:,}", "", "broken", f"{before.ram:,}")
        ram = " to ".join(f"{n:,}" for n in dict.fromkeys([before.ram, after.ram]))
        change = percent_text(growth(before.total, after.total))
        return (*named, f"{before.total:,}", f"{after.total:,}", change, ram)

    columns = ["target", "kind", "link", f"{baseline} bytes", "decided bytes", "change", "RAM"]
    return pd.DataFrame(map(row, targets), columns=columns)
