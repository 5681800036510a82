"""Plan the builds that a command was given, and narrow them to the targets that it names."""

from collections.abc import Sequence

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError, suggestion, warn_all
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.jobs import Job
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.build.dialects import WASM, dialect_of
from mlgoscope.toolchain.build.targets import Target, targets_called
from mlgoscope.toolchain.builds import Build, BuildOptions, as_list
from mlgoscope.toolchain.capturing.capture import captured
from mlgoscope.toolchain.machines import triple_of
from mlgoscope.toolchain.planning import plan


def planned(
    sources: Sequence[BuildSource], advisor: Advisor, options: BuildOptions, workers: Workers
) -> list[Build]:
    """A target's name need be known in only one of the builds."""
    prepare = plan if options.build_with is None else captured
    builds: list[Build] = [prepare(source, advisor, options) for source in sources]
    for build in builds:
        _require_something_to_decide(build)
    names = as_list(options.target)
    if not names:
        return builds
    offered = {build: _offered(build, names, workers) for build in builds}
    for name in names:
        if not any(targets_called(name, targets) for targets in offered.values()):
            known = [target.name for targets in offered.values() for target in targets]
            raise MlgoscopeError(f"There is no target called {name}. {suggestion(name, known)}")
    narrowed = []
    for build, targets in offered.items():
        wanted = {target for name in names for target in targets_called(name, targets)}
        if wanted:
            narrowed.append(build.narrowed([target for target in targets if target in wanted]))
        else:
            warn_all([f"{build.name} has none of the chosen targets, and is left out."])
    return narrowed


def _require_something_to_decide(build: Build) -> None:
    dialects = (dialect_of(triple_of(module)) for module in build.modules)
    if build.advisor.cost_remarks and all(dialect is WASM for dialect in dialects):
        raise MlgoscopeError(
            f"{build.name} is built for WebAssembly, which has no register allocator, so the"
            f" {build.advisor.name} advisor is never asked. Use an inlining policy, or a build for"
            " a processor."
        )


def _offered(build: Build, names: Sequence[str], workers: Workers) -> list[Target]:
    """Inferring targets takes a plain compile, so it is done only if the known ones will not do."""
    known = [*build.targets, *build.linked_libraries]
    if build.is_real or all(targets_called(name, known) for name in names):
        return known
    loose = build.loose(module.name for module in build.modules)
    work = [Job.of(build, build.by_name[name], None).plain for name in loose]
    done = workers.results("Finding the targets", work)
    objects = {each.module: each.heuristic_output for each in done if not each.failure}
    return known + build.infer(list(objects), objects.__getitem__)
