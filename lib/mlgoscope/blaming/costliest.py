"""Among a blamed callee's decisions, find the one whose reversal saves the most."""

from functools import partial

from mlgoscope.blaming.departures import DepartingModule
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.reversal import Reversal, reverse


def costliest_reversal(compiled: CompiledBuild, module: str, callee: str) -> tuple[int, Reversal]:
    """That decision's observation, and its reversal. Each departure at the callee is tried."""
    departing = DepartingModule(compiled.module(module))
    calls = zip(departing.departures.tolist(), departing.callees, strict=True)
    observations = [observation for observation, name in calls if name == callee]
    with Workers(as_threads=True) as workers:
        work = [partial(reverse, compiled, module, each) for each in observations]
        reversals = workers.results("Reversing each decision", work)
    return min(
        zip(observations, reversals, strict=True),
        key=lambda each: (sum(each[1].target_bytes.values()), each[1].object_bytes),
    )
