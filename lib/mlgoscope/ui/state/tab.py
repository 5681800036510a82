"""What one tab of a browser shows: its model and corpus, its edits, and each page's choices."""

import json
import os
from collections.abc import Iterator
from typing import Any

from mlgoscope.core.tools import OPENING_CHOICE
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.explanations.population import Population
from mlgoscope.models.model import Model
from mlgoscope.ui.state import compiling, pages
from mlgoscope.ui.state.advisors import AdvisorChoices, FeatureChoices
from mlgoscope.ui.state.results import Kept, Task
from mlgoscope.ui.state.settings import Dialog, Setting
from mlgoscope.ui.state.shelves import Item, Shelf
from mlgoscope.ui.state.sources import (
    DEFAULT_MODEL,
    CorpusSelection,
    ModelSelection,
    at_paths,
)
from mlgoscope.ui.state.what_if import WhatIf


class Tab:
    """One tab's state. Back and Forward change its page, and never any of this.

    A deep copy of it has choices of its own, and shares the shelves and the results.
    """

    def __init__(self, models: Shelf, corpora: Shelf, advisors: Shelf) -> None:
        given = json.loads(os.environ.get(OPENING_CHOICE, "{}"))
        self.model = ModelSelection(models, at_paths(given.get("model", ())))
        self.model.sample.set(DEFAULT_MODEL)
        self.corpus = CorpusSelection(corpora, at_paths(given.get("corpus", ())))
        self.advisor = AdvisorChoices(advisors, at_paths(given.get("advisor", ())))
        self.features = FeatureChoices(given.get("features", ""))
        self._population: Kept[Population] = Kept()

        self.rule = Setting("")
        """What was last typed to patch a model."""

        self.overview = pages.OverviewPage()
        self.corpus_page = pages.CorpusPage()
        self.what_if = WhatIf()
        self.compare = pages.ComparePage(ModelSelection(models), CorpusSelection(corpora))
        self.compile = compiling.CompilePage()
        self.tune = compiling.TunePage()
        self.lowering = pages.LoweringPage()
        self.export = pages.ExportPage()
        self.learn = pages.LearnPage()

    @property
    def tasks(self) -> list[Task[Any]]:
        return list(_parts(self, Task))

    def population(self, model: Model, corpus: Corpus | None) -> Population:
        return self._population.of((model, corpus), lambda: Population.of(model, corpus))

    def adopt(self, made: Item, original: Model | None, chosen_in: ModelSelection) -> None:
        """Make a model that was made here the current one, and compare it with its original."""
        advisor = self.advisor.choice_for(self.model).value
        self.compare.other_model.use_choice_of(chosen_in, original)
        self.compare.against.set(pages.Against.MODEL)
        self.compare.is_swapped.set(False)
        self.model.use(made)
        self.advisor.choice_for(self.model).set(advisor)

    def close_dialogs(self) -> None:
        for dialog in _parts(self, Dialog):
            dialog.set(None)

    def rest(self) -> None:
        """Free the memory of whatever a page would compute again unasked."""
        for kept in _parts(self, Kept):
            kept.forget()


def _parts(owner: object, kind: type[Any]) -> Iterator[Any]:
    """Its parts of one kind, wherever declared, so that a new page has nothing to register."""
    for part in vars(owner).values():
        if isinstance(part, kind):
            yield part
        elif type(part).__module__.startswith(f"{__package__}.") and not isinstance(
            part, Kept | Task
        ):
            yield from _parts(part, kind)
