"""What `tune` gains in the time that it is given."""

from collections.abc import Iterator
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, folder, on_cores

_RUNS = (
    ("LevelDB and JsonCpp", ("leveldb", "jsoncpp"), 5, -5),
    ("Lua", ("lua",), 1, 0),
)


def run(scratch: Path) -> Iterator[Figure]:
    for title, projects, minutes, target in _RUNS:
        builds = [folder("MLGOSCOPE_TEST_SOURCES") / project for project in projects]
        with on_cores(2):
            tuning = ms.tune(builds, scratch / title, minutes=minutes, jobs=2)
        yield Figure.of_sizes(
            f"`tune` for {minutes} min, {title}", tuning.baseline_bytes, tuning.policy_bytes, target
        )
    builds = [folder("MLGOSCOPE_TEST_SOURCES") / each for each in ("zlib", "bzip2", "mujs")]
    with on_cores(2):
        tuning = ms.tune(builds, scratch / "spills", advisor="eviction", flags=["-O2"], jobs=2)
    assert tuning.spill_cost
    work = "`tune` of eviction for 5 min, zlib, bzip2 and MuJS"
    yield Figure(work, tuning.spill_cost.percent, str(tuning.spill_cost), at_most=-4, unit="%")
