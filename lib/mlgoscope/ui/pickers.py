"""The widgets that choose a model, a corpus or an advisor."""

from collections.abc import Sequence

import streamlit as st

from mlgoscope.advisors import GENERIC, Advisor, load_advisor
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import SAMPLE_CORPORA
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.access import allowed, require
from mlgoscope.ui.state.shelves import Item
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
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import bound, one_of
from mlgoscope.ui.widgets.uploads import uploader

_MODELS = "A TOSA, ONNX or TFLite file, a policy folder, or a release zip."
_CORPORA = "Logs, remarks, traces or tables; singly, zipped or in a folder."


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


def pick_advisor() -> Advisor | None:
    """The one whose file was uploaded, or else named on the command line."""
    source = workspace().advisor
    with st.expander("Your own advisor"):
        item = _own("Advisor", source, "A TOML file that names its features.", several=False)
    if chosen := item or source.given:
        return workspace().declared.of(chosen, lambda: load_advisor(str(chosen.paths[0])))
    return None


def _kind(label: str, source: Selection, optional: bool) -> ItemOrigin:
    kinds = [ItemOrigin.SAMPLE, ItemOrigin.OWN, ItemOrigin.PATH]
    if source.given:
        kinds.insert(0, ItemOrigin.GIVEN)
    if optional:
        kinds.append(ItemOrigin.NONE)
    return one_of(
        st.segmented_control, f"**{label}**", source.kind, kinds, required=True, wrap=True
    )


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
    shelf, item = source.shelf, None
    items = shelf.items
    with st.container(horizontal=True, gap=None, wrap=False):
        if items:
            newest_first = list(reversed(items))
            name = one_of(
                st.selectbox, f"Your {label.lower()}", source.item, newest_first,
                label_visibility="collapsed",
            )  # fmt: skip
            item = items[name]
            st.button(
                ":material/delete:",
                f"delete {label}",
                help="Delete it from the server.",
                on_click=shelf.remove,
                args=(item,),
                type="tertiary",
                width=32,
            )
    uploader(accepted, f"upload {label}", lambda files: source.use(shelf.store(files)), several)
    return item
