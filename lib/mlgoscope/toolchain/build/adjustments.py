"""What was skipped, dropped or replaced in a build, so that each is said once."""

from mlgoscope.core.errors import listing

DROPPED_POLICY = "Flags that select a policy were dropped, so that the baseline is the heuristic"


class Adjustments:
    """The ways in which a build had to be changed to be measured, each with its cases."""

    def __init__(self) -> None:
        self._items: dict[str, dict[str, None]] = {}

    def note(self, what: str, item: str) -> None:
        self._items.setdefault(what, {})[item] = None

    def __contains__(self, what: str) -> bool:
        return what in self._items

    def sentences(self) -> list[str]:
        return [f"{what}: {listing(items, 20)}." for what, items in self._items.items()]
