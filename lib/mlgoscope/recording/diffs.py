"""The difference between two compiles of a module, function by function."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.line_diff import hunks
from mlgoscope.core.names import demangled, short_name
from mlgoscope.core.report import Block, Code, Heading, Reportable
from mlgoscope.recording.alignment import Pair, is_same_code, side_by_side
from mlgoscope.recording.executors import in_threads
from mlgoscope.recording.versions import ModuleCode, Version
from mlgoscope.toolchain.listings.lines import FORMS, Form, Line

UNCONFIRMED = "This text did not build to the measured bytes, so it may differ from them."

_MANGLED = re.compile(r"\b_[ZR][\w$]+")


@dataclass(frozen=True)
class FunctionCode:
    """One function in one compile. It has no lines if the compile did not keep it."""

    module: ModuleCode
    key: str

    @cached_property
    def lines(self) -> list[Line]:
        listing = self.module.functions.get(self.key)
        return listing.lines if listing else []

    @property
    def symbol(self) -> str:
        return self.module.functions[self.key].symbol if self.lines else ""

    @property
    def size(self) -> int:
        return self.module.sizes.get(self.symbol, 0)

    def count(self, spill_mark: str) -> int:
        """How many of its instructions are a "spill", or a "reload"."""
        return sum(line.spill_mark == spill_mark for line in self.lines)

    def callees_of(self, line: Line) -> str:
        """Whose code a line is, if it was inlined: the function's own callee, and the last one."""
        calls = line.locations[:0:-1]
        names = [short_name(demangled(self.module.inlined.get(c, "a callee"))) for c in calls]
        return " > ".join(names if len(names) < 3 else [names[0], "…", names[-1]])


@dataclass(frozen=True)
class FunctionDiff:
    """One function in both compiles."""

    before: FunctionCode
    after: FunctionCode

    @property
    def name(self) -> str:
        return demangled(self.before.key)

    @property
    def change(self) -> int:
        return self.after.size - self.before.size

    @property
    def sizes(self) -> str:
        if not self.after.lines:
            return f"went, {self.change:+,} bytes"
        if not self.before.lines:
            return f"came, {self.change:+,} bytes"
        return f"{self.before.size:,} to {self.after.size:,} bytes, {self.change:+,}"

    @property
    def is_confirmed(self) -> bool:
        return not any(s.symbol in s.module.unconfirmed for s in (self.before, self.after))

    @cached_property
    def pairs(self) -> list[Pair]:
        pairs = side_by_side(self.before.lines, self.after.lines)
        return [(_readable(before), _readable(after)) for before, after in pairs]

    @property
    def new_spills(self) -> list[int]:
        """The places in `pairs` of the spills and reloads that are new, and not merely moved
        within a run of changed lines."""
        found = []
        for _, run in groupby(enumerate(self.pairs), lambda each: is_changed(each[1])):
            marks = {n: [line.spill_mark if line else "" for line in pair] for n, pair in run}
            gone = Counter(old for old, new in marks.values() if old != new)
            for place, (old, new) in marks.items():
                if new and new != old:
                    gone[new] -= 1
                    if gone[new] < 0:
                        found.append(place)
        return found

    def unified(self) -> Iterator[str]:
        """The changed lines, with a few around them."""
        for hunk in hunks(list(map(is_changed, self.pairs))):
            yield "@@"
            for differs, run in groupby(self.pairs[hunk], is_changed):
                yield from self._run(list(run), differs)

    def _run(self, pairs: list[Pair], differs: bool) -> Iterator[str]:
        signed = [("-", self.before), ("+", self.after)] if differs else [(" ", self.before)]
        for (sign, side), lines in zip(signed, zip(*pairs, strict=True), strict=False):
            for line in filter(None, lines):
                callees = side.callees_of(line)
                yield f"{sign}{line.text:48}  ; from {callees}" if callees else f"{sign}{line.text}"


@dataclass(frozen=True, repr=False)
class CodeDiff(Reportable):
    """The functions whose code differs between two compiles. `Recording.diff` makes one.

    It prints as a diff, and is false if no function differs.
    """

    module: str
    form: Form
    titles: tuple[str, str]
    functions: list[FunctionDiff]
    """Those in both compiles come first, by their change in size."""
    is_of_allocation: bool

    def __bool__(self) -> bool:
        return bool(self.functions)

    def _report(self) -> Iterator[Block]:
        before, after = self.titles
        changed = f"{counted(len(self.functions), 'function')} changed"
        yield Heading(f"{self.module}, {FORMS[self.form]}, {before} against {after}: {changed}")
        for function in self.functions:
            header = [f"--- {function.name}, {before}", f"+++ {function.name}, {after}"]
            header[1] += f" ({function.sizes})"
            yield Code("\n".join([*header, *function.unified()]), "diff")
            if not function.is_confirmed:
                yield UNCONFIRMED


def require_form(form: Form, advisor: Advisor) -> None:
    if form not in FORMS:
        raise MlgoscopeError(f"The form is 'asm' or 'ir', not {form!r}.")
    if form == "ir" and advisor.cost_remarks:
        raise MlgoscopeError("Registers are allocated after the IR, so only the assembly differs.")


def code_diff(before: Version, after: Version, form: Form) -> CodeDiff:
    old, new = in_threads(lambda version: version.code(form), (before, after), jobs=2)
    both = [
        FunctionDiff(FunctionCode(old, key), FunctionCode(new, key))
        for key in old.functions | new.functions
    ]
    changed = [each for each in both if not is_same_code(each.before.lines, each.after.lines)]
    changed.sort(key=lambda each: (not (each.before.lines and each.after.lines), -abs(each.change)))
    job, titles = after.job, (before.title, after.title)
    return CodeDiff(job.module.name, form, titles, changed, bool(job.advisor.cost_remarks))


def is_changed(pair: Pair) -> bool:
    before, after = pair
    return before is None or after is None or before.text != after.text


def _readable(line: Line | None) -> Line | None:
    return line and line._replace(text=_MANGLED.sub(lambda name: demangled(name[0]), line.text))
