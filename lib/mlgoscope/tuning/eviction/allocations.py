"""Allocate a module's registers again and again. This is what a worker runs.

Eviction comes after the optimiser, so these compiles start from IR that has been through it, and
that holds only the functions being tried. They only guide the search: what is kept is measured by
the build's own commands.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.spill_cost import FunctionCost
from mlgoscope.toolchain.channel import Decider, Exchange
from mlgoscope.toolchain.listings.llvm_ir import read_ir, with_only
from mlgoscope.toolchain.remarks.spills import spill_costs
from mlgoscope.toolchain.steps import Compile
from mlgoscope.tuning.eviction.scorer import MASK, WEIGHTS, slot_values, terms

_SAMPLED_ROWS = 300
_DISTANCE = 1.0
"""How far each weight is varied. Even so, half of the trials change no cost."""

Trials = list[tuple[FunctionCost, float, float, Array]]
"""Each function, its two costs, and the unit vector from the second's choices to the first's."""


class OptimisedModule(NamedTuple):
    """A module as the optimiser leaves it, with the length of each function that asks."""

    job: Job
    ir: str
    lines: dict[FunctionCost, int]


def optimised(job: Job, asking: Collection[FunctionCost]) -> OptimisedModule:
    with job.prepared("bare ir") as (step, _):
        step.plain()
        ir = with_only({each.symbol for each in asking}, os.fsdecode(step.output.read_bytes()))
    listings = read_ir(ir)
    lines = {each: len(listings[each.symbol].lines) for each in asking if each.symbol in listings}
    return OptimisedModule(job, ir, lines)


def sampled_leads(module: OptimisedModule) -> list[Array]:
    """In some decisions of the job's policy, the chosen slot's terms less each legal rival's."""
    decide, exchange, leads = module.job.decider(), Exchange(), list[Array]()
    assert decide
    _allocate(module.job, module.ir, decide, exchange)
    rows, chosen = exchange.columns(), np.array(exchange.decisions, int)
    for row in range(0, len(chosen), 1 + len(chosen) // _SAMPLED_ROWS):
        slots = terms(slot_values({name: rows[name][row : row + 1] for name in rows})[0])
        leads += list(slots[chosen[row]] - slots[np.flatnonzero(rows[MASK][row])])
    return leads


def tried(module: OptimisedModule, drawn: list[FunctionCost], weights: Array, seed: int) -> Trials:
    """Allocate each function with the weights moved in a random direction, and in its opposite."""
    rng = np.random.default_rng(seed)
    moves = {each.symbol: rng.normal(0, _DISTANCE, WEIGHTS) for each in drawn}
    ir, towards = with_only(moves, module.ir), defaultdict[str, Array](lambda: np.zeros(WEIGHTS))

    def costs(sign: int) -> dict[str, float]:
        def decide(header: LogHeader, payload: bytes, index: int) -> int:
            function, row = exchange.contexts[-1][0], header.columns(payload)
            legal = np.flatnonzero(row[MASK])
            slots = terms(slot_values(row)[0])[legal]
            chosen = (slots @ (weights + sign * moves.get(function, 0))).argmax()
            if (lead := slots[chosen] - slots[(slots @ weights).argmax()]).any():
                towards[function] += sign * lead / np.linalg.norm(lead)
            return int(legal[chosen])

        exchange = Exchange()
        return spill_costs(_allocate(module.job, ir, decide, exchange))

    along, against = costs(1), costs(-1)
    return [
        (f, along.get(f.symbol, 0), against.get(f.symbol, 0), towards[f.symbol] / length)
        for f in drawn
        if (length := np.linalg.norm(towards[f.symbol]))
    ]


def _allocate(job: Job, ir: str, decide: Decider, exchange: Exchange) -> bytes:
    """Returns the allocator's remarks."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "optimised.ll")
        path.write_bytes(os.fsencode(ir))
        module = replace(job.module.reading("ir"), source=str(path))
        step = Compile(job.clang, job.advisor, Path(scratch), module)
        flags = step.remark_flags(str(job.advisor.cost_remarks))
        step.ask(decide, flags=[*flags, *step.for_llvm(job.llvm_flags)], exchange=exchange)
        return step.remarks()
