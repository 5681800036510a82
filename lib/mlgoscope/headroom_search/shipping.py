"""Between a search's modules and the sources of exceptions.csv, as a plugin will match them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from mlgoscope.deploy.exception_lists import Answers, Exceptions, source_called
from mlgoscope.headroom_search.trials import exceptions_in
from mlgoscope.pricing.rollouts import Rollout
from mlgoscope.toolchain.build.modules import Module


class Sources:
    """The names under which a build's sources stand in the file."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._paths = {name: module.path for name, module in modules.items()}
        namesakes: dict[str, set[Path]] = {}
        for path in self._paths.values():
            namesakes.setdefault(path.name, set()).add(path)
        self._names = {
            name: _ending(path, name.count("/") + 1, namesakes[path.name] - {path})
            for name, path in self._paths.items()
        }

    def answers_for(self, module: str, exceptions: Exceptions) -> Answers:
        source = source_called(self._paths[module], exceptions)
        return exceptions[source] if source else {}

    def exceptions_of(self, rollouts: Mapping[str, Rollout], earlier: Exceptions) -> Exceptions:
        """What `earlier` has for the sources that were not searched is kept."""
        found: dict[str, Answers] = {}
        for module in self._paths.keys() - rollouts.keys():
            found[self._names[module]] = self.answers_for(module, earlier)
        searched: dict[str, Answers] = {}
        for module, rollout in rollouts.items():
            name = self._names[module]
            searched[name] = {**searched.get(name, {}), **exceptions_in(rollout)}
        return {name: answers for name, answers in (found | searched).items() if answers}

    def holding(self, exceptions: Exceptions, rollouts: Mapping[str, Rollout]) -> int:
        """How many of the entries name a call that is still asked about."""
        found = set()
        for module, rollout in rollouts.items():
            if source := source_called(self._paths[module], exceptions):
                found |= {(source, call) for call in exceptions[source].keys() & rollout.calls}
        return len(found)


def _ending(path: Path, length: int, others: Iterable[Path]) -> str:
    """Its path in the project, with more of its folders if another source ends in the same way."""
    while any(other.parts[-length:] == path.parts[-length:] for other in others):
        length += 1
    return "/".join(path.parts[1:][-length:])
