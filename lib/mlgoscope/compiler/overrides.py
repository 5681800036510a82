"""What one inlining decision really costs: reverse it, and compile again."""

from pathlib import Path

from mlgoscope.compiler.deciders import scripted
from mlgoscope.compiler.jobs import Job
from mlgoscope.compiler.sizes import measure
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.loading import read_corpus
from mlgoscope.corpus.recording_format import Size


def size_with_override(job: Job, log_path: Path, observation: int) -> Size:
    """Earlier decisions are replayed. Later ones are taken afresh, since their features change."""
    if not job.advisor.call_site_remarks:
        raise MlgoscopeError("Only an inlining decision can be reversed.")
    if job.is_lto:
        raise MlgoscopeError("Under LTO an object has no size, so a reversal cannot be priced.")
    log = read_corpus([log_path])
    if not 0 <= observation < len(log):
        raise MlgoscopeError(
            f"{job.unit.module} has no observation {observation}; it has {len(log):,}."
        )
    script = log.to_columns([job.advisor.decision_name])[job.advisor.decision_name].ravel().tolist()
    script[observation:] = [1 - script[observation]]
    with job.prepared() as (step, _):
        decide = job.decider() or step.heuristic
        # A policy reads the block count, which LLVM 19's default would displace.
        flags = step.uncapping_flags if job.policy is None else []
        step.ask(scripted(script, decide), job.policy is None, flags)
        return measure(step.output)
