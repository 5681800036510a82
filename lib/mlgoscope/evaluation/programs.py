"""Link a build's one program so that it can be run, with the shared libraries that it needs."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.corpus.recording_format import Size
from mlgoscope.evaluation.commands import Site
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.targets import link_all
from mlgoscope.toolchain.build.dialects import ELF
from mlgoscope.toolchain.build.generated import generated_from_a_target
from mlgoscope.toolchain.build.targets import Recipe, Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linking import plainly
from mlgoscope.toolchain.process import CompileError, gist, with_environment
from mlgoscope.toolchain.steps import UNMEASURED, Link

_REMEDY = "Give the build's own command with --build-with."


@dataclass(frozen=True)
class Program:
    """A program and its libraries, which must lie together in one folder."""

    name: str
    files: dict[str, bytes]
    may_build: ClassVar[bool] = False
    """Whether a first run may compile, as `make check` does."""

    @contextmanager
    def placed(self) -> Iterator[Site]:
        """Each run gets new files, since where one lies in memory also moves its time."""
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
                Path(folder, name).chmod(0o755)
            yield Site(Path(folder, self.name))


def require_one_program(build: Build) -> None:
    """With --link there is one target, which is known only once the modules have compiled."""
    if not build.link:
        one_program(build, build.targets)


def program_of(compiled: CompiledBuild, side: Literal["heuristic", "policy"], jobs: int) -> Program:
    build, objects, targets = (
        compiled.build,
        compiled.measurement.objects,
        compiled.measurement.targets,
    )
    target = one_program(build, [each.target for each in targets])
    needed = {recipe.output for recipe in target.recipe.closure}
    for each in targets:
        if each.problem and each.target.recipe.output in needed and not each.before:
            raise _unlinked(target, each.problem)
    has_libraries = any(each.kind == "shared library" for each in target.recipe.closure)
    job = Job.of(build, build.modules[0], compiled.policy)
    files: dict[str, bytes] = {}

    def linked(recipe: Recipe, link: Link) -> Size:
        link = _finding_its_neighbours(recipe, link) if has_libraries else link
        (job.link if side == "policy" else plainly)(recipe, link)
        if recipe.kind == "shared library" or recipe is target.recipe:
            names = [path.name for path in (recipe.output, *recipe.aliases)]
            files.update(dict.fromkeys(names, link.output.read_bytes()))
        return UNMEASURED

    object_of = objects.decided if side == "policy" else objects.plain
    (outcome,) = link_all(build, [target], object_of, jobs, linked, label=None).values()
    if isinstance(outcome, CompileError):
        raise _unlinked(target, str(outcome))
    return Program(target.recipe.output.name, files)


def _unlinked(target: Target, problem: str) -> MlgoscopeError:
    return MlgoscopeError(
        f"{target.name} cannot be linked to be run: {gist(problem).removesuffix('.')}. {_REMEDY}"
    )


def require_no_stale_source(compiled: CompiledBuild, failure: str) -> None:
    """For a program that failed with a policy's code in it, before the policy is blamed."""
    build = compiled.build
    if build.is_real:
        return
    target = one_program(build, [each.target for each in compiled.measurement.targets])
    readings = (x for job, x in compiled.inputs.compiles if job.module.name in target.required)
    sources = {path for reading in readings for path in reading.paths}
    if cause := generated_from_a_target(build.directory / Path(build.name).expanduser(), sources):
        raise MlgoscopeError(
            f"{failure.removesuffix('.')}. That is no verdict on a policy: {cause}, by a step that"
            f" is not run, so it may still describe the file that your build made. {_REMEDY}"
        )


def one_program(build: Build, targets: Sequence[Target]) -> Target:
    programs = [each for each in targets if each.kind == "program" and not each.assumed]
    if len(programs) > 1:
        names = listing([each.name for each in programs])
        raise MlgoscopeError(
            f"--run needs one program, and {build.name} has {names}. Choose one with --target."
        )
    if not programs:
        ways = ", or give its link with --link, or the build's own command with --build-with"
        raise MlgoscopeError(
            f"--run needs a program from a real link, and {build.name} has none among these"
            f" targets. Choose one with --target{'' if build.is_real else ways}."
        )
    return programs[0]


def _finding_its_neighbours(recipe: Recipe, link: Link) -> Link:
    """The build's own search path leads to the user's libraries, so ours must come before it.

    The old kind of path also comes before LD_LIBRARY_PATH. A library's own soname replaces ours.
    """
    if link.dialect is not ELF:
        return link
    is_library = recipe.kind == "shared library"
    named = ["-soname", recipe.output.name] if is_library else []
    start = len(with_environment(recipe.environment)) + len(recipe.program)
    program, rest = link.words[:start], link.words[start:]
    first, last = map(link.for_linker, (["-rpath", "$ORIGIN", *named], ["--disable-new-dtags"]))
    return replace(link, words=[*program, *first, *rest, *last])
