"""Hold the stack frames of a policy's build against the build's own limits."""

from collections.abc import Iterator
from typing import NamedTuple

from mlgoscope.core.errors import listing
from mlgoscope.core.names import demangled
from mlgoscope.recording.jobs import native_object
from mlgoscope.recording.objects import BothBuilds, Frames
from mlgoscope.toolchain.binaries.sizes import function_names
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.clang import is_built_by_clang
from mlgoscope.toolchain.remarks.frames import FrameLimit, frame_limits


class Excess(NamedTuple):
    """Frames that are over a limit, or that could not be held against it."""

    cause: str
    module: str | None
    is_error: bool
    """Whether the build fails on such a frame, or only warns."""


def over_limits(both: BothBuilds) -> Iterator[Excess]:
    """The frames that the policy took over a limit, in a compile or in a link with LTO."""
    build = both.build
    for name, (plain, decided) in both.objects.changed.items():
        for limit in _limits(build.by_name[name]):
            yield from _excess(name, name, limit, _newly_over(limit, plain.frames, decided.frames))
    for target, before, after in both.measured:
        for limit, modules in _limits_in_link(build, target).items():
            over = _newly_over(limit, before.frames, after.frames)
            if over and modules != _bitcode_in(build, target):
                # A link's remarks name no module, but a function keeps its own module's limit.
                limited = {each for name in modules for each in _functions_of(build, name)}
                over = {function: size for function, size in over.items() if function in limited}
            yield from _excess(target.name, None, limit, over)


def unchecked_limits(both: BothBuilds) -> Iterator[Excess]:
    """Code without a single frame means that the compiler did not report them."""
    silent: dict[FrameLimit, list[str]] = {}
    for name, (_, decided) in both.objects.changed.items():
        module = both.build.by_name[name]
        for limit in () if decided.frames or module.is_lto else _limits(module):
            if function_names(decided.content):
                silent.setdefault(limit, []).append(name)
    for target, _, after in both.measured:
        for limit in () if after.frames else _limits_in_link(both.build, target):
            silent.setdefault(limit, []).append(target.name)
    for limit, names in silent.items():
        cause = f"{limit.flag} is unchecked: the compiler reported no stack frames for"
        yield Excess(f"{cause} {listing(names)}", None, limit.is_error)


def _limits(module: Module) -> list[FrameLimit]:
    is_clang = is_built_by_clang(module)
    limits = frame_limits(module.flags, is_clang)
    if module.is_lto and is_clang:  # The linker only warns, or else fails by itself.
        return [limit._replace(is_error=False) for limit in limits]
    return limits


def _limits_in_link(build: Build, target: Target) -> dict[FrameLimit, set[str]]:
    """For a link with LTO, each limit with the modules that have it."""
    limits: dict[FrameLimit, set[str]] = {}
    for name in sorted(_bitcode_in(build, target)) if build.has_bitcode(target.recipe) else ():
        for limit in _limits(build.by_name[name]):
            limits.setdefault(limit, set()).add(name)
    return limits


def _bitcode_in(build: Build, target: Target) -> set[str]:
    return {name for name in target.modules if build.by_name[name].is_lto}


def _functions_of(build: Build, name: str) -> set[str]:
    def unoptimised() -> set[str]:
        """Without the optimiser, a module defines even the functions that it would inline."""
        content = native_object(build, name, "-disable-llvm-passes")
        return function_names(content) if content else set()

    return build.memo.get(("functions of", name), unoptimised)


def _newly_over(limit: FrameLimit, before: Frames, after: Frames) -> dict[str, int]:
    return {name: size for name, size in after.items() if size > limit.most >= before.get(name, 0)}


def _excess(place: str, module: str | None, limit: FrameLimit, over: Frames) -> Iterator[Excess]:
    if over:
        functions = listing([f"{demangled(name)} ({size:,} bytes)" for name, size in over.items()])
        yield Excess(f"{place} exceeds its {limit.flag} in {functions}", module, limit.is_error)
