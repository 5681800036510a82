"""What visitors may do once the server is open to other hosts."""

import os
from typing import Literal
from urllib.parse import urlsplit

import streamlit as st

from mlgoscope.ui.origins import proxy_origin
from mlgoscope.ui.widgets.sections import NotYet

Ability = Literal["paths", "pipelines", "compilers"]

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_WHAT = {
    "paths": "Reading the server's files",
    "pipelines": "Editing the pipeline",
    "compilers": "Running compilers",
}


def is_shared() -> bool:
    """A visitor who came by another name came through a proxy, or through a rebound DNS name."""
    visited = urlsplit(f"//{st.context.headers.get('Host', 'localhost')}").hostname
    private = st.get_option("server.address") in _LOOPBACK and visited in _LOOPBACK
    declared = os.environ.get("MLGOSCOPE_SHARED", "0") not in ("", "0")
    return not private or declared or proxy_origin() is not None


def allowed(ability: Ability) -> bool:
    granted = os.environ.get("MLGOSCOPE_ALLOW", "").replace(",", " ").split()
    return ability in granted or not is_shared()


def require(*abilities: Ability) -> None:
    for ability in abilities:
        if not allowed(ability):
            raise NotYet(
                f"{_WHAT[ability]} is off, because this server is open to others. Its operator can"
                f" set `MLGOSCOPE_ALLOW={','.join(abilities)}`."
            )
