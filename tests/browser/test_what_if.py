import json

import pytest

from tests.advisors.unroll import unroll_files
from tests.browser.driver import Visitor
from tests.support import written


def test_an_edit_flips_the_decision_and_the_url_carries_it(visitor, browser, url):
    visitor.open("What_if").choose("Model sample", "three-features")
    assert visitor.type("cost_estimate", -15000).metric("Decision") == "inline"
    assert visitor.press("Pin").type("cost_estimate", 500).metric("Decision") == "do not inline"
    assert "Pinned scenario: inline" in visitor.text
    other = Visitor(browser, url).open(visitor.page.url.removeprefix(f"{url}/"))
    assert other.metric("Probability") == visitor.metric("Probability")
    assert other.page.get_by_label("cost_estimate", exact=True).input_value() == "500"
    other.close()
    assert visitor.tab("What flips it").press("Apply").metric("Decision") == "inline"


def test_a_scenario_is_saved_reset_and_loaded(visitor, tmp_path):
    saved = visitor.open("What_if").type("cost_estimate", 777).download("Save")
    assert json.loads(saved)["changes"] == {"cost_estimate": 777}
    field = visitor.press("Reset").page.get_by_label("cost_estimate", exact=True)
    assert field.input_value() != "777"
    visitor.press("Load a scenario")
    visitor.page.locator("input[type=file]").set_input_files(written(tmp_path / "s.json", saved))
    visitor.page.get_by_text("Starting row").wait_for()
    assert visitor.settle() and field.input_value() == "777"


def test_a_bad_value_gets_its_message_at_the_field(visitor, data):
    visitor.open("What_if").give_path("model", data / "models/eviction-untrained")
    decision = visitor.metric("Decision")
    for typed, message in (("99", "looks it up in a table"), ("2.5", "is an integer")):
        (error,) = visitor.type("max_stage", typed).errors
        assert message in error and visitor.metric("Decision") == decision


@pytest.mark.parametrize(
    ("model", "figure"),
    [
        ("sample-inliner", "Heuristic"),
        ("sample-eviction", "Probability"),
        ("sample-priority", "Rank in its function"),
        ("first-unmasked", "Output"),
    ],
)
def test_every_view_of_a_decision(visitor, model, figure):
    assert visitor.open("What_if").choose("Model sample", model).metric(figure)
    assert visitor.every_tab()


def test_a_generic_model_is_edited_as_a_table(visitor, data):
    visitor.open("What_if").give_path("model", data / "models/unroll-acpo/model.onnx")
    before = visitor.metric("Probability")
    visitor.page.get_by_test_id("stDataFrame").first.dblclick(position={"x": 150, "y": 52})
    visitor.page.locator(".gdg-input").fill("900")
    visitor.page.keyboard.press("Enter")
    assert visitor.settle().metric("Probability") != before
    assert visitor.every_tab()


def test_an_uploaded_advisor_names_the_elements(visitor, tmp_path):
    model, advisor = unroll_files(tmp_path)
    table = written(tmp_path / "t.csv", "trip_count,loop_size,depth\n5,7,0\n45,4,3\n")
    visitor.open("What_if").upload("model", model).upload_advisor(advisor).upload("corpus", table)
    assert visitor.metric("Decision") == "keep"
    assert visitor.type("trip_count", 25).metric("Decision") == "four times"
    assert visitor.every_tab()
    assert "eight times" in visitor.go("Corpus").text and visitor.every_tab()
    assert "loop_size" in visitor.go("Overview").text
