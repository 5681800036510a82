"""The functions that a policy leaves undefined where no linker objects."""

import re
import tempfile
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from mlgoscope.core import limits
from mlgoscope.core.names import demangled
from mlgoscope.core.tools import run_tool
from mlgoscope.corpus.recording_format import Size
from mlgoscope.recording.jobs import Job, native_object
from mlgoscope.recording.objects import BothBuilds, Objects
from mlgoscope.recording.targets import link_all
from mlgoscope.toolchain.bodies import is_written_in_project
from mlgoscope.toolchain.build.dialects import ELF, filled
from mlgoscope.toolchain.build.targets import Recipe, Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import ObjectOf, plainly
from mlgoscope.toolchain.steps import Link

# Finding a body takes a compile, and these namespaces are the C++ library's in any case.
_STANDARD = re.compile(r"_ZN?K?(S[tabsiod]|9__gnu_cxx)")
_TRACED_DEFINITION = re.compile(r"definition of (\S+)$", re.MULTILINE)
_UNDEFINED = re.compile(r"undefined symbol: (.+)")

Lost = tuple[str, str | None]
"""A symbol, and the module that had its body, where that is known."""


def lost_by_inferred_link(both: BothBuilds, target: Target) -> Iterator[Lost]:
    """Such a link lacks the system's libraries, so it cannot report undefined symbols itself."""
    build, objects = both.build, both.objects
    if not any(_callees(objects, n) for n in target.modules) or build.has_bitcode(target.recipe):
        return

    def undefined(object_of: ObjectOf) -> set[str]:
        tables = [build.symbols(object_of(name)) for name in sorted(target.modules)]
        defined = {symbol for table in tables for symbol in table.defined}
        return {symbol for table in tables for symbol in table.needed} - defined

    others = [name for name in build.by_name if name not in target.modules]
    for symbol in sorted(undefined(objects.decided) - undefined(objects.plain)):
        asker = _asker(objects, symbol, target)
        if asker and _is_own(build, symbol, asker) and not _is_defined_in(build, others, symbol):
            yield symbol, asker


def may_leave_undefined(build: Build, target: Target) -> bool:
    """Outside ELF a program's link often may too, as with wasm-ld's --allow-undefined."""
    return target.kind == "shared library" or build.dialect_of(target.recipe) is not ELF


def lost_by_shared_library(
    both: BothBuilds, target: Target, before: Size, after: Size
) -> Iterator[Lost]:
    """Its link allows undefined symbols, which then stop it from loading."""
    build, gone = both.build, _no_longer_defined(both, target).intersection(after.undefined)
    suspects: dict[str, str | None] = {}
    for symbol in sorted({*after.undefined} - {*before.undefined} | gone):
        asker = _asker(both.objects, symbol, target)
        if symbol in gone or (asker and _is_own(build, symbol, asker)):
            suspects[symbol] = asker
    provided = _provided(both, target, suspects) if suspects else set()
    # The user's own link gets only the modules that --only leaves.
    left_out = build.by_name.keys() - build.chosen if build.link else ()
    for symbol, asker in suspects.items():
        if symbol not in provided and not _is_defined_in(build, left_out, symbol):
            yield symbol, asker


def _no_longer_defined(both: BothBuilds, target: Target) -> set[str]:
    """The symbols that the policy removed from the target, or from a library that it links."""
    build, objects, gone = both.build, both.objects, set[str]()
    for other, before, after in both.measured:
        if other.required <= target.required:
            gone |= {*before.exported} - {*after.exported}
    for name in target.required:
        if _callees(objects, name) and not build.by_name[name].is_lto:
            old, new = build.symbols(objects.plain(name)), build.symbols(objects.decided(name))
            gone |= old.defined - new.defined
    return gone


def _provided(both: BothBuilds, target: Target, symbols: Collection[str]) -> set[str]:
    """The symbols that the target's libraries define. Only the linker knows which it reads."""
    found: set[str] = set()
    # Under LTO this link is not the policy's, so what the policy's link exports is preferred.
    decided = {each.target.recipe.output: each.after for each in both.targets}

    def traced(recipe: Recipe, link: Link) -> Size:
        if recipe is not target.recipe:
            size = plainly(recipe, link)
            found.update((decided.get(recipe.output) or size).exported)
            return size
        defined = _defined_for(link, symbols)
        size = plainly(recipe, link)
        found.update(defined - {*size.exported})
        return size

    link_all(both.build, [target], both.objects.decided, 1, traced, label=None)
    return found


def _defined_for(link: Link, symbols: Collection[str]) -> set[str]:
    """Those that the linker finds a definition of."""

    def said_with(*flags: str) -> str:
        words = [*link.command(), *link.for_linker(flags)]
        said = run_tool(words, limits.COMPILE_SECONDS, "", link.directory)
        return f"{said.stdout}\n{said.stderr}"

    if tracing := filled(link.dialect.trace_symbol, *symbols):
        return set(_TRACED_DEFINITION.findall(said_with("--no-demangle", *tracing)))
    missing = set(_UNDEFINED.findall(said_with(*link.dialect.report_undefined)))
    return {each for each in symbols if missing.isdisjoint([each, f"_{each}", demangled(each)])}


def _callees(objects: Objects, name: str) -> Collection[str]:
    """The functions that the inliner asked about in a module, if it changed that one's object."""
    return objects.changed[name][1].callees if name in objects.changed else ()


def _asker(objects: Objects, symbol: str, target: Target) -> str | None:
    names = [*sorted(target.modules), *sorted(target.required - target.modules)]
    return next((name for name in names if symbol in _callees(objects, name)), None)


def _is_own(build: Build, symbol: str, asker: str) -> bool:
    """Whether the project wrote the symbol's body."""

    def is_own() -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            step = Job.of(build, build.by_name[asker], None).from_source(Path(scratch))
            return is_written_in_project(symbol, step)

    return not _STANDARD.match(symbol) and build.memo.get(("own body", symbol), is_own)


def _is_defined_in(build: Build, names: Collection[str], symbol: str) -> bool:
    """The modules may be ones that --only left out, and so not compiled yet."""

    def defined(name: str) -> Collection[str]:
        content = native_object(build, name)
        return build.symbols(content).defined if content else ()

    return any(symbol in build.memo.get(("defined in", n), partial(defined, n)) for n in names)
