"""What a policy does to code that was placed in a section of its own.

Code that runs from RAM while the flash is being erased must call nothing in flash, and must not
be copied there by inlining. Only the linker knows where a function lies, so a target with several
sections of code is linked again on both sides, with its symbols and relocations kept.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.core.names import demangled
from mlgoscope.corpus.recording_format import CallSites, Size
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.jobs import Job, native_object
from mlgoscope.toolchain.binaries.elf import Elf
from mlgoscope.toolchain.binaries.formats import format_of
from mlgoscope.toolchain.binaries.placement import (
    KEEPING_CALLS,
    OUTLINED,
    PROBE,
    Function,
    Placement,
    may_hold_placed_code,
    placement_of,
    probe_for,
)
from mlgoscope.toolchain.binaries.sizes import function_names, is_bitcode
from mlgoscope.toolchain.build.link_commands import Word
from mlgoscope.toolchain.build.targets import Recipe, Target
from mlgoscope.toolchain.linking import Linking, ObjectOf
from mlgoscope.toolchain.process import CompileError, gist
from mlgoscope.toolchain.remarks.spills import source_symbol
from mlgoscope.toolchain.steps import UNMEASURED, Link

_CALLS_BY_ADDRESS = {"-mlong-calls", "-mcmodel=large"}

Sites = list[CallSites | None]
SitesOf = Callable[[str], CallSites | None]


def placement_warnings(compiled: CompiledBuild, sites_of: SitesOf | None = None) -> list[str]:
    """`sites_of` gives each module's decisions, where its object is no longer the logged one."""
    sites_of = sites_of or (lambda module: compiled.records[module].call_sites)
    found: dict[str, list[str]] = defaultdict(list)
    measured = compiled.measurement.measured
    for target, before, after in measured:
        if _is_worth_linking(compiled, target, before, after):
            try:
                warnings = _Comparison(compiled, target, sites_of).warnings()
            except MlgoscopeError as error:
                cause = f"Where functions were placed is unchecked: {gist(str(error))}"
                warnings = [cause] if before.sections else []
            for warning in warnings:
                found[warning].append(target.name)
    if len(measured) == 1:
        return list(found)
    return [f"In {listing(names)}: {warning}" for warning, names in found.items()]


def _is_worth_linking(compiled: CompiledBuild, target: Target, before: Size, after: Size) -> bool:
    build, objects = compiled.build, compiled.measurement.objects
    code = {s.name for s in (*before.sections, *after.sections) if s.content == "code"}
    is_raw = not before.text  # Such as a .bin file, whose link has the sections.
    if not (compiled.policy and (is_raw or may_hold_placed_code(code))):
        return False
    for name in sorted(target.modules & compiled.records.keys()):
        if is_bitcode(objects.plain(name)):  # The policy may have decided only in the link.
            return format_of(native_object(build, name)) == Elf.format
        if name in objects.changed:
            return format_of(objects.plain(name)) == Elf.format
    return False


class _Inlinings:
    """What one build inlined where, in one module or in a whole link with LTO."""

    def __init__(self, all_sites: Iterable[CallSites | None]) -> None:
        self.direct: dict[str, set[str]] = {}
        for sites in filter(None, all_sites):
            for caller, callee, outcome in zip(
                sites.caller, sites.callee, sites.outcome, strict=True
            ):
                if outcome.startswith("inlined"):
                    self.direct.setdefault(source_symbol(caller), set()).add(source_symbol(callee))

    def within(self, name: str) -> set[str]:
        """The function, and all whose code it holds, through any chain of inlinings."""
        pending, found = [name], {name}
        for each in pending:
            pending += self.direct.get(each, set()) - found
            found |= self.direct.get(each, set())
        return found


@dataclass(frozen=True)
class _Scope:
    """Code in which a name means one function: a module, or a whole link with LTO."""

    decided: _Inlinings
    heuristic: Callable[[], _Inlinings]
    """It takes a compile, so it is asked for last."""
    owns: Callable[[Function], bool]

    def function(self, name: str, placement: Placement) -> Function | None:
        found = list(filter(self.owns, placement.named.get(name, ())))
        return found[0] if len(found) == 1 else None

    def is_new(self, inlined: str, holder: str) -> bool:
        """Not if the heuristic puts it in the holder too, or in each caller that brought it."""
        direct, heuristic = self.decided.direct, self.heuristic()
        callers = [name for name in self.decided.within(holder) if inlined in direct.get(name, ())]
        lacking = {name for name in (holder, *callers) if inlined not in heuristic.within(name)}
        return holder in lacking and not lacking.isdisjoint(callers)


