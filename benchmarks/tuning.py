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
    build = folder("MLGOSCOPE_TEST_SOURCES") / "hunspell"  # The start was not fitted to it.
    with on_cores(2):
        tuning = ms.tune(
            build, scratch / "spills", advisor="eviction", minutes=4, flags=["-O2"], jobs=2
        )
    gain = tuning.spill_cost_against_start
    assert gain
    work = f"`tune` of eviction for 4 min, Hunspell, against `{tuning.start}`"
    basis = f"{gain}. Against the heuristic: {tuning.spill_cost}"
    yield Figure(work, gain.percent, basis, at_most=-0.5, unit="%")
