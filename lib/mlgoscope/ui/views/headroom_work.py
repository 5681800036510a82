"""One run of Compile's search for the best decisions, in the background."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mlgoscope.core.progress import stop_if_cancelled
from mlgoscope.corpus.recording_format import LinkedSizes
from mlgoscope.headroom_search.folder import HeadroomFolder, Step
from mlgoscope.headroom_search.headroom import HeadroomRun
from mlgoscope.headroom_search.result import Headroom
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.recording import Recording
from mlgoscope.ui.state.results import TaskRun
from mlgoscope.ui.state.workspace import Workspace

_POLL_SECONDS = 0.2


@dataclass(eq=False)
class HeadroomWork:
    """What to search, and how far it has got. Calling it searches."""

    space: Workspace
    recording: Recording
    minutes: float
    """It may change while the search runs."""
    earlier: Headroom | None
    """A finished search of the same recording, to carry on from."""
    after: Sequence[TaskRun[Any]]
    """The work that has to end first."""
    start: LinkedSizes | None = None
    """The heuristic's and the policy's, once the search has begun."""
    began: float = 0
    rounds: list[Step] = field(default_factory=list)

    def __call__(self) -> Headroom:
        for run in self.after:
            while run.is_running:
                stop_if_cancelled()
                run.wait(_POLL_SECONDS)
        compiled, folder = self.recording.compiled, self.space.new_folder() / "searched"
        if self.earlier:  # In a copy, so that its own files stay as its figures describe them.
            shutil.copytree(self.earlier.folder.path, folder)
            self.rounds += self.earlier.rounds
        self.began, self.start = time.time(), compiled.repeated.measurement.linked
        with Workers() as workers:
            # With the same seed, searching further would repeat its first trials.
            seed = len(self.rounds)
            search = HeadroomRun(compiled, HeadroomFolder(folder), workers, seed, self.began)
            return search.result(None, lambda: self.began + 60 * self.minutes, self.rounds.append)

    def rounds_until_now(self) -> list[Step]:
        """Only those that gain are reported, so one is added for the present."""
        assert self.start
        rounds, policy = list(self.rounds), self.start.policy_bytes
        before = self.earlier.rounds[-1].seconds if self.earlier and self.earlier.rounds else 0
        best = rounds[-1].best_bytes if rounds else policy
        return [*rounds, Step(before + time.time() - self.began, best, policy)]
