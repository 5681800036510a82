"""What a visitor may add to a compile: policies to compare with, and a command to time."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import streamlit as st

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.loading import fingerprint
from mlgoscope.evaluation.evaluating import evaluate
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.models.checkpoints import Series, folder_name
from mlgoscope.models.loading import load_one_of_several
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.access import allowed
from mlgoscope.ui.state.checkpoints import identity_of, series_in
from mlgoscope.ui.state.results import Inputs
from mlgoscope.ui.state.shelves import Item
from mlgoscope.ui.state.sources import model_in, sample_model
from mlgoscope.ui.views.builds import ChosenBuild, ServerBuild
from mlgoscope.ui.views.checkpoint_pickers import path_field, typed_folder, upload_field
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import bound, some_of


@dataclass(frozen=True)
class Additions:
    """It is false if nothing was added."""

    rivals: tuple[Item | str, ...] = ()
    """The visitor's own models and checkpoints, and samples by their names."""
    series: tuple[Item, ...] = ()
    """Those of the rivals that are checkpoints."""
    command: str | None = None
    is_trusted: bool = False
    features: tuple[str | None, ...] = ()
    """For each rival, the names of its columns, should it have a packed input."""

    def __bool__(self) -> bool:
        return bool(self.rivals or self.command)

    @property
    def inputs(self) -> Inputs:
        versions = [
            identity_of(each) if each in self.series else _version(each)
            for each in self.rivals
            if isinstance(each, Item)
        ]
        return {
            "the policies": (*self.rivals, *versions, *self.features),
            "the command": self.command,
        }

    @property
    def in_words(self) -> str:
        """To follow the current policy's name on the button."""
        others = "the checkpoints" if self.series else f"{len(self.rivals):,} more"
        return (f" and {others}" if self.rivals else "") + (", and run" if self.command else "")

    def evaluate(self, model: Model, build: ChosenBuild, folder: Path) -> Evaluation:
        policies = [model, *map(partial(self._loaded, model.declared), self.rivals, self.features)]
        path, options = build.path_in(folder), vars(build.options)
        return evaluate(policies, path, run=self.command, advisor=model.declared, **options)

    def _loaded(
        self, advisor: Advisor | None, rival: Item | str, features: str | None
    ) -> Model | Series:
        if isinstance(rival, str):
            return sample_model(rival)
        named = partial(load_one_of_several, advisor=advisor, features=features)
        if rival not in self.series:
            return named(model_in(rival, is_trusted=self.is_trusted))
        series = series_in(rival, is_trusted=self.is_trusted)
        return replace(series, models=tuple(map(named, series.models)))


def chosen_additions(build: ChosenBuild, model: Model | None) -> Additions:
    if model is None:
        return Additions()
    rivals, command = _chosen_rivals(model), ""
    if isinstance(build, ServerBuild):  # Only a build has a real link, and so a program to run.
        command = bound(
            st.text_input,
            "Command to time",
            this_tab().compile.build.project(build.path).command,
            placeholder="To measure run time, give one such as: {output} bench.lua",
        )
    series = [item for item in _checkpoints_on_offer().values() if item in rivals]
    features = tuple(this_tab().features.names_for(rival, model) for rival in rivals)
    return Additions(
        tuple(rivals), tuple(series), command.strip() or None, allowed("compilers"), features
    )


def _chosen_rivals(model: Model) -> list[Item | str]:
    own = _models_on_offer(model) | _checkpoints_on_offer()
    logs = f"sample-{model.advisor.name}-logs"
    samples = [name for name, sample in SAMPLE_MODELS.items() if sample.corpus == logs]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = some_of(
            "Other policies",
            this_tab().compile.rivals,
            [*own, *(name for name in samples if name != model.name)],
            placeholder="Choose some to compare with",
        )
        with (
            st.popover("Add checkpoints", key="checkpoints_popover"),
            st.container(key="checkpoints_source"),
        ):
            if allowed("paths"):
                path_field(lambda: _add_checkpoints(typed_folder()))
            upload_field(_add_checkpoints)
    return [own.get(name, name) for name in names]


def _models_on_offer(model: Model) -> dict[str, Item]:
    """Each other one for this advisor that the visitor has uploaded, made, or named by its path."""
    tab = this_tab()
    chosen = [tab.model.given, *tab.advisor.by_model, tab.compare.other_model.chosen]
    at_paths = [each for each in chosen if isinstance(each, Item) and not each.name]
    return {
        item.name or str(item.paths[0]): item
        for item in (*workspace().models.items.values(), *(at_paths if allowed("paths") else ()))
        if item != tab.model.chosen and _advisor_name(item, model) == model.advisor.name
    }


def _advisor_name(item: Item, beside: Model) -> str | None:
    """None if it cannot be loaded."""
    known, advisor = this_tab().compile.advisors, beside.declared
    features = this_tab().features.names_for(item, beside)
    key = item, _version(item), advisor, features
    if key not in known:
        try:
            loaded = model_in(item, is_trusted=allowed("compilers"))
            known[key] = load_one_of_several(loaded, advisor, features).advisor.name
        except MlgoscopeError:
            known[key] = None
    return known[key]


def _version(item: Item) -> str:
    """Changes when its files do."""
    present = [path for path in item.paths if path.expanduser().exists()]
    return fingerprint(present) if present else ""


def _checkpoints_on_offer() -> dict[str, Item]:
    items = [*workspace().checkpoints.items.values(), *filter(None, [typed_folder()])]
    return {_label(item): item for item in items}


def _add_checkpoints(item: Item | None) -> None:
    rivals = this_tab().compile.rivals
    if item and _label(item) not in rivals.value:
        rivals.set([*rivals.value, _label(item)])


def _label(item: Item) -> str:
    return f"checkpoints: {item.name or folder_name(item.paths[0]) + '/'}"
