"""A network against its own rules, on code that it saw and on code that it did not."""

from dataclasses import dataclass
from functools import cache

import msgspec
import numpy as np

from mlgoscope.core.tools import SAMPLES
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import engine_for
from mlgoscope.models.model import Model

NETWORK = "sample-size-1"
CONTEST = SAMPLES / f"{NETWORK}.sizes.json"

_ROWS = 3000


@dataclass(frozen=True)
class Project:
    """A real project's linked bytes under the heuristic, the network and its rules."""

    name: str
    was_seen: bool
    heuristic: int
    network: int
    rules: int


@dataclass(frozen=True)
class Contest:
    """Measurements that take too long, and too much source, to make in a lesson."""

    compiler: str
    rules: list[str]
    otherwise: int
    projects: list[Project]

    def total(self, was_seen: bool) -> Project:
        own = [each for each in self.projects if each.was_seen == was_seen]
        sizes = zip(*((each.heuristic, each.network, each.rules) for each in own), strict=True)
        return Project("together", was_seen, *map(sum, sizes))


@cache
def contest() -> Contest:
    return msgspec.json.decode(CONTEST.read_bytes(), type=Contest)


def changed_in_disguise(model: Model, corpus: Corpus) -> dict[str, float]:
    """For each of the largest modules, the share of all decisions that change if every call is
    said to be in that one. The calls themselves stay as they are."""
    batch, feeds = Binding(model, corpus).sample(_ROWS)
    count, run = len(batch["row"]), engine_for(model)
    names = [name for name in model.advisor.module_wide if name in feeds]
    modules, firsts, rows = np.unique(batch["module"], return_index=True, return_counts=True)
    honest, shares = run(feeds, count), {}
    for module in np.argsort(-rows, kind="stable")[:6]:
        disguise = {name: feeds[name][[firsts[module]] * count] for name in names}
        changed = run(feeds | disguise, count).differs_from(honest, model.decision_kind)
        shares[str(modules[module]).removesuffix(".log")] = float(changed.mean())
    return shares
