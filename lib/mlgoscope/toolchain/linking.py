"""Make a build's targets from one set of objects, in scratch."""

import os
import re
import shutil
import tarfile
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar, cast

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.corpus.recording_format import Size
from mlgoscope.toolchain.build.dependencies import unescaped
from mlgoscope.toolchain.build.dialects import Dialect, filled
from mlgoscope.toolchain.build.link_commands import Word
from mlgoscope.toolchain.build.mirror import Mirror
from mlgoscope.toolchain.build.targets import OUTPUT, TREE, Recipe, Target
from mlgoscope.toolchain.builds import Build
from mlgoscope.toolchain.linkers import NO_LINKER
from mlgoscope.toolchain.process import CompileError, compile_plainly, with_environment
from mlgoscope.toolchain.steps import Link

T = TypeVar("T")

ObjectOf = Callable[[str], bytes]
"""From a module's name to its object. It raises CompileError for one that did not compile."""
LinkRunner = Callable[[Recipe, Link], Size]
"""Runs a link, plainly or with someone deciding, and measures its output."""

_LONGEST_COMMAND = 100_000
"""Bytes. Longer arguments go in a response file, as the build's own would."""


def plainly(recipe: Recipe, link: Link) -> Size:
    link.plain()
    return link.size()


class Linking(ExitStack):
    """The files of some targets, each made once and when first needed. Threads may share it.

    `strangers_in` can be asked only of one that `lists_inputs`.
    """

    def __init__(
        self,
        build: Build,
        targets: Iterable[Target],
        objects: ObjectOf,
        run: LinkRunner = plainly,
        lists_inputs: bool = False,
    ) -> None:
        super().__init__()
        self._build, self._objects, self._run = build, objects, run
        self._lists_inputs = lists_inputs
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory())).resolve()
        self._mirror = Mirror(self._scratch / "tree")
        self._locks: dict[Path, threading.Lock] = {}
        self._made: dict[Path, Any] = {}
        self._listings: dict[Recipe, Path] = {}
        with reporting_os_errors(f"link in {self._scratch}"):
            for recipe in {each for target in targets for each in target.recipe.closure}:
                self._make_room(recipe)

    def size_of(self, target: Target) -> Size:
        """Raises CompileError, with the cause, if the file or one that it needs cannot be made."""
        for recipe in target.recipe.closure[:-1]:
            self._file(recipe)
        return cast(Size, self._file(target.recipe))

    def strangers_in(self, target: Target) -> dict[Path, Path]:
        """The files that went into a target that is linked, other than those we made for it.

        Each stands under the build's own path, with where it can be read until we are done.
        """
        closure, root = target.recipe.closure, self._mirror.root
        ours = {path for recipe in closure for path in recipe.written}
        found = {}
        for recipe in target.recipe.contributors:
            for name in self._opened_by(recipe):
                path = self._mirror.path(recipe.directory) / name
                path = path.parent.resolve() / path.name
                original = Path(os.sep, path.relative_to(root)) if root in path.parents else path
                if path.is_file() and not (original in ours and root in path.parents):
                    found[original] = path
        return found

    def _opened_by(self, recipe: Recipe) -> list[str]:
        if recipe in self._listings:
            return _opened_files(self._listings[recipe])
        is_archive = recipe.kind == "static library"
        return [
            w.replace(TREE, str(self._mirror.root))
            for w in recipe.words
            if is_archive and w != OUTPUT
        ]

    def _make_room(self, recipe: Recipe) -> None:
        if recipe.is_mirrored:
            self._mirror.guard(recipe.directory, recipe.words, recipe.output.name)
        for path in (recipe.output, *recipe.objects, *filter(None, [recipe.import_library])):
            if path not in self._locks:
                self._mirror.vacated(path)
                self._locks[path] = threading.Lock()
        for alias in recipe.aliases:
            self._mirror.vacated(alias).symlink_to(self._mirror.path(recipe.output))

    def _file(self, recipe: Recipe) -> Size | None:
        if recipe.obstacle:
            raise CompileError(recipe.obstacle)
        for path in recipe.objects:
            self._once(path, self._write_object, path, recipe.objects[path])
        return self._once(recipe.output, self._make, recipe)

    def _once(self, path: Path, make: Callable[..., T], *arguments: object) -> T:
        with self._locks[path]:
            if path not in self._made:
                try:
                    with reporting_os_errors(f"link in {self._scratch}"):
                        self._made[path] = make(*arguments)
                except CompileError as error:
                    message = str(error).replace(str(self._mirror.root), "")
                    self._made[path] = CompileError(message)
        if isinstance(self._made[path], CompileError):
            raise self._made[path]
        return cast(T, self._made[path])

    def _write_object(self, path: Path, module: str) -> None:
        self._mirror.path(path).write_bytes(self._objects(module))

    def _make(self, recipe: Recipe) -> Size | None:
        if not recipe.program:
            raise CompileError(NO_LINKER)
        final, own = self._mirror.path(recipe.output), Path(tempfile.mkdtemp(dir=self._scratch))
        directory = self._mirror.path(recipe.directory) if recipe.is_mirrored else recipe.directory
        if recipe.kind == "static library":
            # A thin one finds its members from where it lies. GNU ar notes the way to them only
            # if the archive's path is relative.
            archive = Path(os.path.relpath(final, directory))
            compile_plainly(self._command(recipe, recipe.words, archive, own), directory)
            return None
        # What a linker writes beside its output must not meet the links to the user's files.
        dialect = self._build.dialect_of(recipe)
        output = dialect.written_for(own / "output" / recipe.output.name)
        output.parent.mkdir()
        flags = _flags_in_mirror(recipe, dialect) if recipe.is_mirrored else []
        if recipe.is_mirrored and self._lists_inputs:
            self._listings[recipe] = own / "opened"
            flags += filled(dialect.list_inputs, own / "opened")
        words = [text for flag in flags for text in Word(flag, recipe.is_driver).spelled]
        command = self._command(recipe, [*words, *recipe.words], output, own)
        link = Link(
            self._build.clang_for(self._build.example_of(recipe)),
            self._build.advisor,
            own,
            command,
            directory,
            output,
            recipe.is_driver,
            self._build.has_bitcode(recipe),
            dialect,
        )
        size = self._run(recipe, link)
        shutil.move(output, final)
        return size

    def _command(self, recipe: Recipe, words: Sequence[str], output: Path, own: Path) -> list[str]:
        root = str(self._mirror.root)
        words = [word.replace(TREE, root).replace(OUTPUT, str(output)) for word in words]
        if sum(map(len, words)) > _LONGEST_COMMAND:
            (own / "arguments").write_bytes(os.fsencode(_response_file(words)))
            words = [f"@{own}/arguments"]
        return [*with_environment(recipe.environment), *recipe.program, *words]


