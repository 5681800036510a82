"""A build's objects, their targets' sizes and their harms, as one value in memory.

With some objects replaced, it gives the next. Recording, reversing, blaming, tuning and distilling
all link and judge in this one way.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from mlgoscope.corpus.recording_format import Failed, LinkedSizes, Size
from mlgoscope.recording.frame_limits import unchecked_limits
from mlgoscope.recording.harms import Harm, harms_in
from mlgoscope.recording.objects import BothBuilds, Object, Objects
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.recording.targets import link_all, link_plain
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import LinkRunner, plainly


@dataclass(frozen=True, eq=False)
class Measurement(BothBuilds):
    """One set of objects, linked, against the plain build."""

    failure: str | None = None
    """How the user's own command failed with these decisions, if it did."""

    @classmethod
    def of_plain(
        cls, build: Build, plain: Mapping[str, Object | Failed], jobs: int, links: bool = True
    ) -> "Measurement":
        """The plain build against itself."""
        objects = Objects(plain, plain)
        compiled = [m.name for m in build.modules if isinstance(plain[m.name], Object)]
        sizes = link_plain(build, compiled, objects.plain, jobs) if links else {}
        return cls(build, objects, [TargetChange.unchanged(*each) for each in sizes.items()])

    def replacing(
        self,
        decided: Mapping[str, Object | Failed],
        jobs: int,
        run: LinkRunner = plainly,
        label: str | None = "Linking",
    ) -> "Measurement":
        """A target is linked again only if one of its objects changes, or LTO decides in it."""
        changed = {name for name, each in decided.items() if each != self.objects.after[name]}
        objects = replace(self.objects, after={**self.objects.after, **decided})
        again = [
            each.target
            for each in self.targets
            if each.before
            and (changed & each.target.required or self.build.has_bitcode(each.target.recipe))
        ]
        sizes = link_all(self.build, again, objects.decided, jobs, run, label)
        targets = [t.linked_as(sizes[t.target]) if t.target in sizes else t for t in self.targets]
        return Measurement(self.build, objects, targets)

    def only(self, wanted: Callable[[TargetChange], object]) -> "Measurement":
        """The same objects, with fewer targets to link."""
        return replace(self, targets=list(filter(wanted, self.targets)))

    @property
    def sizes(self) -> list[tuple[Size, Size]]:
        """Before and after, of the targets that have both."""
        return [(before, after) for _, before, after in self.measured]

    @property
    def linked(self) -> LinkedSizes | None:
        """Those sizes, summed."""
        totals = [sum(size.total for size in side) for side in zip(*self.sizes, strict=True)]
        return LinkedSizes(*totals) if totals else None

    @cached_property
    def harms(self) -> list[Harm]:
        return [Harm(self.failure)] if self.failure else harms_in(self)

    @cached_property
    def unchecked(self) -> list[str]:
        """The frame limits that could not be checked, although exceeding them fails the build."""
        return [each.cause for each in unchecked_limits(self) if each.is_error]
