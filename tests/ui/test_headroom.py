"""When Compile's search is refused, and how it shares a build command's scratch copy."""

import os
from unittest.mock import patch

import pytest
from streamlit.testing.v1 import AppTest

from mlgoscope.headroom_search.search import Search
from tests.support import ROOT, written
from tests.tuning.rounds import AMPLE_MINUTES
from tests.tuning.test_tuning import MODULE
from tests.ui.test_build_command import labelled, settled

pytestmark = pytest.mark.usefixtures("pages_in_process", "clang", "lld")


def compile_page(sample):
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120).switch_page("pages/Compile.py")
    app.run().session_state.visit.tab.model.use_sample(sample)
    return app.run()


def opened(app, tab):
    app.session_state.visit.tab.compile.tab.set(tab)
    return app.run()


def said(elements):
    return " ".join(each.value for each in elements).replace("\\", "")


@pytest.mark.parametrize(
    ("sample", "flags", "why"),
    [
        ("always-inline", "-Oz --target=arm64-apple-macos", "Mach-O"),
        ("sample-spills", "-O2", "inlining decisions only"),
    ],
)
def test_a_build_that_cannot_be_searched_says_why(sample, flags, why):
    app = compile_page(sample)
    labelled(app.text_input, "Extra flags").set_value(flags).run()
    app = opened(settled(labelled(app.button, "Compile with").click().run()), "Headroom")
    assert why in said(app.info)
    assert not [each for each in app.button if each.label.startswith("Search")]


def built_by(command, project):
    written(project / "Makefile", "CFLAGS = -Oz\napp: main.o module.o\n\t$(CC) $^ -o $@\n")
    written(project / "main.c", "void report(int n) {}\nint main(void) { return 0; }")
    written(project / "module.c", MODULE.format(n=3))
    app = compile_page("always-inline")
    labelled(app.radio, "Code to compile").set_value("Build command").run()
    labelled(app.text_input, "Source folder").set_value(str(project)).run()
    labelled(app.text_input, "Command").set_value(command).run()
    return opened(settled(labelled(app.button, "Compile with").click().run()), "Headroom")


def test_an_lto_build_says_why_it_cannot_be_searched(tool, tmp_path):
    app = built_by(f'{tool("make")} CC="$CC -flto -fuse-ld=lld"', tmp_path / "project")
    assert "Under LTO" in said(app.info)


def test_the_code_is_closed_while_a_build_command_confirms_the_best(tool, tmp_path):
    gate = tmp_path / "gate"
    app = built_by(f"if test -p {gate}; then cat {gate}; fi; {tool('make')}", tmp_path / "project")
    labelled(app.number_input, "Minutes").set_value(AMPLE_MINUTES).run()
    os.mkfifo(gate)
    with patch.object(Search, "most_rounds", 2):
        labelled(app.button, "Search for").click().run()
        with gate.open("w"):  # It opens once the command runs, and holds that up.
            for tab in ("Call sites", "Code", "Blame"):
                assert "is using this build's scratch copy" in said(opened(app, tab).info)
                assert "stale" not in said(app.warning) and not app.error
        app = settled(opened(settled(app), "Headroom"))
    assert "on the table" in said(app.success)
    assert "Your own command gave these sizes" in said(app.caption)
    assert labelled(app.selectbox, "Changed function") and not app.error
    assert labelled(opened(app, "Call sites").button, "Reverse it")
