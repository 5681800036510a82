"""The widgets that choose a training's checkpoints."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from mlgoscope.ui.access import allowed, require
from mlgoscope.ui.pickers import pick_item
from mlgoscope.ui.state.checkpoints import store_checkpoints
from mlgoscope.ui.state.shelves import Item
from mlgoscope.ui.state.sources import ItemOrigin, at_paths, unquoted
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import one_of, showing
from mlgoscope.ui.widgets.uploads import uploader

_ACCEPTED = "Several models together, or one archive of their folder."
_FOLDER = "A folder of checkpoints on the server"


def pick_checkpoints() -> Item | None:
    state = this_tab().compare.checkpoints
    kinds = [ItemOrigin.OWN, ItemOrigin.PATH]
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = one_of(
            st.segmented_control,
            "Checkpoints",
            state.kind,
            kinds,
            ItemOrigin.PATH if allowed("paths") else ItemOrigin.OWN,
            required=True,
            label_visibility="collapsed",
        )
        if kind is ItemOrigin.PATH:
            require("paths")
            path_field(label_visibility="collapsed")
            return typed_folder()
        shelf = workspace().checkpoints
        with st.container(width=280 if shelf.items else "content"):
            item = pick_item("Checkpoints", shelf, state.upload, [*reversed(shelf.items.values())])
        with st.container():
            upload_field(state.upload.set)
        return item


def typed_folder() -> Item | None:
    path = this_tab().compare.checkpoints.path.value
    return at_paths([unquoted(path)]) if allowed("paths") else None


def path_field(on_typed: Callable[[], object] | None = None, **options: Any) -> None:
    path = this_tab().compare.checkpoints.path

    def typed(text: str) -> None:
        path.set(text)
        if on_typed:
            on_typed()

    shown = showing(path.key, path.value, typed)
    st.text_input("Checkpoints path", path.value, placeholder=_FOLDER, **options, **shown)


def upload_field(on_stored: Callable[[Item], object]) -> None:
    shelf = workspace().checkpoints
    uploader(
        _ACCEPTED,
        "upload Checkpoints",
        lambda files: on_stored(store_checkpoints(shelf, files)),
        several=True,
    )
