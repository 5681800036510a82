import json
from dataclasses import replace
from functools import partial

import mlgoscope as ms
from mlgoscope.engines.binding import typed_row
from mlgoscope.explanations.scenario import Scenario
from tests.advisors.unroll import unroll_files
from tests.support import ROOT, written


def test_an_edit_flips_the_decision_and_the_url_carries_it(visitor, url):
    visitor.open("What_if").sample("three-features")
    assert visitor.type("cost_estimate", -15000).metric("Decision") == "inline"
    assert visitor.press("Pin").type("cost_estimate", 500).metric("Decision") == "do not inline"
    assert "Pinned scenario: inline" in visitor.text
    link, probability = visitor.page.url.removeprefix(f"{url}/"), visitor.metric("Probability")
    visitor.page.context.clear_cookies()
    assert visitor.open(link).metric("Probability") == probability
    assert visitor.value("cost_estimate") == "500" and "Pinned" not in visitor.text
    assert visitor.tab("What flips it").press("Apply").metric("Decision") == "inline"


def test_a_scenario_is_saved_reset_and_loaded(visitor, tmp_path):
    visitor.open("What_if").sample("three-features")
    saved = visitor.type("cost_estimate", 777).download("Save")
    assert json.loads(saved)["changes"] == {"cost_estimate": 777}
    field = visitor.press("Reset").page.get_by_label("cost_estimate", exact=True)
    assert field.input_value() != "777"
    visitor.button("Load a scenario").click()
    visitor.hand_over(visitor.page.get_by_test_id("stPopoverBody"), written(tmp_path / "s", saved))
    assert field.input_value() == "777"


def test_save_waits_for_what_was_typed_on_a_slow_line(visitor):
    visitor.open("What_if").field("cost_estimate").fill("777")
    with visitor.page.expect_download() as started, visitor.lagging():
        visitor.press("Save")
    assert json.loads(started.value.path().read_text())["changes"] == {"cost_estimate": 777}


def test_a_released_link_opens_and_a_cut_one_says_so(visitor):
    token = (ROOT / "tests/product/stored/scenario-1.token").read_text().strip()
    assert "Starting row" in visitor.open(f"What_if?scenario={token}").text
    assert "was it copied whole?" in visitor.open(f"What_if?scenario={token[:40]}").text


def test_a_link_made_with_the_earlier_sample_size_finds_it(visitor):
    earlier = replace(ms.load_model("sample-size-1"), name="sample-size")
    token = Scenario(typed_row(earlier, {"cost_estimate": 77})).to_token(earlier)
    visitor.open(f"What_if?scenario={token}")
    assert (visitor.value("Model sample"), visitor.value("cost_estimate")) == (
        "sample-size-1",
        "77",
    )


def test_a_typed_rule_decides_and_says_so(visitor):
    visitor.open("What_if").sample("three-features").type("cost_estimate", -900)
    assert visitor.metric("Decision") == "inline"
    visitor.button("Patch with a rule").click()
    visitor.type("Rule", "if cost_estimat < -800 then 0")
    assert "cost_estimate" in visitor.press("Patch the model").errors[0]
    visitor.field("Rule").fill("if cost_estimate < -800 then do not inline")
    assert visitor.press("Patch the model").metric("Decision") == "do not inline"
    assert (
        "A rule decided, not the network: if cost_estimate < -800 then do not inline"
        in visitor.text
    )
    assert "A rule decided" not in visitor.type("cost_estimate", -700).text
    assert "From three-features to three-features" in visitor.go("Compare").text


def test_a_float_slider_lands_on_each_stop_and_comes_back(visitor):
    slider = (
        visitor.open("What_if")
        .sample("sample-priority")
        .page.get_by_role("slider", name="Slide weight")
    )
    seen = [float(visitor.value("weight"))]
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        seen.append(float(visitor.do(partial(slider.press, key)).value("weight")))
    assert seen[0] < seen[1] < seen[2] and seen[3] == seen[1]


def test_a_bad_value_gets_its_message_at_the_field(visitor, data):
    visitor.open("What_if").give_path("model", data / "models/eviction-untrained")
    decision = visitor.metric("Decision")
    for typed, message in (("99", "looks it up in a table"), ("2.5", "is an integer")):
        (error,) = visitor.type("max_stage", typed).errors
        assert message in error and visitor.metric("Decision") == decision


def test_a_candidate_is_masked_in_its_table_and_a_mask_is_0_or_1(visitor):
    why = ms.explain("sample-eviction", "sample-eviction-logs", 0)
    winner, runner_up = map(why.choice_label, why.contest)
    assert visitor.open("What_if").sample("sample-eviction").metric("Decision") == winner
    assert visitor.click_cell(140, row=0).metric("Decision") == runner_up
    assert visitor.value("mask") == "0"
    assert "or 0 for a masked one" in visitor.type("mask", 2).errors[0]
    assert visitor.type("mask", 1).metric("Decision") == winner


def test_every_view_of_each_kind_of_decision(visitor):
    visitor.open("What_if")
    for model, figure in (
        ("sample-inliner", "Heuristic"),
        ("sample-eviction", "Probability"),
        ("sample-priority", "Rank in its function"),
        ("first-unmasked", "Output"),
    ):
        assert visitor.sample(model).metric(figure) and visitor.every_tab()


def test_a_generic_model_is_edited_as_a_table(visitor, data):
    visitor.open("What_if").give_path("model", data / "models/unroll-acpo/model.onnx")
    before = visitor.metric("Probability")
    visitor.page.get_by_test_id("stDataFrame").first.dblclick(position={"x": 150, "y": 52})
    visitor.page.locator(".gdg-input").fill("900")
    assert visitor.do(lambda: visitor.page.keyboard.press("Enter")).metric("Probability") != before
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
