"""Two files that share an inline function, measured before and after the link."""

import itertools
from dataclasses import dataclass

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.recording_format import Size
from mlgoscope.lessons.experiments.samples import prepared
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.linking import default_linker
from mlgoscope.toolchain.sizes import measure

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
    linker = default_linker(clang)
    if linker is None:
        raise MlgoscopeError("There is no lld. Install it, or run `pip install ziglang`.")
    objects = {
        (source, inlines): _compile(clang, source, inlines)
        for source in SOURCES
        for inlines in (False, True)
    }
    built = {}
    for inlined in itertools.product((False, True), repeat=len(SOURCES)):
        chosen = [objects[each] for each in zip(SOURCES, inlined, strict=True)]
        built[inlined] = Built(list(map(measure, chosen)), linker.size_of(chosen))
    return built


def _compile(clang: Clang, source: str, inlines: bool) -> bytes:
    with prepared(clang, source) as (step, _):
        step.ask(lambda *_: inlines)
        return step.output.read_bytes()
