"""Link a build's targets from one set of objects, and measure them."""

from collections.abc import Collection, Iterator, Sequence

from mlgoscope.core import cache
from mlgoscope.corpus.recording_format import Size
from mlgoscope.recording.executors import in_threads
from mlgoscope.recording.old_files import OldFiles
from mlgoscope.recording.target_change import Linked
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import Linking, LinkRunner, ObjectOf, plainly
from mlgoscope.toolchain.process import CompileError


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

    sizes = in_threads(size, targets, jobs, label if targets else None)
    return dict(zip(targets, sizes, strict=True))


def _plain_once(
    build: Build, targets: Sequence[Target], objects: ObjectOf, jobs: int
) -> dict[Target, Linked]:
    """Every policy on a build is measured against the same plain files, so they are linked once."""

    def checked() -> list[Linked]:
        old_files = OldFiles(build, jobs)
        with Linking(build, targets, objects, lists_inputs=True) as linking:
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
