"""Link a build's targets from the plain objects and from the policy's, and measure both."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial

import pandas as pd

from mlgoscope.core import cache
from mlgoscope.corpus.recording_format import LinkedSizes, Size, TargetSizes
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.old_files import OldFiles
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import Linking, LinkRunner, ObjectOf, plainly
from mlgoscope.toolchain.process import CompileError

Linked = Size | CompileError


@dataclass(frozen=True)
class LinkedTarget:
    """A target's file, plainly built and as decided."""

    target: Target
    heuristic: Size | None
    """None if it could not be measured."""
    policy: Size | None
    """None if it could not be measured, or the policy breaks it."""
    problem: str = ""
    """Why a size is missing."""
    built_bytes: int | None = None

    @classmethod
    def of(cls, target: Target, plain: Linked, decided: Linked) -> "LinkedTarget":
        if isinstance(plain, CompileError):
            return cls(target, None, None, str(plain))
        if isinstance(decided, CompileError):
            return cls(target, plain, None, str(decided))
        return cls(target, plain, decided)

    @property
    def sizes(self) -> TargetSizes:
        target, before, after = self.target, self.heuristic, self.policy
        return TargetSizes(
            target.name,
            target.kind,
            target.origin,
            before.total if before else None,
            after.total if after else None,
            before.ram if before else None,
            after.ram if after else None,
            target.assumed or None,
            self.problem or None,
            self.built_bytes,
        )


@dataclass(frozen=True)
class TargetChange:
    """One target's size under a baseline and under a policy. `problem` says why one is None."""

    name: str
    kind: str
    link: str
    baseline_bytes: int | None
    policy_bytes: int | None
    baseline_ram: int | None
    policy_ram: int | None
    assumed: str | None
    problem: str | None
    built_bytes: int | None

    @classmethod
    def of(cls, own: TargetSizes, baseline: TargetSizes | None = None) -> "TargetChange":
        """Against the policy of another recording of the build, or else against the plain build."""
        change = cls(*astuple(own))
        if baseline is None:
            return change
        return replace(
            change, baseline_bytes=baseline.policy_bytes, baseline_ram=baseline.policy_ram
        )

    @property
    def percent(self) -> float | None:
        if self.baseline_bytes is None or self.policy_bytes is None:
            return None
        return 100 * growth(self.baseline_bytes, self.policy_bytes)


def link_all(
    build: Build,
    targets: Sequence[Target],
    objects: ObjectOf,
    jobs: int,
    run: LinkRunner = plainly,
    label: str | None = "Linking",
) -> dict[Target, Linked]:
    with Linking(build, targets, objects, run) as linking:
        return _sizes(linking, targets, jobs, label)


def link_plain(
    build: Build, compiled: Sequence[str], objects: ObjectOf, jobs: int
) -> dict[Target, Linked]:
    """The build's targets. Those that are inferred or given hold only the modules `compiled`."""
    if build.link:
        return _plain_once(build, [build.given_target(set(compiled))], objects, jobs)
    declared = _plain_once(build, build.targets, objects, jobs)
    unmeasured = {t: size for t, size in declared.items() if isinstance(size, CompileError)}
    shipped = {t: size for t, size in declared.items() if t.modules or t in unmeasured}
    # A module that no link names may lie in one that we could not follow, and is then no target.
    if unmeasured:
        return shipped
    return shipped | _plain_once(build, build.infer(build.loose(compiled), objects), objects, jobs)


def _sizes(
    linking: Linking, targets: Sequence[Target], jobs: int, label: str | None
) -> dict[Target, Linked]:
    """Links run on this machine, where the objects are."""

    def size(target: Target) -> Linked:
        try:
            return linking.size_of(target)
        except CompileError as error:
            return error

    with Workers(jobs, as_threads=True) as here:
        sizes = here.results(label if targets else None, [partial(size, t) for t in targets])
    return dict(zip(targets, sizes, strict=True))


def _plain_once(
    build: Build, targets: Sequence[Target], objects: ObjectOf, jobs: int
) -> dict[Target, Linked]:
    """Every policy on a build is measured against the same plain files, so they are linked once."""

    def checked() -> list[Linked]:
        old_files = OldFiles(build, jobs)
        with Linking(build, targets, objects) as linking:
            sizes = _sizes(linking, targets, jobs, "Linking")
            for target in [target for target in targets if isinstance(sizes[target], Size)]:
                try:
                    old_files.require_none(target, linking.strangers_in(target))
                except CompileError as error:
                    sizes[target] = error
        return list(sizes.values())

    def contents(names: Collection[str]) -> Iterator[str]:
        for name in sorted(names):
            try:
                yield cache.digest(name, objects(name))
            except CompileError as error:
                yield str(error)

    required = {name for target in targets for name in target.required}
    key = ("plain sizes", *(target.name for target in targets), *contents(required))
    return dict(zip(targets, build.memo.get(key, checked), strict=True))


def link_decided(
    build: Build,
    plain: dict[Target, Linked],
    objects: ObjectOf,
    is_changed: Callable[[str], bool],
    jobs: int,
    run: LinkRunner = plainly,
) -> list[LinkedTarget]:
    """A target is linked again only if one of its objects changed, or LTO decides in its link."""
    again = [
        target
        for target, size in plain.items()
        if isinstance(size, Size)
        and (any(map(is_changed, target.required)) or build.has_bitcode(target.recipe))
    ]
    decided = plain | link_all(build, again, objects, jobs, run)
    return [LinkedTarget.of(target, plain[target], decided[target]) for target in plain]


def summed(targets: Sequence[LinkedTarget]) -> LinkedSizes | None:
    """Of those that have both sizes."""
    pairs = [(each.heuristic, each.policy) for each in targets if each.heuristic and each.policy]
    if not pairs:
        return None
    return LinkedSizes(sum(plain.total for plain, _ in pairs), sum(own.total for _, own in pairs))


def growth(before: float, after: float) -> float:
    return (after - before) / (before or 1)


def size_table(targets: Iterable[TargetChange], baseline: str = "plain") -> pd.DataFrame:
    """The targets as people read them."""

    def row(target: TargetChange) -> tuple[str, ...]:
        before, after = target.baseline_bytes, target.policy_bytes
        named = (target.name, target.kind, target.link)
        if before is None:
            return (*named, "", "", "unmeasured", "")
        if after is None:
            return (*named, f"{before:,}", "", "broken", f"{target.baseline_ram:,}")
        ram = " to ".join(f"{n:,}" for n in dict.fromkeys([target.baseline_ram, target.policy_ram]))
        return (*named, f"{before:,}", f"{after:,}", f"{growth(before, after):+z.1%}", ram)

    columns = ["target", "kind", "link", f"{baseline} bytes", "decided bytes", "change", "RAM"]
    return pd.DataFrame(map(row, targets), columns=columns)
