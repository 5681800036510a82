"""Two files that share an inline function, measured before and after the link."""

import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.compiler.clang import Clang
from mlgoscope.compiler.experiments.samples import prepared
from mlgoscope.compiler.linking import default_linker
from mlgoscope.compiler.sizes import measure
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.recording_format import Size

SHARED = "digest"
"""The inline function."""
HEADER = "digest.h"
SOURCES = ("reader.cpp", "writer.cpp")

Inlined = tuple[bool, ...]
"""For each source, whether its call is inlined."""


@dataclass(frozen=True)
class Built:
    objects: list[Size]
    linked: Size

    @property
    def summed(self) -> int:
        return sum(size.total for size in self.objects)


def build_every_way(clang: Clang) -> dict[Inlined, Built]:
    linker = default_linker(clang)
    if linker is None:
        raise MlgoscopeError("There is no lld. Install it, or run `pip install ziglang`.")
    built = {}
    with tempfile.TemporaryDirectory() as scratch:
        objects = {
            (source, inlines): _compile(clang, source, inlines, Path(scratch))
            for source in SOURCES
            for inlines in (False, True)
        }
        for inlined in itertools.product((False, True), repeat=len(SOURCES)):
            paths = [objects[each] for each in zip(SOURCES, inlined, strict=True)]
            built[inlined] = Built(list(map(measure, paths)), linker.size_of(paths))
    return built


def _compile(clang: Clang, source: str, inlines: bool, folder: Path) -> Path:
    path = folder / f"{source}-{inlines}.o"
    with prepared(clang, source) as (step, _):
        step.ask(lambda *_: inlines)
        path.write_bytes(step.output.read_bytes())
    return path
