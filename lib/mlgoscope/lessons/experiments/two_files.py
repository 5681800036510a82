"""Two files that share an inline function, measured before and after the link."""

import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.recording_format import Size
from mlgoscope.lessons.experiments.samples import prepared
from mlgoscope.toolchain.binaries.sizes import measure
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.linkers import find_lld
from mlgoscope.toolchain.process import compile_plainly

SHARED = "digest"
"""The inline function."""
HEADER = "digest.h"
SOURCES = ("reader.cpp", "writer.cpp")

Inlined = tuple[bool, ...]
"""For each source, whether its call is inlined."""


@dataclass(frozen=True)
class Built:
    """The sizes of the two objects, and of their link."""

    objects: list[Size]
    linked: Size

    @property
    def summed(self) -> int:
        return sum(size.total for size in self.objects)


def build_every_way(clang: Clang) -> dict[Inlined, Built]:
    lld = find_lld(clang)
    if not lld:
        raise MlgoscopeError("There is no lld. Install it, or run `pip install ziglang`.")
    objects = {
        (source, inlines): _compile(clang, source, inlines)
        for source in SOURCES
        for inlines in (False, True)
    }
    built = {}
    for inlined in itertools.product((False, True), repeat=len(SOURCES)):
        chosen = [objects[each] for each in zip(SOURCES, inlined, strict=True)]
        built[inlined] = Built(list(map(measure, chosen)), _linked(lld, chosen))
    return built


def _compile(clang: Clang, source: str, inlines: bool) -> bytes:
    with prepared(clang, source) as (step, _):
        step.ask(lambda *_: inlines)
        return step.output.read_bytes()


def _linked(lld: tuple[str, ...], objects: list[bytes]) -> Size:
    """Everything is kept, and what the files call in the rest of a program stays undefined."""
    with tempfile.TemporaryDirectory() as name:
        folder, names = Path(name), [f"{source}.o" for source in SOURCES]
        for file, content in zip(names, objects, strict=True):
            (folder / file).write_bytes(content)
        flags = ["--unresolved-symbols=ignore-all", "-z", "norelro", "-e", "0"]
        compile_plainly([*lld, *flags, *names, "-o", "linked"], folder)
        return measure((folder / "linked").read_bytes())
