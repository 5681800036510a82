"""Names and messages as Markdown that shows them as they are, in the visitor's terms."""

import re
import tempfile
from collections.abc import Iterable

import streamlit as st

_SHOWN_WARNINGS = 3
_OWN_FOLDERS = r"/mlgoscope-(workspaces-)?\w{8}(/tmp\w{8})*(/uploaded)?/"
"""Where the server keeps a visitor's files, below the temporary folder."""
_CONTROLS = {
    r"--flags=([\w=-]+)": r"\1 under “Extra flags”",
    r"\b(with|or|no) --link(?![\w=-])": r"\1 “Link command”",
    r"with --target(?![\w=-])": "under “Targets”",
    r"with --build-with": "under “Build command”",
    r"^--build-with": "A build command",
    r"(?<=a source folder), with -p": "",
    r": with --features .* dashboard's sidebar": ", in the sidebar",
    r"--run needs": "Timing a command needs",
    r"Try --engine jit or cpp": "The command line's `--engine jit` may run it",
    r"--only (and|or) --exclude": r"“Only modules” \1 “Exclude modules”",
    r"one compiler command, or with -p ": "",
    r"--advisor FILE\.toml(?!`)": "“Your own advisor” in the sidebar",
    r"`mlgoscope export --advisor FILE\.toml`": "with that as “Your own advisor”, the Export page",
    r"^`mlgoscope optimize --repair`": "The Export page's “Repair”",
    r"`mlgoscope optimize --repair`": "the Export page's “Repair”",
}
"""The library's messages name the command line's options. These are the pages' words for them.

A build's output may hold options of the same names, so those go by the words around them."""


def md(text: object) -> str:
    """Text that Markdown shows as it is, so that a name cannot become an image or a link."""
    escaped = re.sub(r"(?!(?<=[a-z0-9])_[a-z0-9])[!-/:-@\[-`{-~]", r"\\\g<0>", str(text))
    return escaped.replace("\n", "  \n")


def reworded(text: object) -> str:
    """A message of the library's, naming the visitor's files and the page's controls."""
    words = re.sub(re.escape(tempfile.gettempdir()) + _OWN_FOLDERS, "", str(text))
    for option, control in _CONTROLS.items():
        words = re.sub(option, control, words)
    return words


def message(text: object, bold: bool = False) -> str:
    """As `md`, but reworded, and keeping our code spans. Later lines are a tool's: monospaced."""
    sentence, *output = reworded(text).splitlines() or [""]
    parts = re.split(r"(`[\w .,=/'\[\]-]+`)", sentence)
    prose = "".join(part if index % 2 else md(part) for index, part in enumerate(parts))
    if bold:
        prose = f"**{prose}**"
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
