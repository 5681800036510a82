"""What a module's functions add to the linked targets, given what the other modules hold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mlgoscope.core.names import demangled
from mlgoscope.corpus.recording_format import Size
from mlgoscope.pricing.rollouts import Rollout
from mlgoscope.toolchain.binaries.sizes import measure
from mlgoscope.toolchain.build.targets import Target

_EXPORT_BYTES = 80
"""What an exported function costs besides its name: its symbol, hash, PLT entry and relocation."""


@dataclass
class Worth:
    """A function that the module holds adds `copies * its size + fixed` bytes to the targets."""

    targets: int = 0
    """How many hold the module. That is also the `copies` of any function that is not listed."""
    missing_copies: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    fixed: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    hopes: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """A share of each function that other modules hold too. Dropping our copy saves nothing until
    they drop theirs, so without this none of them would begin."""

    def growth(self, base: Rollout, trial: Rollout, functions: Iterable[str], hope: float) -> float:
        return sum(self._of(trial, f, hope) - self._of(base, f, hope) for f in sorted(functions))

    def whole_growth(self, base: Rollout, trial: Rollout, hope: float) -> float:
        """With what belongs to no function, such as jump tables."""
        functions = base.sizes.bytes.keys() | trial.sizes.bytes.keys()
        rest = _other_bytes(trial) - _other_bytes(base)
        return self.growth(base, trial, functions, hope) + self.targets * rest

    def counts(self, function: str) -> bool:
        """Whether its size here shows in any target."""
        return self.missing_copies.get(function, 0) < self.targets

    def _of(self, rollout: Rollout, function: str, hope: float) -> float:
        if not (size := rollout.sizes.bytes[function]):
            return 0
        copies = self.targets - self.missing_copies.get(function, 0)
        return copies * size + self.fixed.get(function, 0) + hope * self.hopes.get(function, 0)


def worths(
    linked: Sequence[tuple[Target, Size]], rollouts: Mapping[str, Rollout]
) -> dict[str, Worth]:
    """A linker keeps the first copy of an inline function, and may drop what nothing uses."""
    found = {name: Worth() for name in rollouts}
    for target, size in linked:
        order = [name for name in dict.fromkeys(_in_link_order(target)) if name in rollouts]
        holders: dict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(order):
            for function in rollouts[name].sizes.shared:
                holders[function].append(place)
        # A constructor has two symbols, and one name.
        kept = set(map(demangled, size.functions))
        exported = set(size.exported if target.kind == "shared library" else ())
        # For a function that is not there yet, the others tell whether inline ones are hidden.
        exports_most = 2 * len(exported & holders.keys()) > len(holders)
        for place, name in enumerate(order):
            own, worth = rollouts[name], found[name]
            worth.targets += 1
            for function in {*own.sizes.bytes, *own.sites}:
                others = [each for each in holders.get(function, ()) if each != place]
                is_held = bool(others) or function in own.sizes.bytes
                if kept and is_held and demangled(function) not in kept:
                    worth.missing_copies[function] += 1
                    continue
                is_exported = function in exported if is_held else exports_most
                extra = _EXPORT_BYTES + len(function) if is_exported else 0
                if not others:
                    worth.fixed[function] += extra
                    continue
                theirs = rollouts[order[others[0]]].sizes.bytes[function]
                worth.hopes[function] += (theirs + extra) / (len(others) + 1)
                if others[0] < place:
                    worth.missing_copies[function] += 1
                else:
                    worth.fixed[function] -= theirs
    return found


def _in_link_order(target: Target) -> Iterator[str]:
    return (name for recipe in target.recipe.contributors for name in recipe.objects.values())


def _other_bytes(rollout: Rollout) -> int:
    return measure(rollout.output, functions=False).total - rollout.sizes.bytes.total()
