"""Who may run a build command on the Compile and Tune pages, and when, without a browser."""

import pytest
from streamlit.testing.v1 import AppTest

from mlgoscope.ui import access
from tests.support import ROOT

pytestmark = [
    pytest.mark.usefixtures("pages_in_process"),
    pytest.mark.parametrize("page", ["Compile", "Tune"]),
]


@pytest.fixture
def filled_in(page, monkeypatch, tmp_path):
    """The page of a shared server that allows it, with a command typed that leaves a trace."""
    monkeypatch.setattr(access, "is_shared", lambda: True)
    monkeypatch.setenv("MLGOSCOPE_ALLOW", "compilers,paths")
    (tmp_path / "project").mkdir()
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120).switch_page(f"pages/{page}.py")
    labelled(app.run().radio, "Code to compile").set_value("Build command").run()
    labelled(app.text_input, "Source folder").set_value(str(tmp_path / "project")).run()
    command = f"touch {tmp_path / 'ran'}; echo '**no**  rule'; echo 'cc --target arm'; false"
    return labelled(app.text_input, "Command").set_value(command).run()


def labelled(widgets, label):
    return next(each for each in widgets if each.label.startswith(label))


def settled(app):
    for run in app.session_state.visit.workspace.runs:
        run.wait(120)
    assert not app.run().exception
    return app


@pytest.mark.parametrize(
    ("granted", "refusal"),
    [
        ("", "Running compilers"),
        ("paths", "Running compilers"),
        ("compilers", "Reading the server"),
    ],
)
def test_a_shared_server_needs_both_abilities(
    page, filled_in, granted, refusal, monkeypatch, tmp_path
):
    monkeypatch.setenv("MLGOSCOPE_ALLOW", granted)
    app = settled(labelled(filled_in.button, page).click().run())
    assert app.info[0].value.startswith(refusal)
    assert not (app.main.text_input or app.main.button or (tmp_path / "ran").exists())


def test_only_a_click_runs_it_and_a_failure_shows_its_output_as_it_was(
    page, filled_in, clang, tmp_path
):
    app = settled(labelled(filled_in.text_input, "Extra flags").set_value("-Oz").run())
    assert not (tmp_path / "ran").exists()
    app = settled(labelled(app.button, page).click().run())
    assert (tmp_path / "ran").exists()
    assert app.error[0].value.endswith("\n**no**  rule\ncc --target arm\n```")
