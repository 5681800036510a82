"""A server's memory, as one class after another uploads its rows and leaves."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import mlgoscope as ms
from benchmarks.measuring import Figure, reference
from tests.browser.driver import Visitor, chromium, serving

_ROUNDS, _BROWSERS, _ROWS = 5, 8, 100_000
_ABSENT_SECONDS = 16
"""By then the server has seen that they are gone. It still keeps their workspaces."""


def run(scratch: Path) -> Iterator[Figure]:
    logs = ms.load_corpus(reference("logs/inliner"))
    rows = logs.to_frame().sample(_ROWS, replace=True, random_state=0)
    header, *lines = rows.to_csv(index=False).splitlines(keepends=True)
    table = scratch / "rows.csv"
    busy, deserted = [], []
    with chromium() as browser, serving() as (url, server):
        profiles = [browser.new_context() for _ in range(_BROWSERS)]
        for turn in range(_ROUNDS):
            visitors = [_arriving(profile, url) for profile in profiles]
            for visitor in visitors:
                lines.append(lines.pop(0))  # So that no two uploads are the same file.
                table.write_text("".join([header, *lines]))
                assert visitor.settle().upload("corpus", table).go("Corpus").rows == _ROWS
            busy.append(_gigabytes(server.pid))
            for visitor in visitors:
                visitor.close()
            if turn in (0, _ROUNDS - 1):
                time.sleep(_ABSENT_SECONDS)
                deserted.append(_gigabytes(server.pid))
    for when, sizes in (("while they are there", busy), ("once they have left", deserted)):
        yield Figure(
            f"Memory after five rounds of eight uploads against one round, {when}",
            sizes[-1] / sizes[0],
            f"{sizes[-1]:.2f} and {sizes[0]:.2f} GB resident, workers included",
            at_most=1.2,
        )


def _arriving(profile: Any, url: str) -> Any:
    """Its page goes on loading while the others arrive."""
    profile.clear_cookies()
    visitor = Visitor(profile, url)
    visitor.page.goto(f"{url}/Export", wait_until="commit")
    return visitor


def _gigabytes(pid: int) -> float:
    server, total = psutil.Process(pid), 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e9
