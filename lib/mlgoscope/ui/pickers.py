"""The widgets that choose a model, its features, a corpus or an advisor."""

from collections.abc import Sequence

import streamlit as st

from mlgoscope.advisors import GENERIC, Advisor
from mlgoscope.core import cache
from mlgoscope.core.errors import counted
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import SAMPLE_CORPORA
from mlgoscope.explanations.scenario import StoredScenario
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.access import allowed, require
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.shelves import Item, Shelf
from mlgoscope.ui.state.sources import (
    CorpusSelection,
    ItemOrigin,
    ModelSelection,
    Selection,
    at_paths,
    sample_corpus,
    sample_model,
    unquoted,
)
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import among, bound, one_of, showing
from mlgoscope.ui.widgets.uploads import uploader

_NO_ITEM = "(none)"
_MODELS = "A TOSA, ONNX or TFLite file, a policy folder, or a release zip."
_CORPORA = "Logs, remarks, traces or tables; singly, zipped or in a folder."
_FEATURES = (
    "This model takes one row of numbers. Say which of LLVM's features each column held in"
    " training, with commas between them."
)


def pick_model(
    label: str, source: ModelSelection, default: str | None = None, optional: bool = False
) -> Model | None:
    kind = _kind(label, source, optional)
    if kind is ItemOrigin.SAMPLE:
        return sample_model(_sample(label, source, list(SAMPLE_MODELS), default))
    item = _item(label, source, kind, _MODELS, several=False)
    return source.load(item, may_run=allowed("compilers")) if item else None


def pick_corpus(
    label: str, source: CorpusSelection, model: Model | None, optional: bool = False
) -> Corpus | None:
    kind = _kind(label, source, optional)
    own_advisor = model.advisor if model and model.advisor.is_users else None
    if kind is not ItemOrigin.SAMPLE:
        item = _item(label, source, kind, _CORPORA, several=True)
        return None if item is None else source.load(item, own_advisor or GENERIC)
    if model is None:
        return sample_corpus(_sample(label, source, list(SAMPLE_CORPORA)))
    if own_advisor or (name := f"sample-{model.advisor.name}-logs") not in SAMPLE_CORPORA:
        st.caption(
            "No sample has this model's inputs. Upload a table whose columns bear their names."
        )
        return None
    return sample_corpus(name)


def pick_advisor(model: ModelSelection) -> Advisor | None:
    """The one whose file was chosen for this model, if any was."""
    choices = this_tab().advisor
    choice = choices.choice_for(model)
    with st.expander("Your own advisor"):
        item = pick_item("Advisor", choices.shelf, choice, choices.offered, may_be_none=True)
        accepted = "A TOML file that names this model's features."
        uploader(accepted, "upload Advisor", lambda files: choice.set(choices.shelf.store(files)))
    return choices.load(item) if item else None


def pick_features(
    source: ModelSelection, model: Model, advisor: Advisor | None, otherwise: Sequence[str] = ()
) -> str | None:
    """The names of the columns of a packed input, if the model has one and they were given."""
    packed = model.unnamed_input(advisor)
    if packed is None or not model.used_inputs:
        return None
    choice, awaited = this_tab().features.choice_for(source), this_tab().what_if.awaited
    if isinstance(awaited, StoredScenario) and (names := awaited.columns_for(model)):
        choice.set(", ".join(names))
    typed = bound(
        st.text_area,
        f"Features of its {counted(packed.size, 'column')}, in order",
        choice,
        placeholder=", ".join(otherwise) or "cost_estimate, callee_users, …",
        help=_FEATURES,
    )
    return typed.strip().replace("\n", ",") or ",".join(otherwise) or None


def _kind(label: str, source: Selection, optional: bool) -> ItemOrigin:
    kinds = [ItemOrigin.SAMPLE, ItemOrigin.OWN, ItemOrigin.PATH]
    if source.given:
        kinds.insert(0, ItemOrigin.GIVEN)
    if optional:
        kinds.append(ItemOrigin.NONE)
    kind = among(kinds, source.kind.value)
    shown = showing(source.kind.key, kind, source.turn_to)
    st.segmented_control(f"**{label}**", kinds, default=kind, required=True, wrap=True, **shown)
    return kind


def _sample(label: str, source: Selection, names: Sequence[str], default: str | None = None) -> str:
    return one_of(
        st.selectbox, f"{label} sample", source.sample, names, default, label_visibility="collapsed"
    )


def _item(
    label: str, source: Selection, kind: ItemOrigin, accepted: str, several: bool
) -> Item | None:
    if kind is ItemOrigin.OWN:
        return _own(label, source, accepted, several)
    if kind is ItemOrigin.PATH:
        require("paths")
        typed = bound(
            st.text_input,
            f"{label} path",
            source.path,
            placeholder=accepted,
            label_visibility="collapsed",
        )
        return at_paths([unquoted(typed)])
    return source.given if kind is ItemOrigin.GIVEN else None


def _own(label: str, source: Selection, accepted: str, several: bool) -> Item | None:
    """The visitor's shelf, and the way to add to it."""
    shelf = source.shelf
    item = pick_item(label, shelf, source.item, list(reversed(shelf.items.values())))
    uploader(accepted, f"upload {label}", lambda files: source.use(shelf.store(files)), several)
    return item


def pick_item(
    label: str,
    shelf: Shelf,
    choice: Setting[Item | None],
    offered: Sequence[Item],
    may_be_none: bool = False,
) -> Item | None:
    """The chosen item, with its bin. Items go by name, since a widget's options must be text."""
    if not offered:
        return None
    by_name = {item.name or item.paths[0].name: item for item in offered}
    names = [*([_NO_ITEM] if may_be_none else []), *by_name]
    name = next((name for name, item in by_name.items() if item == choice.value), None)
    shown = name or (_NO_ITEM if may_be_none else None)
    with st.container(horizontal=True, gap=None, wrap=False):
        st.selectbox(
            f"Your {label.lower()}",
            names,
            names.index(shown) if shown else None,
            placeholder="Choose one",
            label_visibility="collapsed",
            **showing(choice.key, shown, lambda new: choice.set(by_name.get(new or ""))),
        )
        if name in shelf.items:
            st.button(
                ":material/delete:",
                f"delete {label} {cache.digest(by_name[name])}",
                help="Delete it from the server.",
                on_click=shelf.remove,
                args=(by_name[name],),
                type="tertiary",
                width=32,
            )
    return by_name[name] if name else None
