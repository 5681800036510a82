"""The linked size of real projects under `sample-size`, against -Oz."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, folder

_C = ("lua", "zlib", "bzip2", "cjson", "libyaml", "mujs")
_CXX = ("leveldb", "jsoncpp", "double-conversion", "muparser", "tinyxml2")
_UNSEEN = ("hunspell", "googletest", "pugixml")
_MOST_GROWTH_OF_C = 1


def run(scratch: Path) -> Iterator[Figure]:
    yield from _group("its training projects", (*_C, *_CXX), -4)
    yield from _group("the unseen projects", _UNSEEN, -1)


def _group(title: str, projects: Sequence[str], target: float) -> Iterator[Figure]:
    builds = [folder("MLGOSCOPE_TEST_SOURCES") / project for project in projects]
    trials = ms.evaluate("sample-size", builds).results
    for project, trial in zip(projects, trials, strict=True):
        most = _MOST_GROWTH_OF_C if project in _C else None
        yield Figure.of_sizes(
            f"`sample-size`, {project}", trial.baseline_bytes, trial.policy_bytes, most
        )
    yield Figure.of_sizes(
        f"`sample-size`, {title} together",
        sum(trial.baseline_bytes for trial in trials),
        sum(trial.policy_bytes for trial in trials),
        target,
    )
