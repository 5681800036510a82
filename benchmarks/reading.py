"""Loading logs, against reading their bytes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, inliner_logs, reference, seconds


def run(scratch: Path) -> Iterator[Figure]:
    for advisor, logs in (
        ("inliner", inliner_logs(scratch, 100_000)),
        ("eviction", reference("logs/eviction")),
        ("priority", reference("logs/priority")),
    ):
        loading, reading = best_of(
            40,  # A round can take milliseconds, and a spell of noise outlasts a few.
            partial(seconds, ms.load_corpus, logs),
            partial(seconds, _bytes_of, logs),
        )
        basis = f"{loading * 1e3:.3g} and {reading * 1e3:.3g} ms"
        yield Figure(
            f"`load_corpus` against the bytes, {advisor} logs", loading / reading, basis, at_most=15
        )


def _bytes_of(logs: Path) -> list[bytes]:
    return [path.read_bytes() for path in logs.rglob("*.log")]
