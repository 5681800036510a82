"""One compile of a module by an inliner: each decision, and what each function came to."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.corpus.recording_format import CallSites
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.recording.objects import Object
from mlgoscope.toolchain.binaries.function_sizes import FunctionSizes, function_sizes

OF_THE_MODULE = ("node_count", "edge_count")
"""Any reversal changes these features at all the later sites."""
OF_EARLIER_SITES = (
    "callee_users", "last_call_to_static_bonus", "cost_estimate", "threshold",
    "caller_basic_block_count", "caller_conditionally_executed_blocks",
)  # fmt: skip
"""Answering a callee's or a caller's first site otherwise changes these at its later ones."""


class Call(NamedTuple):
    """A question of the inliner's, by names that hold from one compile to the next."""

    caller: str
    callee: str
    number: int
    """It counts the questions about this caller and callee, from 1."""


@dataclass(frozen=True, eq=False)
class Rollout:
    """One compile of a module under a policy, some of whose answers may have been overridden."""

    rows: pd.DataFrame
    """Each decision's call site, and all that the compiler said about it."""
    margins: Array
    """How strongly the policy favoured inlining."""
    decisions: Array
    sizes: FunctionSizes
    output: bytes
    frames: dict[str, int]

    @classmethod
    def of(
        cls, sites: CallSites, asked: Columns, margins: Array, decisions: Array, made: Object
    ) -> "Rollout":
        rows, sizes = pd.DataFrame(vars(sites) | numbers(asked)), function_sizes(made.content)
        return cls(rows, margins, decisions.astype(bool), sizes, made.content, dict(made.frames))

    @property
    def object(self) -> Object:
        return Object(self.output, self.frames, set(self.callees))

    @property
    def call_sites(self) -> CallSites:
        return CallSites(**{name: self.rows[name].tolist() for name in CALL_SITE})

    @property
    def overridden(self) -> list[int]:
        """The rows whose answer is not the policy's."""
        return list(np.flatnonzero(self.decisions != (self.margins > 0)).tolist())

    @cached_property
    def heuristic(self) -> Array:
        return np.asarray(self.rows.get(str(INLINER.default), []), bool)

    @cached_property
    def callers(self) -> list[str]:
        return self.rows["caller"].tolist()

    @cached_property
    def callees(self) -> list[str]:
        return self.rows["callee"].tolist()

    @property
    def answers(self) -> Iterator[tuple[str, str, bool]]:
        """Each row's caller and callee, and whether it was inlined."""
        return zip(self.callers, self.callees, self.decisions.tolist(), strict=True)

    @cached_property
    def calls(self) -> list[Call]:
        asked: Counter[tuple[str, str]] = Counter()
        calls = []
        for pair in zip(self.callers, self.callees, strict=True):
            asked[pair] += 1
            calls.append(Call(*pair, asked[pair]))
        return calls

    @cached_property
    def sites(self) -> dict[str, list[int]]:
        """The rows of each callee."""
        groups = self.rows.groupby("callee").indices
        return {str(callee): np.asarray(rows).tolist() for callee, rows in groups.items()}


def numbers(columns: Columns) -> dict[str, Array]:
    """The features that are one number a row, which leaves out embeddings."""
    return {name: values.ravel() for name, values in columns.items() if values.size == len(values)}
