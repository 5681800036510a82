"""Compile one module with a network deciding, and note what came of each decision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.replay import replay
from mlgoscope.toolchain.binaries.function_sizes import FunctionSizes, function_sizes
from mlgoscope.tuning.inlining.inliner import Inliner
from mlgoscope.tuning.measuring import numbers

Override = Callable[[Array], int | None]
"""From a row's features to an answer in place of the network's, if there is one."""


@dataclass(frozen=True, eq=False)
class Rollout:
    """One compile of a module under a network: its decisions, and its functions' sizes."""

    rows: pd.DataFrame
    """Each decision's call site, and all that the compiler said about it."""
    features: Array
    """A row for each decision, and a column for each feature that the network reads."""
    margins: Array
    """How strongly the network favoured inlining."""
    decisions: Array
    heuristic: Array
    sizes: FunctionSizes
    output: bytes
    frames: dict[str, int]

    @cached_property
    def callers(self) -> list[str]:
        return self.rows["caller"].tolist()

    @cached_property
    def callees(self) -> list[str]:
        return self.rows["callee"].tolist()

    @cached_property
    def sites(self) -> dict[str, list[int]]:
        """The rows of each callee."""
        groups = self.rows.groupby("callee").indices
        return {str(callee): np.asarray(rows).tolist() for callee, rows in groups.items()}


def roll_out(job: Job, inliner: Inliner, override: Override = lambda row: None) -> Rollout:
    places: list[int] = []
    margins: dict[bytes, float] = {}

    def row_of(header: LogHeader, payload: bytes) -> Array:
        if not places:
            places.extend(map([spec.name for spec in header.features].index, inliner.names))
        return np.frombuffer(payload, np.int64, max(places) + 1).take(places)

    def margin(row: Array) -> float:
        if (key := row.tobytes()) not in margins:
            margins[key] = inliner.margin(row)
        return margins[key]

    done = replay(
        job,
        overrides=lambda header, payload, _: override(row_of(header, payload)),
        otherwise=lambda header, payload, _: margin(row_of(header, payload)) > 0,
        named=True,
    )
    assert done.call_sites, "an inliner's decisions have call sites"
    asked = numbers(done.exchange.columns())
    features = np.array([asked.get(name, ()) for name in inliner.names], np.int64).T
    return Rollout(
        pd.DataFrame(vars(done.call_sites) | asked),
        features,
        np.array([margin(row) for row in features]),
        np.array(done.exchange.decisions, bool),
        asked.get(str(job.advisor.default), np.zeros(0)) != 0,
        function_sizes(done.output),
        done.output,
        done.frames,
    )
