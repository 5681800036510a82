"""What one inlining decision really costs: reverse it, and compile again."""

import tempfile
from pathlib import Path

from mlgoscope.advisors import INLINER
from mlgoscope.compiler.compiles import Compiler
from mlgoscope.compiler.deciders import Policy, heuristic, scripted
from mlgoscope.compiler.jobs import Job
from mlgoscope.compiler.sizes import Size, measure
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.loading import read_corpus


def size_with_override(job: Job, observation: int) -> Size:
    """Earlier decisions are replayed. Later ones are taken afresh, since their features change."""
    if job.advisor != INLINER.name:
        raise MlgoscopeError("Only an inlining decision can be reversed.")
    log = read_corpus([job.path(".log")])
    if not 0 <= observation < len(log):
        raise MlgoscopeError(
            f"{job.unit.module} has no observation {observation}; it has {len(log):,}."
        )
    script = (
        log.to_columns([INLINER.decision.name])[INLINER.decision.name]
        .ravel()
        .tolist()[: observation + 1]
    )
    script[-1] = 1 - script[-1]
    decide = Policy(job.policy, INLINER) if job.policy else heuristic(job.clang)
    with tempfile.TemporaryDirectory() as scratch:
        compiler = Compiler(job.clang, job.unit, Path(scratch))
        # A policy reads the block count that LLVM 19's default would displace.
        compiler.ask(
            INLINER,
            scripted(script, decide),
            default=not (job.policy and job.clang.misplaces_default),
        )
        return measure(compiler.object)
