"""Load the widgets that are written in plain JavaScript, from the files beside this one."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st


def component(name: str, is_isolated: bool = True) -> Callable[..., Any]:
    """The page's style sheets do not reach into one that is isolated."""
    return st.components.v2.component(
        name, js=_asset(f"{name}.js"), css=_asset(f"{name}.css"), isolate_styles=is_isolated
    )


@cache
def _asset(name: str) -> str | None:
    file = files(__package__) / name
    return file.read_text() if file.is_file() else None
