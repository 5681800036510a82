"""What `headroom` finds in three minutes, from `sample-size`, against the heuristic at -Oz."""

from collections.abc import Iterator
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, folder, on_cores

_RUNS = (
    ("JsonCpp", "jsoncpp", (), -10),
    ("LevelDB", "leveldb", (), -8.5),
    ("Lua's `lua`", "lua", "lua", -1.5),
)


def run(scratch: Path) -> Iterator[Figure]:
    for title, project, target, goal in _RUNS:
        build = folder("MLGOSCOPE_TEST_SOURCES") / project
        with on_cores(2):
            found = ms.headroom(
                "sample-size", build, scratch / project, minutes=3, jobs=2, target=target
            )
        work = f"`headroom` for 3 min, {title}"
        yield Figure.of_sizes(work, found.heuristic_bytes, found.best_bytes, goal)
