"""Run the same rows through every stage that can execute."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mlgoscope.checks.subject import Subject
from mlgoscope.core.errors import CrashError, MlgoscopeError
from mlgoscope.core.progress import tracked
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.engines.binding import with_unused
from mlgoscope.engines.cpp import CompiledHeader
from mlgoscope.engines.engine import Native, engine_for, jit_stage, result_spec
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import take
from mlgoscope.lowering.stages import Lowering

_ROWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Reportable):
    """Whether the stages of a lowering all give the same results."""

    rows: int
    first_difference: str | None
    """The first stage whose result is not the evaluator's."""
    stages: pd.DataFrame

    @property
    def verdict(self) -> str:
        if self.first_difference:
            return f"The first stage that differs is {self.first_difference}."
        ran = int(self.stages["result"].str.startswith("same").sum())
        return f"{ran} of {len(self.stages)} stages could run, and all agree on {self.rows:,} rows."

    def _report(self) -> Iterator[Block]:
        yield Heading(self.verdict)
        yield self.stages


def verify_stages(subject: Subject, lowering: Lowering) -> Verification:
    model = subject.model
    graph = model.require_graph("Verifying stages")
    chosen = np.unique(np.linspace(0, len(subject.rows) - 1, _ROWS).astype(int))
    feeds, rows = take(subject.rows.feeds, chosen), len(chosen)
    expected, inputs = engine_for(model)(feeds, rows), with_unused(model, feeds, rows)

    def outcome(run: Native) -> str:
        try:
            differing = np.flatnonzero(Outputs.of(run(inputs, rows)).strays_from(expected))
        except CrashError as error:
            return f"differs: {error}"
        except MlgoscopeError as error:
            return f"not run: {error}"
        if len(differing):
            return (
                f"differs in {len(differing):,} rows, first in row"
                f" {subject.rows.numbers[chosen[differing[0]]]}"
            )
        return "same"

    results: list[tuple[str, str]] = []
    previous = ""
    for stage in tracked(lowering.stages, "Verifying", len(lowering.stages)):
        if "emitc" in stage.dialects:
            result = "not run: EmitC runs only as C++"
        else:
            result = (
                results[-1][1] if stage.text == previous else outcome(jit_stage(stage.text, graph))
            )
        previous = stage.text
        results.append((stage.title, result))
    if lowering.cpp:
        header = partial(CompiledHeader, lowering.cpp, len(graph.inputs), result_spec(graph))
        results.append(("C++", outcome(lambda inputs, rows: header().run(inputs, rows))))
    first = next((name for name, result in results if result.startswith("differs")), None)
    return Verification(rows, first, pd.DataFrame(results, columns=["stage", "result"]))
