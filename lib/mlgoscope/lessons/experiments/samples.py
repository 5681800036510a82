"""Compile a sample source at -Oz, with anyone deciding."""

from collections.abc import Iterator
from contextlib import contextmanager

from mlgoscope.advisors import DEFAULT_ADVISOR
from mlgoscope.core.tools import SAMPLES
from mlgoscope.recording.baselines import Baseline
from mlgoscope.recording.jobs import Job
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.steps import Compile

SOURCES = SAMPLES / "sources"

# Sizes are read from ELF files, and the lessons' programs were chosen for their x86-64 code.
_FLAGS = ("-Oz", "--target=x86_64-linux-gnu")


def text_of(source: str) -> str:
    return (SOURCES / source).read_text()


@contextmanager
def prepared(clang: Clang, source: str) -> Iterator[tuple[Compile, Baseline]]:
    module = Module(source, SOURCES, "", _FLAGS, source)
    with Job(module, clang, DEFAULT_ADVISOR, None, []).prepared() as ready:
        yield ready
