"""Infer the targets of modules whose build names no link, from what their objects define."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from mlgoscope.core.errors import counted
from mlgoscope.toolchain.binaries.symbols import Symbols
from mlgoscope.toolchain.build.link_commands import FileKind
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.linkers import Lld, inferred_recipe

_MAINS = ("main", "__main_argc_argv", "__main_void", "wmain", "WinMain", "wWinMain")
"""WebAssembly's compilers rename it, and Windows has several."""


@dataclass(frozen=True)
class _Guess:
    """Modules that seem to belong in one file."""

    name: str
    kind: FileKind
    whole: Sequence[Module]
    assumed: str
    if_needed: Sequence[Module] = ()


def inferred_targets(
    modules: Sequence[Module], symbols: Mapping[str, Symbols], lld_for: Callable[[Module], Lld]
) -> list[Target]:
    """Every module is in at least one."""
    by_machine: dict[tuple[str, Lld], list[Module]] = defaultdict(list)
    for module in modules:
        by_machine[symbols[module.name].machine, lld_for(module)].append(module)
    targets = []
    seen: Counter[str] = Counter()
    for (machine, lld), own in by_machine.items():
        for guess in _Guesser(own, symbols).guesses(lld.dialect.library_suffix):
            name, assumed = guess.name, guess.assumed
            if len(by_machine) > 1:
                assumed += f" Its machine is {machine}."
                name = name if guess.kind == "program" else f"{machine}/{name}"
            seen[name] += 1
            name += f"~{seen[name]}" if seen[name] > 1 else ""
            recipe = inferred_recipe(lld, name, guess.kind, guess.whole, guess.if_needed)
            targets.append(Target(name, guess.kind, "inferred", recipe, assumed=assumed))
    return targets


class _Guesser:
    """Sorts the modules of one machine into programs, shared libraries and images."""

    def __init__(self, modules: Sequence[Module], symbols: Mapping[str, Symbols]) -> None:
        self._modules, self._symbols = modules, symbols
        self._definers: dict[str, list[Module]] = defaultdict(list)
        claims: dict[object, set[str]] = defaultdict(set)
        for module in modules:
            for symbol in symbols[module.name].defined:
                self._definers[symbol].append(module)
            for claim in (*symbols[module.name].strong, module.path):
                claims[claim].add(module.name)
        self._rivals: dict[str, set[str]] = defaultdict(set)
        """The modules that cannot share an image with each."""
        for names in {frozenset(names) for names in claims.values() if len(names) > 1}:
            for name in names:
                self._rivals[name] |= names - {name}

    def guesses(self, library_suffix: str) -> Iterator[_Guess]:
        mains, rest = list[Module](), list[Module]()
        for module in self._modules:
            (rest if self._symbols[module.name].defined.isdisjoint(_MAINS) else mains).append(
                module
            )
        # Where a program is PIC too, the flag says nothing about libraries.
        if not any(main.is_pic for main in mains):
            for group in self._apart([module for module in rest if module.is_pic]):
                assumed = f"A shared library of {_count(group)} with -fPIC and no main."
                yield _Guess(f"library{library_suffix}", "shared library", group, assumed)
            rest = [module for module in rest if not module.is_pic]
        if len(mains) == 1:
            group, *_ = self._apart([*mains, *rest])
            whole = [module for module in self._modules if module in group]
            yield _Guess(
                _stem(mains[0]), "program", whole, f"One image of {_count(whole)}, all kept."
            )
            rest = [module for module in rest if module not in group]
        elif mains:
            used: set[str] = set()
            for main in mains:
                needed, offered = self._needs(main, rest)
                used |= needed
                assumed = f"A program: {main.name} has a main, and needs {len(needed):,} more."
                yield _Guess(_stem(main), "program", [main], assumed, offered)
            rest = [module for module in rest if module.name not in used]
        for group in self._apart(rest):
            unused = " that no program needs" if mains else ""
            yield _Guess(
                "image", "image", group, f"One image of {_count(group)}{unused}, all kept."
            )

    def _apart(self, modules: Sequence[Module]) -> list[list[Module]]:
        """Groups without rivals in them. A module joins the one that is built most like it."""
        groups: list[dict[str, Module]] = []
        for module in modules:
            rivals = self._rivals[module.name]
            free = [group for group in groups if rivals.isdisjoint(group)]
            if not free:
                groups.append({})
                free = groups[-1:]
            best = max(
                free, key=lambda group: _likeness(module, next(iter(group.values()), module))
            )
            best[module.name] = module
        return [list(group.values()) for group in groups]

    def _needs(self, main: Module, others: Sequence[Module]) -> tuple[set[str], list[Module]]:
        """The modules that a program needs, and all that its link may draw on under a policy."""
        allowed = {module.name for module in others} - self._rivals[main.name]
        needed: set[str] = set()
        defined, pending = set(self._symbols[main.name].defined), [main]
        while pending:
            for symbol in sorted(self._symbols[pending.pop().name].needed):
                definers = [module for module in self._definers[symbol] if module.name in allowed]
                if definers and symbol not in defined:
                    pending.append(max(definers, key=lambda module: _likeness(main, module)))
                    needed.add(pending[-1].name)
                    defined |= self._symbols[pending[-1].name].defined
                    allowed -= self._rivals[pending[-1].name]
        contested = [m for m in others if m.name in allowed and self._rivals[m.name]]
        for module in sorted(contested, key=lambda module: _likeness(main, module), reverse=True):
            if module.name in allowed:
                allowed -= self._rivals[module.name]
        return needed, [module for module in others if module.name in allowed]


def _likeness(module: Module, other: Module) -> tuple[bool, int, int]:
    """Modules of one configuration share their flags, and those of one program their folder."""
    folder = os.path.commonpath([module.path, other.path])
    return module.optimisation == other.optimisation, module.flags_in_common(other), len(folder)


def _stem(main: Module) -> str:
    return PurePosixPath(main.name).stem


def _count(modules: Sequence[Module]) -> str:
    return counted(len(modules), "module")
