"""Link objects into the image whose size is the one that ships."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import CLANG_VERSIONS, zig
from mlgoscope.corpus.recording_format import Size
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.process import compile_plainly
from mlgoscope.toolchain.sizes import measure

NO_LINKER = "There is no lld. Install it, run `pip install ziglang`, or give a command with --link."

# Everything is kept, whatever the modules are: a library, or several programs. -shared would
# refuse thread-local variables and code that is not PIC. Only --noinhibit-exec lets a part of a
# library link, where it needs the hidden symbols of the rest.
_KEEPING_EVERYTHING = (
    "--unresolved-symbols=ignore-all", "--allow-multiple-definition", "--noinhibit-exec",
    "-z", "norelro", "-e", "0", "@{listing}", "-o", "{output}",
)  # fmt: skip
_LINKER = re.compile(r"([\w-]+-)?(ld\.)?l?ld(-\d+)?")


@dataclass(frozen=True)
class Linker:
    """A link command, with places for the objects and the output."""

    words: tuple[str, ...]
    directory: Path

    def command(self, objects: Sequence[bytes], output: Path) -> list[str]:
        """The objects get plain names beside `output`, which every compiler driver takes."""
        folder = Path(tempfile.mkdtemp(dir=output.parent))
        names = [folder / f"{number:05d}.o" for number in range(len(objects))]
        for name, content in zip(names, objects, strict=True):
            name.write_bytes(content)
        (folder / "objects").write_bytes(b"\n".join(b'"%s"' % bytes(name) for name in names))
        command: list[str] = []
        for word in self.words:
            word = word.replace("{output}", str(output)).replace("{listing}", f"{folder}/objects")
            command += map(str, names) if word == "{objects}" else [word]
        return command

    def for_lld(self, *flags: str) -> list[str]:
        """The linker's own flags, behind -Xlinker where a compiler driver is in between."""
        programs = [Path(word).name for word in self.words if not word.startswith("-")]
        if any(map(_LINKER.fullmatch, programs)):
            return list(flags)
        return [word for flag in flags for word in ("-Xlinker", flag)]

    def size_of(self, objects: Sequence[bytes], functions: bool = True) -> Size:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "linked")
            compile_plainly(self.command(objects, output), self.directory)
            return measure(output.read_bytes(), functions)


def users_linker(command: str) -> Linker:
    try:
        words = tuple(shlex.split(command))
    except ValueError as error:
        raise MlgoscopeError(f"The link command cannot be split into words: {error}.") from error
    if "{objects}" not in words or not any("{output}" in word for word in words):
        raise MlgoscopeError(
            "The link command must hold the words {objects} and {output}, as in 'clang"
            " -fuse-ld=lld {objects} -lm -o {output}'."
        )
    return Linker(words, Path.cwd())


def default_linker(clang: Clang) -> Linker | None:
    """The lld beside the compiler, one on PATH, or the ziglang wheel's."""
    beside = str(Path(clang.command[0]).resolve().with_name("ld.lld"))
    names = [beside, *(f"ld.lld-{version}" for version in CLANG_VERSIONS), "ld.lld"]
    if path := next(filter(None, map(shutil.which, names)), None):
        return Linker((path, *_KEEPING_EVERYTHING), Path.cwd())
    if path := zig():
        return Linker((path, "ld.lld", *_KEEPING_EVERYTHING), Path.cwd())
    return None
