"""Compile a sample source, with anyone deciding."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from mlgoscope.advisors import DEFAULT_ADVISOR
from mlgoscope.core.tools import SAMPLES
from mlgoscope.models.model import Model
from mlgoscope.recording.baselines import Baseline
from mlgoscope.recording.diffs import CodeDiff, code_diff
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.replay import opening_with, replay
from mlgoscope.recording.versions import Version
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.deciders import scripted
from mlgoscope.toolchain.driver import ask_driver, question_for
from mlgoscope.toolchain.steps import Compile

SOURCES = SAMPLES / "sources"

# Sizes are read from ELF files, and the lessons' programs were chosen for their x86-64 code.
_TARGET = "--target=x86_64-linux-gnu"


def text_of(source: str) -> str:
    return (SOURCES / source).read_text()


def path_of(source: str) -> Path | None:
    path = SOURCES / Path(source).name
    return path if path.is_file() else None


def prepared(clang: Clang, source: str) -> AbstractContextManager[tuple[Compile, Baseline]]:
    return _job(clang, source).prepared()


def assembly_change(
    clang: Clang, source: str, before: Sequence[bool], after: Sequence[bool]
) -> CodeDiff:
    """Between two lists of first answers. Nothing more is inlined after either."""
    job, declining = _job(clang, source), scripted((), lambda *_: False)

    def version(title: str, answers: Sequence[bool]) -> Version:
        made = replay(job, opening_with(answers), declining)
        return Version(title, job, made.output, made.exchange.decisions, declining)

    return code_diff(version("left as a call", before), version("inlined", after), "asm")


def allocation_change(clang: Clang, source: str, policy: Model) -> CodeDiff:
    """At -O2, from the heuristic's registers to an eviction policy's."""
    job = replace(_job(clang, source, "-O2"), advisor=policy.advisor, policy=policy)
    made = replay(job, opening_with(()), job.decider())
    decided = Version("the policy's", job, made.output, made.exchange.decisions, job.decider())
    return code_diff(Version("the heuristic's", job, job.plain().heuristic_output), decided, "asm")


def _job(clang: Clang, source: str, level: str = "-Oz") -> Job:
    module = Module(source, SOURCES, "", (level, _TARGET), source)
    return Job(module, clang, ask_driver(clang, question_for(module)), DEFAULT_ADVISOR, None, [])
