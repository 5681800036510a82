"""Between a search's modules and the sources of exceptions.csv, as a plugin will match them."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from mlgoscope.deploy.exception_lists import Answers, Exceptions, source_called
from mlgoscope.headroom_search.trials import exceptions_in
from mlgoscope.pricing.rollouts import Rollout
from mlgoscope.toolchain.build.modules import Module


class Sources:
    """The names under which a build's sources stand in the file."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._paths = {name: module.path for name, module in modules.items()}
        by_path = _endings({path: name.count("/") + 1 for name, path in self._paths.items()})
        self.names = {name: by_path[path] for name, path in self._paths.items()}
        """By module."""

    def answers_for(self, module: str, exceptions: Exceptions) -> Answers:
        source = source_called(self._paths[module], exceptions)
        return exceptions[source] if source else {}

    def exceptions_of(self, rollouts: Mapping[str, Rollout], earlier: Exceptions) -> Exceptions:
        """What `earlier` has for the sources that were not searched is kept."""
        found: dict[str, Answers] = {}
        for module in self._paths.keys() - rollouts.keys():
            found[self.names[module]] = self.answers_for(module, earlier)
        searched: dict[str, Answers] = {}
        for module, rollout in rollouts.items():
            name = self.names[module]
            searched[name] = {**searched.get(name, {}), **exceptions_in(rollout)}
        listed = {name: answers for name, answers in (found | searched).items() if answers}
        # Unless it is listed too, tests/main.c would get the answers of main.c.
        matched = (self.names[n] for n, path in self._paths.items() if source_called(path, listed))
        return {name: listed.get(name, {}) for name in matched}

    def holding(self, exceptions: Exceptions, rollouts: Mapping[str, Rollout]) -> int:
        """How many of the entries name a call that is still asked about."""
        found = set()
        for module, rollout in rollouts.items():
            if source := source_called(self._paths[module], exceptions):
                found |= {(source, call) for call in exceptions[source].keys() & rollout.calls}
        return len(found)


def _endings(lengths: Mapping[Path, int]) -> dict[Path, str]:
    """The last parts of each path, and more of them where two would be the same."""
    names = {path: "/".join(path.parts[1:][-length:]) for path, length in lengths.items()}
    counts = Counter(names.values())
    if len(counts) == len(names):
        return names
    return _endings({path: n + (counts[names[path]] > 1) for path, n in lengths.items()})
