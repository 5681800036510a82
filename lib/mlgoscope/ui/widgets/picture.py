"""Show a picture, and hear which of its parts is clicked."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st

from mlgoscope.lessons.pictures.canvas import Picture
from mlgoscope.ui.visit import reporting
from mlgoscope.ui.widgets.components import component

T = TypeVar("T")


def show_picture(key: str, picture: Picture[T], on_click: Callable[[T], object], hint: str) -> None:
    """`hint` says what can be clicked."""

    def clicked(state: dict[str, object]) -> None:
        # A quick second click may name a part that the first one removed.
        if (label := str(state["part"])) in picture.actions:
            on_click(picture.actions[label])

    component("picture")(key=key, data={"svg": picture.svg}, on_part_change=reporting(key, clicked))
    st.caption(f":material/touch_app: {hint}")
