"""What each model is read with: one of the visitor's advisor files, and names for its columns."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from mlgoscope.advisors import Advisor, load_advisor
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.state.results import Kept, kept
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.shelves import Item, Shelf
from mlgoscope.ui.state.sources import ModelSelection


@dataclass(eq=False)
class AdvisorChoices:
    """An advisor belongs to its model, so choosing another model leaves it behind."""

    shelf: Shelf
    given: Item | None
    """What the command line named."""
    by_model: dict[Hashable, Setting[Item | None]] = field(default_factory=dict)
    loaded: Kept[Advisor] = kept()

    @property
    def offered(self) -> list[Item]:
        return [*filter(None, [self.given]), *reversed(self.shelf.items.values())]

    def choice_for(self, source: ModelSelection) -> Setting[Item | None]:
        given = self.given if _takes_what_was_given(source) else None
        return self.by_model.setdefault(source.chosen, Setting(given))

    def load(self, item: Item) -> Advisor:
        return self.loaded.of(item, lambda: load_advisor(str(item.paths[0])))


@dataclass(eq=False)
class FeatureChoices:
    """The names that were typed for the columns of each model's packed input."""

    given: str
    """What the command line named."""
    by_model: dict[Hashable, Setting[str]] = field(default_factory=dict)

    def choice_for(self, source: ModelSelection) -> Setting[str]:
        given = self.given if _takes_what_was_given(source) else ""
        return self.by_model.setdefault(source.chosen, Setting(given))

    def names_for(self, item: Item | str, beside: Model) -> str | None:
        """A model that has no names of its own takes those of the model beside it."""
        own = self.by_model.get(item)
        return (own and own.value) or ",".join(beside.columns) or None


def _takes_what_was_given(source: ModelSelection) -> bool:
    """The command line's options are for its model; or without one, for all but the samples."""
    return source.chosen == source.given if source.given else source.chosen not in SAMPLE_MODELS
