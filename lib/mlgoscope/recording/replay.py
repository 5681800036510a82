"""Compile a module again, with some of its answers overridden.

Compiles are deterministic, so the same first answers bring the same next question. Blame,
reversal, pricing and the code views all rest on that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlgoscope.corpus.log_format import LogHeader
from mlgoscope.corpus.recording_format import CallSites
from mlgoscope.recording.jobs import Job
from mlgoscope.toolchain.channel import Decider, Exchange
from mlgoscope.toolchain.listings.lines import Text
from mlgoscope.toolchain.remarks.frames import frame_sizes
from mlgoscope.toolchain.remarks.inlinings import INLINER_REMARKS

Overrides = Callable[[LogHeader, bytes, int], float | None]
"""As a `Decider`, but None leaves the question to someone else."""


@dataclass(frozen=True)
class Replay:
    """What one compile was asked and answered, and the object that came of it."""

    exchange: Exchange
    call_sites: CallSites | None
    output: bytes
    remarks: bytes

    @property
    def frames(self) -> dict[str, int]:
        """Each function's stack frame, if the replay was `named`."""
        return frame_sizes(self.remarks)


def opening_with(answers: Sequence[float]) -> Overrides:
    return lambda header, payload, index: answers[index] if index < len(answers) else None


def replay(
    job: Job,
    overrides: Overrides,
    otherwise: Decider | None,
    named: bool = False,
    form: Text | None = None,
    on_answer: Callable[[float], object] = lambda answer: None,
) -> Replay:
    """`otherwise` takes the other decisions; if it is None, the heuristic does.

    With `named`, the result has each decision's call site, which makes the compile slower.
    With a `form`, its output is that text, and its remarks tell what was inlined where.
    """
    with job.prepared(form) as (step, _):
        fallback = otherwise or step.heuristic

        def decide(header: LogHeader, payload: bytes, index: int) -> float:
            if (answer := overrides(header, payload, index)) is None:
                answer = fallback(header, payload, index)
            on_answer(answer)
            return answer

        is_capped = bool(job.policy or otherwise)
        flags = step.for_llvm(job.llvm_flags) if is_capped else step.uncapping_flags
        if form:
            flags += step.remark_flags(INLINER_REMARKS)
        if named:
            exchange, sites = step.logged(decide, flags, reads_default=otherwise is None)
        else:
            exchange, sites = step.ask(decide, otherwise is None, flags), None
        return Replay(exchange, sites, step.output.read_bytes(), step.remarks())
