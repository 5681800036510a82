"""Everything that one visitor has chosen, uploaded and computed."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlgoscope.advisors import Advisor
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.tools import OPENING_CHOICE
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.explanations.population import Population
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.state import pages
from mlgoscope.ui.state.results import Kept, Task
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.shelves import Shelf
from mlgoscope.ui.state.sources import (
    DEFAULT_MODEL,
    CorpusSelection,
    ModelSelection,
    Selection,
    at_paths,
)
from mlgoscope.ui.state.what_if import WhatIf

_STOPPING_SECONDS = 30


class Workspace:
    """One visitor's files, selections and page states, which all their tabs share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        """Holds the visitor's files and all that is derived from them."""
        self.models = Shelf(folder, reserved=SAMPLE_MODELS)
        self.corpora = Shelf(folder)
        self.advisors = Shelf(folder)

        given = json.loads(os.environ.get(OPENING_CHOICE, "{}"))
        self.model = ModelSelection(self.models, at_paths(given.get("model", ())))
        self.model.sample.set(DEFAULT_MODEL)
        self.corpus = CorpusSelection(self.corpora, at_paths(given.get("corpus", ())))
        self.advisor = Selection(self.advisors, at_paths(given.get("advisor", ())))
        self.declared: Kept[Advisor] = Kept()
        self._population: Kept[Population] = Kept()

        self.rule = Setting("")
        """What was last typed to patch a model."""

        self.overview = pages.OverviewPage()
        self.corpus_page = pages.CorpusPage()
        self.what_if = WhatIf()
        self.compare = pages.ComparePage(ModelSelection(self.models), CorpusSelection(self.corpora))
        self.compile = pages.CompilePage()
        self.tune = pages.TunePage()
        self.lowering = pages.LoweringPage()
        self.export = pages.ExportPage()
        self.learn = pages.LearnPage()

    @property
    def tasks(self) -> list[Task[Any]]:
        return [part for part in _parts(self) if isinstance(part, Task)]

    @property
    def cache_home(self) -> Path | None:
        """With no files of their own, a visitor shares the cache, and a corpus is indexed once."""
        has_files = self.models.items or self.corpora.items or self.advisors.items
        return self.folder if has_files else None

    def population(self, model: Model, corpus: Corpus | None) -> Population:
        return self._population.of((model, corpus), lambda: Population.of(model, corpus))

    def adopt(self, name: str, tosa: str, original: ModelSelection) -> None:
        """Make a model that was made here the current one, and compare it with `original`'s."""
        item = self.models.store([("model.tosa.mlir", tosa.encode())], name)
        self.compare.other_model.use_choice_of(original)
        self.compare.against.set(pages.Against.MODEL)
        self.compare.is_swapped.set(False)
        self.model.use(item)

    def new_folder(self) -> Path:
        with reporting_os_errors("make a folder in the workspace"):
            return Path(tempfile.mkdtemp(dir=self.folder))

    def rest(self) -> None:
        """Free the memory of whatever a page would compute again unasked."""
        for part in _parts(self):
            if isinstance(part, Kept):
                part.forget()

    def close(self) -> None:
        runs = [task.run for task in self.tasks if task.run]
        for run in runs:
            run.cancel()
        for run in runs:
            run.wait(_STOPPING_SECONDS)
        shutil.rmtree(self.folder, ignore_errors=True)


def _parts(owner: object) -> Iterator[object]:
    """Its results, wherever they are declared, so that a new page has nothing to register."""
    for part in vars(owner).values():
        if isinstance(part, Kept | Task):
            yield part
        elif type(part).__module__.startswith(f"{__package__}."):
            yield from _parts(part)
