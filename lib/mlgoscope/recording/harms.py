"""What a policy does to a build besides changing its size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mlgoscope.core.errors import listing
from mlgoscope.core.names import demangled
from mlgoscope.recording.frame_limits import FrameCheck
from mlgoscope.recording.objects import Objects
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.recording.undefined_symbols import UndefinedSymbols
from mlgoscope.toolchain.binaries.symbols import Symbols
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import ObjectOf
from mlgoscope.toolchain.process import CompileError, gist


@dataclass(frozen=True)
class Harm:
    """One way in which the policy's build fails where the plain one works."""

    cause: str
    module: str | None = None
    """The one whose decisions did it, where that is known."""


@dataclass(frozen=True)
class HarmCheck:
    """Both builds' outputs, compared to detect breakage."""

    build: Build
    objects: Objects
    targets: Sequence[TargetChange]

    def harms(self) -> list[Harm]:
        found = [
            Harm(f"{name} does not compile: {gist(why)}", name)
            for name, why in self.objects.broken.items()
        ]
        found += [Harm(e.cause, e.module) for e in self._frame_check.over_limits() if e.is_error]
        for each in self.targets:
            if (
                each.before
                and not each.after
                and each.target.required.isdisjoint(self.objects.broken)
            ):
                found.append(Harm(f"{each.name} does not link: {gist(each.problem or '')}"))
        return [*found, *self._undefined_symbols()]

    def unchecked(self) -> list[str]:
        return [each.cause for each in self._frame_check.unchecked() if each.is_error]

    def warnings(self) -> list[str]:
        check = self._frame_check
        frames = [*(each for each in check.over_limits() if not each.is_error), *check.unchecked()]
        return [*(f"{each.cause}." for each in frames), *self._calls_out_of_sections()]

    @property
    def _frame_check(self) -> FrameCheck:
        return FrameCheck(self.build, self.objects, self.targets)

    def _undefined_symbols(self) -> Iterator[Harm]:
        symbols = UndefinedSymbols(self.build, self.objects, self.targets)
        for each in self.targets:
            target, before, after = each.target, each.before, each.after
            if not (before and after):
                continue
            if target.origin == "inferred":
                verb, lost = "link", symbols.of_inferred_link(target)
            elif target.kind == "shared library":
                verb, lost = "load", symbols.of_shared_library(target, before, after)
            else:
                continue
            for symbol, asker in lost:
                cause = f"{target.name} does not {verb}: {demangled(symbol)} is now undefined"
                why = f". {asker} has its body only to inline, and nothing linked defines it"
                yield Harm(cause + why if asker else cause, asker)

    def _calls_out_of_sections(self) -> Iterator[str]:
        """Code that runs from RAM while the flash is being erased must call nothing in flash."""
        tables: dict[str, Symbols] = {}
        for module in self.build.modules:
            with suppress(CompileError):  # It failed, or is bitcode.
                tables[module.name] = self._symbols(self.objects.decided, module.name)
        changed = self.objects.changed
        neighbours: dict[str, set[str]] = defaultdict(set)
        for table in tables.values():
            for function, section in table.placed.items():
                neighbours[section].add(function)
        for name, table in tables.items():
            for function, callees in table.calls_out.items() if name in changed else ():
                section, before = (
                    table.placed[function],
                    self._symbols(self.objects.plain, name).calls_out,
                )
                if gained := callees - neighbours[section] - before.get(function, set()):
                    yield (
                        f"{demangled(function)} lies in {section}, and now calls out of that"
                        f" section, to {listing(sorted(map(demangled, gained)))}."
                    )

    def _symbols(self, objects: ObjectOf, name: str) -> Symbols:
        return self.build.symbols(objects(name))


def headline(policy: str, harms: Sequence[Harm]) -> str:
    return f"{policy} breaks the build: {harms[0].cause}"
