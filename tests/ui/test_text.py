"""The library's messages, in the pages' terms."""

import ast
import re
from pathlib import Path

import pytest

import mlgoscope
from mlgoscope.ui.state.keeper import Keeper
from mlgoscope.ui.widgets.text import message, reworded

OPTION = re.compile(
    r"(?<!\S)(--(link|build-with|only|exclude|flags|advisor|repair|jobs|budget|features)"
    r"|with -p)\b(?!-)"
)
LIBRARY = Path(mlgoscope.__file__).parent


def test_no_message_names_an_option_on_a_page():
    messages = []
    for path in set(LIBRARY.rglob("*.py")) - {
        *LIBRARY.glob("cli/*"),
        *LIBRARY.glob("ui/*/text.py"),
    }:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        messages += [text for text in texts if isinstance(text, str) and OPTION.search(text)]
    assert len(messages) > 10
    left = [text for text in map(reworded, messages) if OPTION.search(text)]
    assert [text for text in left if "on the command line" not in text] == []


@pytest.mark.parametrize(
    "text",
    [
        "ld: bad --link-dir, --exclude-libs",
        "cargo build --target arm --link",
        "/tmp/tmpabcd1234/a.c",
    ],
)
def test_a_tools_options_and_the_visitors_own_paths_stay(text):
    assert reworded(text) == text


def test_only_a_headlines_own_sentence_is_bold_and_the_output_after_it_stays_text():
    assert message("It fails\n*** a  b", bold=True) == "**It fails**\n\n```text\n*** a  b\n```"


def test_a_file_of_the_workspace_goes_by_its_own_name():
    keeper = Keeper(lambda _: True, lambda _: None)
    _, space = keeper.admit(None, "session")
    upload = space.models.store([("mine.onnx", b"")]).paths[0]
    assert reworded(f"{upload} and {space.new_folder()}/a.c") == "mine.onnx and a.c"
