"""Compile one module with a network deciding, and note what came of each decision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlgoscope.compiler.jobs import Job
from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.tuning.function_sizes import FunctionSizes, function_sizes
from mlgoscope.tuning.inliner import Inliner

Override = Callable[[Array], int | None]
"""From a row's features to an answer in place of the network's, if there is one."""


@dataclass(frozen=True, eq=False)
class Rollout:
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
    asked: list[tuple[Array, float]] = []
    columns: list[int] = []

    def decide(header: LogHeader, payload: bytes, index: int) -> float:
        if not columns:
            columns.extend(map([spec.name for spec in header.features].index, inliner.names))
        row = np.frombuffer(payload, np.int64, max(columns) + 1).take(columns)
        margin, answer = inliner.margin(row), override(row)
        asked.append((row, margin))
        return int(margin > 0 if answer is None else answer)

    with job.prepared() as (step, _):
        exchange, sites = step.logged(decide)
        assert sites, "an inliner's decisions have call sites"
        return Rollout(
            pd.DataFrame(vars(sites) | numbers(exchange.columns())),
            np.array([row for row, _ in asked], np.int64).reshape(len(asked), len(inliner.names)),
            np.array([margin for _, margin in asked]),
            np.array(exchange.decisions, bool),
            exchange.columns().get(str(job.advisor.default), np.zeros(0)).ravel() != 0,
            function_sizes(step.output),
            step.output.read_bytes(),
        )


def numbers(columns: Columns) -> dict[str, Array]:
    """The features that are one number a row, which leaves out embeddings."""
    return {name: values.ravel() for name, values in columns.items() if values.size == len(values)}
