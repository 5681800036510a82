"""Names and messages as Markdown that shows them as they are."""

import re
from collections.abc import Iterable

import streamlit as st

_SHOWN_WARNINGS = 3


def md(text: object) -> str:
    """Text that Markdown shows as it is, so that a name cannot become an image or a link."""
    return re.sub(r"(?!(?<=[a-z0-9])_[a-z0-9])[!-/:-@\[-`{-~]", r"\\\g<0>", str(text)).replace(
        "\n", "  \n"
    )


def message(text: object) -> str:
    """As `md`, but keeping our code spans. Lines after the first are a tool's, and monospaced."""
    sentence, *output = str(text).splitlines() or [""]
    parts = re.split(r"(`[\w .,=/'\[\]-]+`)", sentence)
    prose = "".join(part if index % 2 else md(part) for index, part in enumerate(parts))
    if not output:
        return prose
    quoted = "\n".join(output)
    fence = "`" * (3 + max(map(len, re.findall("`+", quoted)), default=0))
    return f"{prose}\n\n{fence}text\n{quoted}\n{fence}"


def warn(messages: Iterable[str]) -> None:
    messages = list(messages)
    for text in messages[:_SHOWN_WARNINGS]:
        st.warning(message(text))
    if rest := messages[_SHOWN_WARNINGS:]:
        with st.expander(f"{len(rest):,} more"):
            st.markdown("\n\n".join(map(message, rest)))
