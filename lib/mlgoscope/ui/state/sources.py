"""Where a model or a corpus comes from: a sample, the visitor's shelf, or a path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import fingerprint, read_corpus
from mlgoscope.models.loading import load_model, load_one_of_several, load_untrusted
from mlgoscope.models.model import Model
from mlgoscope.ui.state.results import Kept, kept
from mlgoscope.ui.state.settings import Setting, setting
from mlgoscope.ui.state.shelves import Item, Shelf

DEFAULT_MODEL = "sample-size"

sample_model = cache(load_model)


@cache
def sample_corpus(name: str) -> Corpus:
    return read_corpus([name])


class ItemOrigin(StrEnum):
    """The places from which a picker can take its item."""

    GIVEN = "Given"
    SAMPLE = "Sample"
    OWN = "Upload"
    PATH = "Path"
    NONE = "None"


@dataclass(eq=False)
class Selection:
    """What one picker is set to: an origin, and the last choice made for each origin."""

    shelf: Shelf
    given: Item | None = None
    """What the command line named."""
    kind: Setting[ItemOrigin] = setting(ItemOrigin.SAMPLE)
    sample: Setting[str | None] = setting(None)
    """None until the visitor chooses, so that the default can follow the model."""
    item: Setting[Item | None] = setting(None)
    """Once it is deleted nothing stands in for it, until the visitor chooses again."""
    path: Setting[str] = setting("")

    def __post_init__(self) -> None:
        if self.given:
            self.kind.set(ItemOrigin.GIVEN)

    def use_sample(self, name: str | None = None) -> None:
        self.sample.set(name)
        self.kind.set(ItemOrigin.SAMPLE)

    def use(self, item: Item) -> None:
        self.item.set(item)
        self.kind.set(ItemOrigin.OWN)

    @property
    def chosen(self) -> Item | str | None:
        """What it is set to: an item, a sample's name or a path."""
        choices = {
            ItemOrigin.GIVEN: self.given,
            ItemOrigin.SAMPLE: self.sample.value,
            ItemOrigin.OWN: self.item.value,
            ItemOrigin.PATH: at_paths([unquoted(self.path.value)]),
        }
        return choices.get(self.kind.value)

    def turn_to(self, kind: ItemOrigin) -> None:
        """Turning to the shelf chooses its newest item, unless one on it was chosen before."""
        items = list(self.shelf.items.values())
        if kind is ItemOrigin.OWN and items and self.item.value not in items:
            self.item.set(items[-1])
        self.kind.set(kind)

    def use_choice_of(self, other: "Selection", shown: Model | None) -> None:
        """`shown` is the other's model, which may be a default that nobody chose."""
        self.given = other.given
        self.kind.set(other.kind.value)
        is_sample = other.kind.value is ItemOrigin.SAMPLE
        self.sample.set(shown.name if shown and is_sample else other.sample.value)
        self.item.set(other.item.value)
        self.path.set(other.path.value)


@dataclass(eq=False)
class ModelSelection(Selection):
    """A picker's selection of a model, and the model once it is loaded."""

    loaded: Kept[Model] = kept()
    advised: Kept[Model] = kept()

    def load(self, item: Item, *, may_run: bool) -> Model:
        """`may_run` says whether the visitor may run programs. What the operator gave may run."""
        trusted = may_run or item == self.given
        inputs = (item, _stamp(item.paths), trusted)
        return self.loaded.of(inputs, lambda: model_in(item, is_trusted=trusted))

    def read_as(self, model: Model, advisor: Advisor | None, features: str | None) -> Model:
        return self.advised.of(
            (model, advisor, features), lambda: load_one_of_several(model, advisor, features)
        )


@dataclass(eq=False)
class CorpusSelection(Selection):
    """A picker's selection of a corpus, and the corpus once it is read."""

    loaded: Kept[Corpus] = kept()

    def load(self, item: Item, advisor: Advisor) -> Corpus:
        def read() -> Corpus:
            corpus = read_corpus([str(path) for path in item.paths], advisor)
            return replace(corpus, name=item.name or corpus.name)

        return self.loaded.of((item, _stamp(item.paths), advisor), read)


def model_in(item: Item, *, is_trusted: bool = False) -> Model:
    path = str(item.paths[0])
    model = load_model(path) if is_trusted else load_untrusted(path)
    return replace(model, name=item.name or model.name)


def at_paths(paths: Sequence[str]) -> Item | None:
    """It has no name of its own, and so takes the one that loading gives it."""
    return Item("", tuple(map(Path, paths))) if any(paths) else None


def unquoted(path: str) -> str:
    """As a file manager or a shell's history has it."""
    return path.strip().strip("'\"")


def _stamp(paths: Sequence[Path]) -> str:
    """Changes when the files do. A sample's name has none."""
    present = [path for path in paths if path.expanduser().exists()]
    return fingerprint(present) if present else ""
