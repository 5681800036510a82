"""Compile a sample source at -Oz, with anyone deciding."""

from collections.abc import Iterator
from contextlib import contextmanager

from mlgoscope.advisors import DEFAULT_ADVISOR
from mlgoscope.compiler.baselines import Baseline
from mlgoscope.compiler.clang import Clang
from mlgoscope.compiler.jobs import Job
from mlgoscope.compiler.steps import Compile
from mlgoscope.compiler.units import Unit
from mlgoscope.core.tools import SAMPLES

SOURCES = SAMPLES / "sources"

# Sizes are read from ELF files, and the lessons' programs were chosen for their x86-64 code.
_FLAGS = ("-Oz", "--target=x86_64-linux-gnu")


def text_of(source: str) -> str:
    return (SOURCES / source).read_text()


@contextmanager
def prepared(clang: Clang, source: str) -> Iterator[tuple[Compile, Baseline]]:
    unit = Unit(source, SOURCES, "", _FLAGS, source)
    with Job(unit, clang, DEFAULT_ADVISOR, None, [], is_lto=False).prepared() as ready:
        yield ready
