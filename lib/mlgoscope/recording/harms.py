"""What a policy does to a build besides changing its size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlgoscope.core.names import demangled
from mlgoscope.recording.frame_limits import over_limits, unchecked_limits
from mlgoscope.recording.objects import BothBuilds
from mlgoscope.recording.undefined_symbols import (
    lost_by_inferred_link,
    lost_by_shared_library,
    may_leave_undefined,
)
from mlgoscope.toolchain.process import gist


@dataclass(frozen=True)
class Harm:
    """One way in which the policy's build fails where the plain one works."""

    cause: str
    module: str | None = None
    """The one whose decisions did it, where that is known."""


def harms_in(both: BothBuilds) -> list[Harm]:
    broken = both.objects.broken
    found = [Harm(f"{name} does not compile: {gist(why)}", name) for name, why in broken.items()]
    found += [Harm(each.cause, each.module) for each in over_limits(both) if each.is_error]
    for each in both.targets:
        if each.before and not each.after and each.target.required.isdisjoint(broken):
            found.append(Harm(f"{each.name} does not link: {gist(each.problem or '')}"))
    return [*found, *_undefined_symbols(both)]


def harm_warnings(both: BothBuilds) -> list[str]:
    """What may do harm, but does not fail the build."""
    frames = [*(each for each in over_limits(both) if not each.is_error), *unchecked_limits(both)]
    return [f"{each.cause}." for each in frames]


def headline(policy: str, harms: Sequence[Harm]) -> str:
    return f"{policy} breaks the build: {harms[0].cause}"


def _undefined_symbols(both: BothBuilds) -> Iterator[Harm]:
    for target, before, after in both.measured:
        if target.assumed:
            verb, lost = "link", lost_by_inferred_link(both, target)
        elif may_leave_undefined(both.build, target):
            verb, lost = "load", lost_by_shared_library(both, target, before, after)
        else:
            continue
        for symbol, asker in lost:
            cause = f"{target.name} does not {verb}: {demangled(symbol)} is now undefined"
            why = f". {asker} has its body only to inline, and nothing linked defines it"
            yield Harm(cause + why if asker else cause, asker)
