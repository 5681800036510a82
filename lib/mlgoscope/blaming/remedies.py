"""For a blamed callee, find the change of decisions that saves the most."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from mlgoscope.blaming.departures import DepartingModule
from mlgoscope.core.errors import counted
from mlgoscope.core.names import demangled
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.executors import in_threads
from mlgoscope.recording.reversal import Reversal, answer_every_call, reverse, reverse_together

_AT_EVERY_CALL = {0: "Inlining it nowhere", 1: "Inlining it everywhere"}


class Remedy(NamedTuple):
    """Other answers at one callee's calls, and what they were measured to do."""

    change: str
    """In words that can begin a sentence."""
    reversal: Reversal

    @property
    def saved_bytes(self) -> int:
        """In the targets, or in the objects if no target could be measured."""
        linked = self.reversal.target_bytes
        return -(sum(linked.values()) if linked else self.reversal.object_bytes)


def departures_at(compiled: CompiledBuild, module: str, callee: str) -> list[int]:
    """The observations at which the policy does not answer as the heuristic for this callee."""
    departing = DepartingModule(compiled.module(module))
    calls = zip(departing.departures.tolist(), departing.callees, strict=True)
    return [observation for observation, name in calls if demangled(name) == callee]


def best_remedy(compiled: CompiledBuild, module: str, callee: str) -> Remedy:
    """Of equally good ones, that which changes the fewest decisions. It may save nothing."""
    changes = list(_changes(compiled, module, departures_at(compiled, module, callee)))
    tried = in_threads(lambda each: Remedy(each[0], each[1]()), changes, None, "Trying changes")
    return min(
        (each for each in tried if each.reversal.modules),
        key=lambda each: (len(each.reversal.problems), -each.saved_bytes, each.reversal.decisions),
    )


def _changes(
    compiled: CompiledBuild, module: str, departures: list[int]
) -> Iterator[tuple[str, Callable[[], Reversal]]]:
    """A callee is deleted only once all its calls are inlined, so single calls can mislead."""
    for observation in departures:
        yield "Reversing one call", partial(reverse, compiled, module, observation)
    if len(departures) > 1:
        together = partial(reverse_together, compiled, module, departures)
        yield f"Following the heuristic at {counted(len(departures), 'call')}", together
    sites = compiled.records[module].call_sites
    if sites and sites.callee[departures[0]]:
        for answer, change in _AT_EVERY_CALL.items():
            yield change, partial(answer_every_call, compiled, module, departures[0], answer)
