"""The what-if row. It is held by feature names, so that it outlasts a change of model or corpus."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import typed_values
from mlgoscope.explanations.explanation import Explanation, logged_row
from mlgoscope.explanations.population import Population
from mlgoscope.explanations.scenario import Scenario, StoredScenario
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model
from mlgoscope.ui.state.results import Kept, kept
from mlgoscope.ui.state.settings import Setting, setting


@dataclass(frozen=True)
class Start:
    """The starting row, as one model takes it."""

    features: Columns
    logged: Columns
    """As the corpus has it. Empty if it is no row of this corpus."""
    guessed: list[str]
    """The inputs for which it had no value, and that stand at their median."""


@dataclass(eq=False)
class WhatIf:
    """The What if page's state: the row being edited, pinned rows, and the chosen views."""

    drafts: dict[str, Scenario] = field(default_factory=dict)
    """By advisor. A draft may have features that the model lacks, and lack some that it has."""
    pins: dict[str, Scenario] = field(default_factory=dict)
    """By advisor, a draft as it stood when it was pinned."""
    awaited: StoredScenario | int | None = None
    """A scenario until the model that it was made with is chosen, or a row until a corpus is."""
    refusal: str | None = None
    """Why the latest link or file could not be opened."""
    rejected: dict[tuple[str, int], tuple[str, str]] = field(default_factory=dict)
    """By feature and element, what was typed there and why it was refused."""

    tab: Setting[str | None] = setting(None)
    groups: dict[str, Setting[bool | None]] = field(default_factory=dict)
    slot: Setting[int | None] = setting(None)
    is_precise: Setting[bool] = setting(False)
    curve: Setting[str | None] = setting(None)
    across: Setting[str | None] = setting(None)
    up: Setting[str | None] = setting(None)

    start: Kept[Start] = kept()
    pin_start: Kept[Start] = kept()
    explanation: Kept[Explanation] = kept()

    def begin(self, model: Model, draft: Scenario) -> None:
        self.drafts[model.advisor.name] = draft
        self.rejected = {}
        self.awaited = self.refusal = None
        self.slot.set(None)

    def begin_at(self, model: Model, corpus: Corpus | None, row: int) -> None:
        self.begin(model, _draft_at(model, corpus, row))

    def begin_at_median(self, model: Model) -> None:
        self.begin(model, Scenario({}))

    def edit(self, population: Population, changes: Mapping[str, Array]) -> None:
        draft = self._settled(population)
        for name, value in changes.items():
            draft = draft.changed(name, value)
        self.drafts[population.model.advisor.name] = draft
        self.rejected = {
            field: why for field, why in self.rejected.items() if field[0] not in changes
        }

    def reset(self, model: Model) -> None:
        if draft := self.drafts.get(model.advisor.name):
            self.drafts[model.advisor.name] = replace(draft, changes={})
        self.rejected = {}

    def scenario(self, population: Population) -> Scenario:
        """Until the visitor has chosen or edited a row, it is the corpus's first."""
        draft = self._draft(population)
        changes = _fitting(population.model, draft.changes)
        return Scenario(self.start_for(population).features, changes, draft.row)

    def pin(self, population: Population) -> None:
        self.pins[population.model.advisor.name] = self._settled(population)

    def pinned(self, population: Population) -> Start | None:
        """The pinned row with its changes. It owes nothing to the row that is being edited."""
        pin = self.pins.get(population.model.advisor.name)
        if pin is None:
            return None
        start = _kept_start(self.pin_start, population, pin)
        changes = _fitting(population.model, pin.changes)
        return replace(start, features=start.features | changes)

    def start_for(self, population: Population) -> Start:
        return _kept_start(self.start, population, self._draft(population))

    def _settled(self, population: Population) -> Scenario:
        """The draft, with a value of its own for every input that this model reads."""
        model, corpus = population.model, population.corpus
        if model.advisor.name not in self.drafts and corpus:
            return _draft_at(model, corpus, 0)
        draft, start = self._draft(population), self.start_for(population).features
        used = {spec.name: start[spec.name] for spec in model.used_features}
        return replace(draft, start=draft.start | used)

    def _draft(self, population: Population) -> Scenario:
        first = Scenario({}, row=0 if population.corpus else None)
        return self.drafts.get(population.model.advisor.name, first)


def _draft_at(model: Model, corpus: Corpus | None, row: int) -> Scenario:
    """The features that this model lacks come along, for the next model."""
    features = logged_row(model, corpus, row)
    assert corpus, "logged_row has refused otherwise"
    others = {name: v for name, v in corpus.take([row]).items() if name in corpus.features}
    read = {spec.name: features[spec.name] for spec in model.used_features}
    return Scenario(others | read, row=row)


def _kept_start(keeper: Kept[Start], population: Population, draft: Scenario) -> Start:
    contents = tuple((name, value.tobytes()) for name, value in draft.start.items())
    return keeper.of((population, draft.row, contents), lambda: _start(population, draft))


def _start(population: Population, draft: Scenario) -> Start:
    model, corpus, row = population.model, population.corpus, draft.row
    own = _fitting(model, draft.start)
    used = [spec.name for spec in model.used_features]
    if corpus and row is not None and 0 <= row < len(corpus):
        features = logged_row(model, corpus, row)
        # A draft from elsewhere may bear the number of a row of another corpus.
        if all(np.array_equal(own[n], features[n], equal_nan=True) for n in used if n in own):
            return Start(features, corpus.take([row]), [])
    guessed = [name for name in used if name not in own] if draft.start else []
    return Start(population.median() | own, {}, guessed)


def _fitting(model: Model, values: Columns) -> Columns:
    """The values that this model has an input for, of their type and shape."""
    fitting: Columns = {}
    for spec in model.features:
        if spec.name in values:
            with suppress(MlgoscopeError):
                fitting |= typed_values(model, {spec.name: np.asarray(values[spec.name][0])})
    return fitting
