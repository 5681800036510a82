"""Allocate a module's registers again and again. This is what a worker runs.

Eviction comes after the optimiser, so these compiles start from IR that has been through it, and
that holds only the functions that ask. They only guide the search: what is kept is measured by the
build's own commands.
"""

import os
import tempfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array
from mlgoscope.models.model import Model
from mlgoscope.recording.jobs import Job
from mlgoscope.toolchain.channel import Decider, Exchange
from mlgoscope.toolchain.listings.llvm_ir import with_only
from mlgoscope.toolchain.remarks.spills import call_counts, spill_costs
from mlgoscope.toolchain.steps import Compile
from mlgoscope.tuning.eviction.scorer import MASK, WEIGHTS, choice, slot_values

_SAMPLED_ROWS = 300


class Cost(NamedTuple):
    """One function's spill cost for one call, and its calls if a profile counts them."""

    cost: float
    calls: int | None


@dataclass(frozen=True)
class OptimisedModule:
    """A module as the optimiser leaves it, and a sample of what its allocation asks."""

    job: Job
    ir: str
    decisions: int
    values: Array
    legal: Array
    chosen: Array


def optimised(job: Job, policy: Model | None, kept: Collection[str]) -> OptimisedModule | None:
    """None if the `kept` functions ask nothing. Without a policy, the least used range goes."""
    with job.prepared("bare ir") as (step, _):
        step.plain()
        ir = with_only(kept, os.fsdecode(step.output.read_bytes()))
    exchange, deciding = Exchange(), replace(job, policy=policy)
    _allocate(deciding, ir, deciding.decider() or _least_used, exchange)
    if not (count := len(exchange.decisions)):
        return None
    every = slice(None, None, 1 + count // _SAMPLED_ROWS)
    rows = {name: values[every] for name, values in exchange.columns().items()}
    legal, chosen = rows[MASK][:, 0] != 0, np.array(exchange.decisions, int)[every]
    ir = with_only({function for function, _ in exchange.asked}, ir)
    return OptimisedModule(deciding, ir, count, slot_values(rows), legal, chosen)


def direction(seed: int, function: str) -> Array:
    """Where one step moves the weights in one function."""
    return np.random.default_rng([seed, zlib.crc32(function.encode())]).normal(size=WEIGHTS)


def varied_costs(job: Job, ir: str, weights: Array, seed: int, distance: float) -> dict[str, Cost]:
    """Each function that asks is allocated with the weights moved in its own `direction`."""
    exchange = Exchange()
    varied: dict[str, Array] = {}

    def decide(header: LogHeader, payload: bytes, index: int) -> int:
        if (function := exchange.contexts[-1][0]) not in varied:
            varied[function] = weights + distance * direction(seed, function)
        return choice(varied[function], header.columns(payload))

    remarks = _allocate(job, ir, decide, exchange)
    costs, calls = spill_costs(remarks), call_counts(remarks)
    return {name: Cost(costs.get(name, 0), calls.get(name)) for name in varied}


def _least_used(header: LogHeader, payload: bytes, index: int) -> int:
    row = header.columns(payload)
    density = np.nan_to_num(row["use_def_density"].ravel(), nan=2)
    # Among equals it evicts nothing, since ranges could otherwise evict each other for long.
    return len(density) - 1 - int(np.where(row[MASK].ravel() != 0, density, np.inf)[::-1].argmin())


def _allocate(job: Job, ir: str, decide: Decider, exchange: Exchange) -> bytes:
    """Returns the allocator's remarks."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "optimised.ll")
        path.write_bytes(os.fsencode(ir))
        module = replace(job.module.reading("ir"), source=str(path))
        step = Compile(job.clang, job.advisor, Path(scratch), module)
        flags = [*step.remark_flags(str(job.advisor.cost_remarks)), *step.hotness_flags()]
        step.ask(decide, flags=[*flags, *step.for_llvm(job.llvm_flags)], exchange=exchange)
        return step.remarks()
