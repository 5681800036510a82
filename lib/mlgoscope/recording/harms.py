"""What a policy does to a build besides changing its size."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.core.errors import listing
from mlgoscope.core.names import demangled
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.targets import LinkedTarget
from mlgoscope.toolchain.bodies import is_written_in_project
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.frames import frame_limit
from mlgoscope.toolchain.linking import ObjectOf
from mlgoscope.toolchain.process import CompileError, gist
from mlgoscope.toolchain.symbols import Symbols

Frames = Mapping[str, int]

# Finding a body takes a compile, and these namespaces are the C++ library's in any case.
_STANDARD = re.compile(r"_ZN?K?(S[tabsiod]|9__gnu_cxx)")


@dataclass(frozen=True)
class Harm:
    """One way in which the policy's build fails where the plain one works."""

    cause: str
    module: str | None = None
    """The one whose decisions did it, where that is known."""


@dataclass(frozen=True)
class Sides:
    """A build under the heuristic and under a policy, as far as harm to it can be told."""

    build: Build
    plain: ObjectOf
    decided: ObjectOf
    targets: Sequence[LinkedTarget]
    broken: Mapping[str, str]
    """The compiler's message for each module that only the policy's build fails on."""
    frames: Mapping[str, tuple[Frames, Frames]]
    callees: Mapping[str, Collection[str]]
    """The functions that the inliner asked about, in each module whose object it changed."""

    def harms(self) -> list[Harm]:
        found = [
            Harm(f"{name} does not compile: {gist(why)}", name) for name, why in self.broken.items()
        ]
        found += self._frames_over_limit(is_error=True)
        for each in self.targets:
            if each.heuristic and not each.policy and each.target.required.isdisjoint(self.broken):
                found.append(Harm(f"{each.target.name} does not link: {gist(each.problem)}"))
        return [*found, *self._undefined_bodies()]

    def warnings(self) -> list[str]:
        over_limit = [f"{harm.cause}." for harm in self._frames_over_limit(is_error=False)]
        return [*over_limit, *self._calls_out_of_sections()]

    def _frames_over_limit(self, is_error: bool) -> Iterator[Harm]:
        for name, (before, after) in self.frames.items():
            limit = frame_limit(self.build.by_name[name].flags)
            if limit is None or limit.is_error != is_error:
                continue
            over = [
                f"{demangled(function)} ({size:,} bytes)"
                for function, size in after.items()
                if size > limit.most >= before.get(function, 0)
            ]
            if over:
                yield Harm(f"{name} exceeds its {limit.flag} in {listing(over)}", name)

    def _undefined_bodies(self) -> Iterator[Harm]:
        """An inferred link lacks the system's libraries, and so cannot judge what is undefined."""
        for each in self.targets:
            if each.target.origin != "inferred" or not each.policy:
                continue
            names = sorted(each.target.modules)
            if self.callees.keys().isdisjoint(names) or self.build.has_bitcode(each.target.recipe):
                continue
            lost = self._undefined(names, self.decided) - self._undefined(names, self.plain)
            for symbol in sorted(lost):
                asker = next((n for n in names if symbol in self.callees.get(n, ())), None)
                if asker and self._is_the_projects(symbol, asker, names):
                    yield Harm(
                        f"{each.target.name} does not link: {demangled(symbol)} is now undefined."
                        f" {asker} has its body only to inline, and no module defines it",
                        asker,
                    )

    def _undefined(self, names: Sequence[str], objects: ObjectOf) -> set[str]:
        tables = [self._symbols(objects, name) for name in names]
        defined = {symbol for table in tables for symbol in table.defined}
        return {symbol for table in tables for symbol in table.needed} - defined

    def _is_the_projects(self, symbol: str, asker: str, linked: Collection[str]) -> bool:
        """Whether the project wrote its body, and none of the build's other modules defines it."""
        build, module = self.build, self.build.by_name[asker]

        def is_own() -> bool:
            with tempfile.TemporaryDirectory() as scratch:
                step = Job.of(build, module, None).from_source(Path(scratch))
                return is_written_in_project(symbol, step)

        if _STANDARD.match(symbol) or not build.memo.get(("own body", symbol), is_own):
            return False
        return not any(symbol in self._defined_in(n) for n in build.by_name if n not in linked)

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

    def _calls_out_of_sections(self) -> Iterator[str]:
        """Code that runs from RAM while the flash is being erased must call nothing in flash."""
        tables: dict[str, Symbols] = {}
        for module in self.build.modules:
            with suppress(CompileError):  # It failed, or is bitcode.
                tables[module.name] = self._symbols(self.decided, module.name)
        neighbours: dict[str, set[str]] = defaultdict(set)
        for table in tables.values():
            for function, section in table.placed.items():
                neighbours[section].add(function)
        for name, table in tables.items():
            for function, callees in table.calls_out.items() if name in self.callees else ():
                section, before = table.placed[function], self._symbols(self.plain, name).calls_out
                if gained := callees - neighbours[section] - before.get(function, set()):
                    yield (
                        f"{demangled(function)} lies in {section}, and now calls out of that"
                        f" section, to {listing(sorted(map(demangled, gained)))}."
                    )

    def _symbols(self, objects: ObjectOf, name: str) -> Symbols:
        return self.build.symbols(objects(name))


def headline(policy: str, harms: Sequence[Harm]) -> str:
    return f"{policy} breaks the build: {harms[0].cause}"
