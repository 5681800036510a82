"""The functions that a policy leaves undefined where no linker objects."""

import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mlgoscope.core import limits
from mlgoscope.core.tools import run_tool
from mlgoscope.corpus.recording_format import Size
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.objects import Objects
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.recording.targets import link_all
from mlgoscope.toolchain.bodies import is_written_in_project
from mlgoscope.toolchain.build.targets import Recipe, Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import ObjectOf, plainly
from mlgoscope.toolchain.steps import Link

# Finding a body takes a compile, and these namespaces are the C++ library's in any case.
_STANDARD = re.compile(r"_ZN?K?(S[tabsiod]|9__gnu_cxx)")
_TRACED_DEFINITION = re.compile(r"definition of (\S+)$", re.MULTILINE)

Lost = tuple[str, str | None]
"""A symbol, and the module that had its body, where that is known."""


@dataclass(frozen=True)
class UndefinedSymbols:
    """Both builds' symbols, compared to find the project's own that nothing defines any more."""

    build: Build
    objects: Objects
    targets: Sequence[TargetChange]

    @cached_property
    def callees(self) -> dict[str, Collection[str]]:
        """The functions that the inliner asked about, in each module whose object it changed."""
        return {n: after.callees for n, (_, after) in self.objects.changed.items() if after.callees}

    def of_inferred_link(self, target: Target) -> Iterator[Lost]:
        """It lacks the system's libraries, and so cannot judge what is undefined."""
        names = sorted(target.modules)
        if self.callees.keys().isdisjoint(names) or self.build.has_bitcode(target.recipe):
            return
        lost = self._undefined(names, self.objects.decided) - self._undefined(
            names, self.objects.plain
        )
        others = [name for name in self.build.by_name if name not in target.modules]
        for symbol in sorted(lost):
            asker = self._asker(symbol, target)
            if asker and self._is_own(symbol, asker) and not self._is_defined_in(others, symbol):
                yield symbol, asker

    def of_shared_library(self, target: Target, before: Size, after: Size) -> Iterator[Lost]:
        """Its link allows undefined symbols, which then stop it from loading."""
        gone = self._no_longer_defined(target).intersection(after.undefined)
        suspects: dict[str, str | None] = {}
        for symbol in sorted({*after.undefined} - {*before.undefined} | gone):
            asker = self._asker(symbol, target)
            if symbol in gone or (asker and self._is_own(symbol, asker)):
                suspects[symbol] = asker
        provided = self._provided(target, suspects) if suspects else set()
        # The user's own link gets only the modules that --only leaves.
        left_out = self.build.by_name.keys() - self.build.chosen if self.build.link else ()
        for symbol, asker in suspects.items():
            if symbol not in provided and not self._is_defined_in(left_out, symbol):
                yield symbol, asker

    def _no_longer_defined(self, target: Target) -> set[str]:
        """What the target, or a library of the build's that it links, defines only plainly."""
        gone: set[str] = set()
        for each in self.targets:
            if each.before and each.after and each.target.required <= target.required:
                gone |= {*each.before.exported} - {*each.after.exported}
        for name in target.required.intersection(self.callees):
            if not self.build.by_name[name].is_lto:
                before, after = (
                    self.build.symbols(s(name)) for s in (self.objects.plain, self.objects.decided)
                )
                gone |= before.defined - after.defined
        return gone

    def _provided(self, target: Target, symbols: Collection[str]) -> set[str]:
        """Those that a library which it links defines. Only the linker knows which it reads."""
        found: set[str] = set()
        # Under LTO this link is not the policy's, so what the policy's link exports is preferred.
        decided = {each.target.recipe.output: each.after for each in self.targets}

        def traced(recipe: Recipe, link: Link) -> Size:
            if recipe is not target.recipe:
                size = plainly(recipe, link)
                found.update((decided.get(recipe.output) or size).exported)
                return size
            flags = ["--no-demangle", *(f"--trace-symbol={symbol}" for symbol in symbols)]
            words = [*link.command(), *(f"-Wl,{f}" if link.is_driver else f for f in flags)]
            said = run_tool(words, limits.COMPILE_SECONDS, "", link.directory)
            size = plainly(recipe, link)
            defined = _TRACED_DEFINITION.findall(f"{said.stdout}\n{said.stderr}")
            found.update({*defined} - {*size.exported})
            return size

        link_all(self.build, [target], self.objects.decided, 1, traced, label=None)
        return found

    def _undefined(self, names: Sequence[str], objects: ObjectOf) -> set[str]:
        tables = [self.build.symbols(objects(name)) for name in names]
        defined = {symbol for table in tables for symbol in table.defined}
        return {symbol for table in tables for symbol in table.needed} - defined

    def _asker(self, symbol: str, target: Target) -> str | None:
        names = [*sorted(target.modules), *sorted(target.required - target.modules)]
        return next((name for name in names if symbol in self.callees.get(name, ())), None)

    def _is_own(self, symbol: str, asker: str) -> bool:
        """Whether the project wrote its body."""
        build, module = self.build, self.build.by_name[asker]

        def is_own() -> bool:
            with tempfile.TemporaryDirectory() as scratch:
                step = Job.of(build, module, None).from_source(Path(scratch))
                return is_written_in_project(symbol, step)

        return not _STANDARD.match(symbol) and build.memo.get(("own body", symbol), is_own)

    def _is_defined_in(self, names: Collection[str], symbol: str) -> bool:
        return any(symbol in self._defined_in(name) for name in names)

    def _defined_in(self, name: str) -> frozenset[str]:
        """The module may be one that --only left out, and so not compiled yet."""

        def defined() -> frozenset[str]:
            module = self.build.without_lto().by_name[name]
            outcome = Job.of(self.build, module, None).plain()
            return (
                frozenset()
                if outcome.failure
                else self.build.symbols(outcome.heuristic_output).defined
            )

        return self.build.memo.get(("defined in", name), defined)
