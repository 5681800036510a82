"""Hold the stack frames of a policy's build against the build's own limits."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mlgoscope.core.errors import listing
from mlgoscope.core.names import demangled
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.objects import Frames, Objects
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.toolchain.binaries.sizes import function_names
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.clang import is_built_by_clang
from mlgoscope.toolchain.remarks.frames import FrameLimit, frame_limits

_NO_PASSES = "-disable-llvm-passes"


class Excess(NamedTuple):
    """Frames that are over a limit, or that could not be held against it."""

    cause: str
    module: str | None
    is_error: bool
    """Whether the build fails on such a frame, or only warns."""


@dataclass(frozen=True)
class FrameCheck:
    """Both builds' frames, from the compiles and from the links that generate code under LTO."""

    build: Build
    objects: Objects
    targets: Sequence[TargetChange]

    def over_limits(self) -> Iterator[Excess]:
        for name, (plain, decided) in self.objects.changed.items():
            for limit in self._limits(name):
                over = _newly_over(limit, plain.frames, decided.frames)
                yield from _excess(name, name, limit, over)
        for target, before, after, limits in self._links():
            for limit, modules in limits.items():
                over = _newly_over(limit, before, after)
                if modules != self._bitcode_in(target):
                    over = {f: size for f, size in over.items() if self._is_from(modules, f)}
                yield from _excess(target.name, None, limit, over)

    def unchecked(self) -> Iterator[Excess]:
        """Code without a single frame means that the compiler did not report them."""
        silent: dict[FrameLimit, list[str]] = {}
        for name, (_, decided) in self.objects.changed.items():
            if not (decided.frames or self.build.by_name[name].is_lto):
                for limit in self._limits(name):
                    if function_names(decided.content):
                        silent.setdefault(limit, []).append(name)
        for target, _, after, limits in self._links():
            for limit in () if after else limits:
                silent.setdefault(limit, []).append(target.name)
        for limit, names in silent.items():
            cause = f"{limit.flag} is unchecked: the compiler reported no stack frames for"
            yield Excess(f"{cause} {listing(names)}", None, limit.is_error)

    def _limits(self, name: str) -> list[FrameLimit]:
        module = self.build.by_name[name]
        is_clang = is_built_by_clang(module)
        limits = frame_limits(module.flags, is_clang)
        if module.is_lto and is_clang:  # The linker only warns, or else fails by itself.
            return [limit._replace(is_error=False) for limit in limits]
        return limits

    def _links(self) -> Iterator[tuple[TargetChange, Frames, Frames, dict[FrameLimit, set[str]]]]:
        """Each link with LTO, its frames on both sides, and the modules that have each limit."""
        for each in self.targets:
            if each.before and each.after and self.build.has_bitcode(each.target.recipe):
                limits: dict[FrameLimit, set[str]] = {}
                for name in sorted(self._bitcode_in(each)):
                    for limit in self._limits(name):
                        limits.setdefault(limit, set()).add(name)
                yield each, each.before.frames, each.after.frames, limits

    def _bitcode_in(self, target: TargetChange) -> set[str]:
        return {name for name in target.target.modules if self.build.by_name[name].is_lto}

    def _is_from(self, modules: Collection[str], function: str) -> bool:
        """A link's remarks name no module, but a function keeps the limit of its own."""
        return any(function in self._functions_of(name) for name in sorted(modules))

    def _functions_of(self, name: str) -> set[str]:
        def unoptimised() -> set[str]:
            """Unless it is optimised, a module defines even the functions that it would inline."""
            module = self.build.without_lto().by_name[name]
            module = replace(module, flags=(*module.flags, *module.front_end(_NO_PASSES)))
            outcome = Job.of(self.build, module, None).plain()
            return set() if outcome.failure else function_names(outcome.heuristic_output)

        return self.build.memo.get(("functions of", name), unoptimised)


def _newly_over(limit: FrameLimit, before: Frames, after: Frames) -> dict[str, int]:
    return {name: size for name, size in after.items() if size > limit.most >= before.get(name, 0)}


def _excess(place: str, module: str | None, limit: FrameLimit, over: Frames) -> Iterator[Excess]:
    if over:
        functions = listing([f"{demangled(name)} ({size:,} bytes)" for name, size in over.items()])
        yield Excess(f"{place} exceeds its {limit.flag} in {functions}", module, limit.is_error)
