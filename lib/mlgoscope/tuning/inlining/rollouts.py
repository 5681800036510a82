"""Compile one module with the network that is being tuned deciding."""

from collections.abc import Callable

import numpy as np

from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.ir.specs import Array
from mlgoscope.pricing.rollouts import Rollout
from mlgoscope.recording.jobs import Job
from mlgoscope.recording.objects import Object
from mlgoscope.recording.replay import replay
from mlgoscope.tuning.inlining.inliner import Inliner

Override = Callable[[Array], int | None]
"""From a row's features to an answer in place of the network's, if there is one."""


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
    exchange, header = done.exchange, done.exchange.header
    favour = [margin(row_of(header, payload)) for payload in exchange.payloads] if header else []
    decisions, made = np.array(exchange.decisions), Object(done.output, done.frames)
    return Rollout.of(done.call_sites, exchange.columns(), np.array(favour), decisions, made)
