"""Run the same rows through every stage that can execute."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mlgoscope.checks.subject import Subject
from mlgoscope.core.errors import CrashError, MlgoscopeError, NoRoomError
from mlgoscope.core.progress import tracked
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.engines.cpp import CompiledHeader, UncompilableError
from mlgoscope.engines.engine import Native, engine_for, jit_stage, result_spec, with_unused
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import take
from mlgoscope.lowering.stages import Lowering

_ROWS = 1000


class _Outcome(NamedTuple):
    """How one stage's results compared with the model's."""

    state: Literal["same", "differs", "failed", "not run"]
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.state}: {self.detail}" if self.detail else self.state


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Reportable):
    """The verdict on whether all stages of a lowering give the same results."""

    rows: int
    first_difference: str | None
    """The first stage that failed, was skipped, or whose result is not the evaluator's."""
    stages: pd.DataFrame
    ok: bool
    """Whether some stage ran, and nothing is wrong with any."""
    verdict: str

    def _report(self) -> Iterator[Block]:
        yield Heading(self.verdict)
        yield self.stages


def verify_stages(subject: Subject, lowering: Lowering) -> Verification:
    model = subject.model
    graph = model.require_graph("Verifying stages")
    chosen = np.unique(np.linspace(0, len(subject.rows) - 1, _ROWS).astype(int))
    feeds, rows = take(subject.rows.feeds, chosen), len(chosen)
    expected, inputs = engine_for(model)(feeds, rows), with_unused(model, feeds, rows)

    def outcome(run: Native) -> _Outcome:
        try:
            differing = np.flatnonzero(Outputs.of(run(inputs, rows)).strays_from(expected))
        except (CrashError, UncompilableError) as error:
            return _Outcome("failed", str(error))
        except NoRoomError:
            raise
        except MlgoscopeError as error:
            return _Outcome("not run", str(error))
        if len(differing):
            first = subject.rows.numbers[chosen[differing[0]]]
            return _Outcome("differs", f"in {len(differing):,} rows, first in row {first}.")
        return _Outcome("same")

    results: dict[str, _Outcome] = {}
    by_text: dict[str, _Outcome] = {}
    for stage in tracked(lowering.stages, "Verifying", len(lowering.stages)):
        if stage.skipped:
            results[stage.title] = _Outcome("failed", stage.skipped)
        elif "emitc" in stage.dialects:
            results[stage.title] = _Outcome("not run", "EmitC runs only as C++")
        else:
            if stage.text not in by_text:
                by_text[stage.text] = outcome(jit_stage(stage.text, graph))
            results[stage.title] = by_text[stage.text]
    if lowering.cpp:
        header = partial(CompiledHeader, lowering.cpp, len(graph.inputs), result_spec(graph))
        results["C++"] = outcome(lambda inputs, rows: header().run(inputs, rows))
    elif lowering.failure and not lowering.stops_early:
        step = lowering.failed_step
        title = f"{len(lowering.stages):02d}-{step.name}" if step else "C++"
        results[title] = _Outcome("failed", lowering.failure)
    return _judged(results, rows)


def _judged(results: dict[str, _Outcome], rows: int) -> Verification:
    stages = pd.DataFrame({"stage": list(results), "result": list(map(str, results.values()))})
    for title, outcome in results.items():
        if outcome.state in ("differs", "failed"):
            return Verification(rows, title, stages, False, f"Stage {title} {outcome}")
    ran = sum(outcome.state == "same" for outcome in results.values())
    if not ran:
        return Verification(rows, None, stages, False, "No stage could run, so none is verified.")
    verdict = f"{ran} of {len(results)} stages could run, and all agree on {rows:,} rows."
    if "C++" in results and results["C++"].state != "same":
        verdict += f" The C++ was {results['C++']}"
    return Verification(rows, None, stages, True, verdict)