class _Comparison:
    """One target's file on both sides."""

    def __init__(self, compiled: CompiledBuild, target: Target, sites_of: SitesOf) -> None:
        self._sites_of = sites_of
        self._compiled, self._target, self._build = compiled, target, compiled.build.repeated
        self._objects, job = compiled.measurement.objects, compiled.all_jobs[0]
        self._names_in = cache(function_names)
        self._is_lto = self._build.has_bitcode(target.recipe)
        plain, self._plain_sites = self._linked(self._objects.plain, replace(job, policy=None))
        decided, self._decided_sites = self._linked(self._objects.decided, job, probe_for(plain))
        self._after = self._placement(decided)
        self._before = replace(self._placement(plain), ordinary=self._after.ordinary)

    def warnings(self) -> list[str]:
        found = []
        for (caller, section), callees in _grouped(self._gained_calls()):
            where = f"in {section}" if section else "which the file does not hold"
            found.append(
                f"{demangled(caller.name)} lies in {caller.section}, and now calls out of that"
                f" section, to {callees}, {where}."
            )
        for (placed, section), holders in _grouped(self._gained_copies()):
            found.append(
                f"{demangled(placed.name)} was placed in {placed.section}, and is now inlined into"
                f" {holders}, so that its code also runs from {section}."
            )
        return list(dict.fromkeys(found))  # A constructor has two symbols.

    def _gained_calls(self) -> Iterator[tuple[Function, Function]]:
        earlier_callers = defaultdict(list)
        for caller, callee in self._before.calls:
            earlier_callers[caller.section, callee].append(caller)
        for caller, callee in self._after.calls - self._before.calls:
            if self._after.is_placed(caller) and not self._are_together(caller, callee):
                neighbours = earlier_callers[caller.section, callee]
                if not any(self._has_code_of(caller, each) for each in neighbours):
                    yield caller, callee

    def _has_code_of(self, function: Function, neighbour: Function) -> bool:
        """Whether one was inlined or outlined on one side, so that a call has only moved."""
        return OUTLINED in (function.name, neighbour.name) or any(
            neighbour.name in scope.decided.within(function.name)
            or function.name in scope.heuristic().within(neighbour.name)
            for scope in self._scopes
            if scope.owns(function)
        )

    def _gained_copies(self) -> Iterator[tuple[Function, Function]]:
        """Each placed function that the plain build calls from outside, and a new holder of it."""
        called = {f for _, f in self._before.calls if f.section and self._before.is_placed(f)}
        for scope in self._scopes:
            inlined = {name for names in scope.decided.direct.values() for name in names}
            placed = called.intersection(scope.function(name, self._before) for name in inlined)
            holders = (scope.function(name, self._after) for name in scope.decided.direct)
            for holder in filter(None, holders) if placed else ():
                within = scope.decided.within(holder.name)
                for each in placed:
                    is_copied = each.name in within and not self._are_together(each, holder)
                    if is_copied and scope.is_new(each.name, holder.name):
                        yield each, holder

    def _are_together(self, one: Function, other: Function) -> bool:
        """An inferred link has no script, which would gather .iram1.0 and .iram1.1."""
        if not self._target.assumed:
            return one.section == other.section
        return len({each.section.lstrip(".").partition(".")[0] for each in (one, other)}) == 1

    @cached_property
    def _scopes(self) -> list[_Scope]:
        names = sorted(self._target.modules & self._compiled.records.keys())

        def scope(own: list[str], owns: Callable[[Function], bool]) -> _Scope:
            decided = [*map(self._sites_of, own), *self._decided_sites]
            heuristic = cache(lambda: _Inlinings([*map(self._plain, own), *self._plain_sites]))
            return _Scope(_Inlinings(decided), heuristic, owns)

        if self._is_lto:
            return [scope(names, lambda _: True)]
        return [
            scope([name], partial(self._owns, name))
            for name in names
            if name in self._objects.changed
        ]

    def _owns(self, module: str, function: Function) -> bool:
        sides = [each.content for each in self._objects.changed[module]]
        if not function.file:
            return any(function.name in self._build.symbols(each).defined for each in sides)
        is_its_file = function.file == self._build.by_name[module].path.name
        return is_its_file and any(function.name in self._names_in(each) for each in sides)

    def _plain(self, module: str) -> CallSites | None:
        """The heuristic's decisions, of which a plain compile keeps no log."""
        outcome = Job.of(self._build, self._build.by_name[module], None).run(remember=True)
        if outcome.failure:
            raise CompileError(outcome.failure.error)
        return outcome.record.call_sites

    def _placement(self, linked: Elf) -> Placement:
        flags = (self._build.by_name[name].flags for name in self._target.modules)
        by_address = any(map(_CALLS_BY_ADDRESS.intersection, flags))
        return placement_of(linked, by_address, by_file=not self._is_lto)

    def _linked(self, objects: ObjectOf, job: Job, probe: bytes = b"") -> tuple[Elf, Sites]:
        """The file, and under LTO the call sites of its link."""
        found: list[tuple[bytes, Sites]] = []

        def run(recipe: Recipe, link: Link) -> Size:
            if recipe is not self._target.recipe:
                return job.link(recipe, link)
            flags = list(KEEPING_CALLS)
            if probe:
                (link.scratch / "probe.o").write_bytes(probe)
                flags += [f"--undefined={PROBE}", str(link.scratch / "probe.o")]
            added = [word for flag in flags for word in Word(flag, link.is_driver).spelled]
            link = replace(link, words=[*link.words, *added])
            sites: Sites = []
            if link.is_lto:
                sites.append(job.ask(link)[1])
            else:
                link.plain()
            found.append((link.output.read_bytes(), sites))
            return UNMEASURED

        with Linking(self._build, [self._target], objects, run) as linking:
            linking.size_of(self._target)
        content, sites = found[0]
        if format_of(content) != Elf.format:
            raise CompileError("Its link writes no ELF file.")
        return Elf(content), sites


def _grouped(pairs: Iterable[tuple[Function, Function]]) -> list[tuple[tuple[Function, str], str]]:
    """For each first function, the names of its partners in each section."""
    names = defaultdict(set)
    for function, partner in pairs:
        names[function, partner.section].add(demangled(partner.name))
    return [(key, listing(sorted(names[key]))) for key in sorted(names)]
