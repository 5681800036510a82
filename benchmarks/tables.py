"""`score` of a clean CSV file, against Arrow's reading of it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import mlgoscope as ms
from benchmarks.measuring import Figure, best_of, reference, seconds
from mlgoscope.advisors.reserved import ORIGIN


def run(scratch: Path) -> Iterator[Figure]:
    model = ms.load_model(reference("models/inliner-llvm11/model.tflite"))
    frame = ms.load_corpus(reference("logs/inliner")).to_frame().drop(columns=list(ORIGIN))
    table = pa.Table.from_pandas(frame)
    small, large = scratch / "small.csv", scratch / "large.csv"
    for path, rows in ((small, 100_000), (large, 1_000_000)):
        csv.write_csv(table.take(np.arange(rows) % len(table)), path)
    short, long, one_thread, every_core = best_of(
        3,
        partial(seconds, ms.score, model, small),
        partial(seconds, ms.score, model, large),
        partial(seconds, csv.read_csv, large, csv.ReadOptions(use_threads=False)),
        partial(seconds, csv.read_csv, large),
    )
    for against, time, target in (
        ("`pyarrow.csv.read_csv` on one thread", one_thread, 4),
        ("`pyarrow.csv.read_csv` on every core", every_core, None),
        ("100,000 rows", short, 16),
    ):
        yield Figure(
            f"`score` of a CSV of 1 million rows, against {against}",
            long / time,
            f"{long:.3g} and {time:.3g} s",
            at_most=target,
        )