def _flags_in_mirror(recipe: Recipe, dialect: Dialect) -> list[str]:
    """They make a link in the mirror read, write and name what it would in the build's folder."""
    # GNU ld also reads the libraries that the libraries need, and must find ours first.
    indirect = [each for need in recipe.needs for each in need.closure[:-1]]
    folders = dict.fromkeys(r.output.parent for r in indirect if r.kind == "shared library")
    flags = filled(dialect.indirect_libraries, *(f"{TREE}{folder}" for folder in folders))
    if recipe.import_library:
        flags += filled(dialect.import_library, f"{TREE}{recipe.import_library}")
    return [*flags, *filled(dialect.debug_database, recipe.output.with_suffix(".pdb"))]


def _opened_files(listing: Path) -> list[str]:
    """From the tar file in which lld gathers a link's inputs, or from a dependency file."""
    gathered, rule = listing.with_suffix(".tar"), listing.with_suffix(".d")
    if gathered.is_file():
        with tarfile.open(gathered) as archive:
            return [name.removeprefix(listing.name) for name in archive.getnames()]
    if not rule.is_file():
        raise CompileError("Its linker does not say which files it read, so the link is a guess.")
    # It ends with a line "NAME:" for each. lld escapes a name as make would, and GNU ld does not.
    names = re.findall(r"^(.+):$", os.fsdecode(rule.read_bytes()), re.MULTILINE)
    return list(map(unescaped, names))


def _response_file(words: Sequence[str]) -> str:
    return "\n".join('"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", word)) for word in words)
