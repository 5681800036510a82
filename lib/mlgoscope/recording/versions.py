"""One measured compile of a module, and its code as text.

The code is had by giving the same answers to a compile that stops early and keeps line tables.
That text is then built into an object, whose functions must have the measured bytes.
"""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.memo import Memo
from mlgoscope.recording.alignment import with_locations_of
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.replay import Replay, opening_with, replay
from mlgoscope.toolchain.binaries.formats import format_of
from mlgoscope.toolchain.binaries.sizes import function_bytes
from mlgoscope.toolchain.channel import Decider
from mlgoscope.toolchain.listings.assembly import read_assembly
from mlgoscope.toolchain.listings.lines import Form, Listing, Location, Text
from mlgoscope.toolchain.listings.llvm_ir import read_ir
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.remarks.inlinings import INLINER_REMARKS, call_remarks
from mlgoscope.toolchain.steps import Compile

NO_CODE_UNDER_LTO = (
    "Under LTO the link makes the code, from all modules at once, so no compile of one module has"
    " the code that was measured. Record without -flto to read it."
)


@dataclass(frozen=True)
class ModuleCode:
    """A module's functions, as assembly or as IR."""

    text: str
    """As clang wrote it, with all its directives."""
    functions: dict[str, Listing]
    sizes: dict[str, int]
    """The measured bytes of each symbol."""
    unconfirmed: set[str]
    """The symbols whose text did not build to the measured bytes."""
    inlined: dict[Location, str]
    """The callee of each call that was inlined."""


@dataclass(frozen=True)
class Version:
    """A module's object, with the answers that make it."""

    title: str
    job: Job
    output: bytes = field(repr=False)
    answers: Sequence[float] | None = None
    """None for the plain build."""
    decider: Decider | None = None
    """Who gave them, if not the heuristic. LLVM caps a module's growth only under a policy."""
    drafts: Mapping[Text, Replay] = field(default_factory=dict, repr=False)
    """Compiles to text that have been made already."""
    memo: Memo = field(default_factory=Memo, repr=False)

    def code(self, form: Form) -> ModuleCode:
        return self.memo.get((form, self.output), lambda: self._code(form))

    def _code(self, form: Form) -> ModuleCode:
        if self.job.module.is_lto:
            raise MlgoscopeError(NO_CODE_UNDER_LTO)
        written, remarks = self._written(form)
        inlined = {each.location: each.callee for each in call_remarks(remarks) if each.was_inlined}
        code = self._checked(written, form, inlined)
        if form == "ir" or not code.unconfirmed:
            return code
        # Line tables bring frame directives, which AArch64's scheduler does not move code across.
        exact = self._checked(self._written("asm without lines")[0], form, inlined)
        located = {}
        for name, own in exact.functions.items():
            lines = with_locations_of(code.functions.get(name, own).lines, own.lines)
            located[name] = replace(own, lines=lines)
        return replace(exact, functions=located)

    def _checked(self, written: bytes, form: Form, inlined: dict[Location, str]) -> ModuleCode:
        text, measured = os.fsdecode(written), function_bytes(self.output)
        functions = read_assembly(text) if form == "asm" else read_ir(text)
        if measured and not functions and form == "asm":
            raise MlgoscopeError(
                f"{self.job.module.name} is built as {format_of(self.output)}, whose assembly for"
                " this machine cannot be read. Its IR can be shown instead."
            )
        rebuilt = self._rebuilt(written, form)
        return ModuleCode(
            text,
            functions,
            {symbol: len(body) for symbol, body in measured.items()},
            {symbol for symbol, body in measured.items() if rebuilt.get(symbol) != body},
            inlined,
        )

    def _written(self, form: Text) -> tuple[bytes, bytes]:
        """The text, and the inliner's remarks."""
        if self.answers is None:
            with self.job.prepared(form) as (step, _):
                step.plain(step.remark_flags(INLINER_REMARKS))
                return step.output.read_bytes(), step.remarks()
        answers = opening_with(self.answers)
        again = self.drafts.get(form) or replay(self.job, answers, self.decider, form=form)
        if len(again.exchange.decisions) != len(self.answers):
            raise MlgoscopeError(
                f"With line tables, {self.job.module.name} brings other questions than were"
                " recorded, so the code that was measured cannot be shown."
            )
        return again.output, again.remarks

    def _rebuilt(self, written: bytes, form: Form) -> dict[str, bytes]:
        job = self.job
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "code")
            path.write_bytes(written)
            module = replace(job.module.reading(form), source=str(path))
            step = Compile(job.clang, job.advisor, Path(scratch), module)
            try:
                step.plain()
            except CompileError:
                return {}
            return function_bytes(step.output.read_bytes())
