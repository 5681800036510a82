"""Which of the visitor's own advisor files each model is read with."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from mlgoscope.advisors import Advisor, load_advisor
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
        """The command line's advisor is for its model; or without one, for all but the samples."""
        model = source.chosen
        is_its_model = model == source.given if source.given else model not in SAMPLE_MODELS
        return self.by_model.setdefault(model, Setting(self.given if is_its_model else None))

    def load(self, item: Item) -> Advisor:
        return self.loaded.of(item, lambda: load_advisor(str(item.paths[0])))
