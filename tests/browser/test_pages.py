"""Each `settle` also asserts that there was no exception and no outside request."""

import io
import re
import zipfile

import numpy as np
from playwright.sync_api import expect

import mlgoscope as ms
from tests.advisors.unroll import ELEMENTS, LABELS, unroll_files
from tests.support import ROOT, log_bytes, written


def test_an_uploaded_model_and_a_folder_of_logs_serve_every_page(visitor, data):
    visitor.open().upload("model", data / "models/inliner-llvm11/model.tflite")
    assert visitor.give_path("corpus", data / "logs/inliner").metric("Inputs used") == "11 of 15"
    assert "0 errors" in visitor.text
    assert "22 heap allocations" in visitor.go("Lowering").text
    assert visitor.go("What if").metric("Decision") == "inline"
    assert visitor.go("Corpus").metric("Rows") == "16,715"
    assert "2,922 of 16,715 decisions change (17%)" in visitor.go("Compare").text


def test_bad_uploads_get_one_message_and_the_app_carries_on(visitor, tmp_path):
    onnx = (ROOT / "sample_models/sample-inliner.onnx").read_bytes()
    tflite = (ROOT / "sample_models/sample-inliner.tflite").read_bytes()
    visitor.open("What_if")
    for content, message in (
        (onnx[:999], "damaged"),
        (tflite[:9999], "damaged"),
        (b"", "empty"),
        (b"\x89PNG\0", "not a model"),
    ):
        (error,) = visitor.upload(
            "model", written(tmp_path / f"{len(content)}.onnx", content)
        ).errors
        assert message in error and "Choose a model" in visitor.text
    assert visitor.upload("model", written(tmp_path / "good.onnx", onnx)).metric("Decision")


def test_names_stay_text(visitor, tmp_path):
    name = "![x](//localhost/x.png) <img src=//localhost/y.png> **z**"
    table = written(tmp_path / "t.csv", f"module,cost_estimate,inlining_default\n{name},1,0\n")
    assert name in visitor.open("What_if").upload("corpus", table).text
    assert name[:20] in visitor.go("Corpus").tab("Modules and functions").text


def test_a_click_on_cpp_lights_its_tosa_op(visitor):
    page = visitor.open("Lowering").sample("sample-inliner").page
    number = page.locator(".line", has_text="fieldName0[1];").get_attribute("data-number")
    marks = page.locator(".pane").last.locator(f".badges[data-number='{number}']")
    assert marks.inner_text() == "cost_estimate"
    page.get_by_label("Search model.h").fill("sqrtf(")
    page.locator(".line.found").click()
    assert "tosa.rsqrt" in page.locator(".pane").first.locator(".line.lit").inner_text()
    assert page.locator(".about").inner_text().startswith("tosa.rsqrt, in feature ")
    assert page.locator(".line").count() < 200
    assert b"class Model" in visitor.download("Download model.h")


def test_an_edited_pipeline_fails_at_its_line(visitor):
    visitor.open("Lowering").tick("edit")
    visitor.type("Passes, in mlir-opt syntax", "canonicalize,\nnonsense-pass", "Control+Enter")
    assert "line 2 of the pipeline" in visitor.errors[0]
    assert visitor.page.locator(".row.failed").inner_text() == "2"
    visitor.type("Passes, in mlir-opt syntax", "cse,\ncse,\nfunc.func(cse", "Control+Enter")
    assert visitor.page.locator(".row.failed").inner_text() == "3"
    assert not visitor.press("Reset").errors
    assert "tosa-to-linalg" in visitor.value("Passes, in mlir-opt syntax")


def test_the_overview_answers_first_opens_a_layer_and_leads_to_a_remedy(visitor):
    page = visitor.open().page
    first_screen = [
        visitor.part("purpose").get_by_text("decides which function calls LLVM inlines"),
        visitor.part("checked").get_by_text("found nothing wrong"),
        *visitor.part("rules").get_by_test_id("stHorizontalBlock").all()[1:6],
    ]
    for part in first_screen:
        expect(part).to_be_in_viewport(ratio=1)
    tops = [part.bounding_box()["y"] for part in first_screen]
    assert len(tops) == 7 and tops == sorted(tops) and "_" not in visitor.part("rules").inner_text()
    condition = visitor.part("rules").get_by_text("the callee has 3 or more users").first
    assert condition.get_attribute("title").startswith("callee_users >= 3\n")

    visitor.sample("sample-inliner").click_bar("network", 2)
    expect(page.get_by_role("dialog")).to_contain_text("Weights of dense 1")
    expect(page.get_by_role("dialog")).to_contain_text("estimated cost")
    visitor.do(lambda: visitor.page.keyboard.press("Escape")).press("Compare with training")
    assert visitor.value("Feature") == "node_count"


def test_the_overviews_rules_lead_to_their_rows_and_become_the_model(visitor):
    def table():
        lines = visitor.part("rules").get_by_test_id("stHorizontalBlock").all_inner_texts()
        return [re.split(r"\n+", line.strip()) for line in lines[1:]]

    def click(part, place):
        button = visitor.page.locator(f"[class*=st-key-{part}-{place}-] button:visible")
        count = int(button.inner_text().replace(",", ""))
        assert visitor.do(lambda: button.dblclick(delay=150)).rows == count
        return count

    visitor.open("Corpus").sample("sample-inliner-next").choose("Disagrees with", "logged")
    box = visitor.go("Overview").part("rules").bounding_box()
    assert box["y"] + box["height"] <= 800
    rules = table()
    assert {rule[-5] for rule in rules} == {"inline", "do not inline"}
    for part, column in (("departures", -1), ("exceptions", -2)):
        count = click(part, max(i for i, rule in enumerate(rules) if rule[column] != "0"))
        assert visitor.back().title == "Overview"
    assert visitor.forward().rows == count
    assert visitor.press(": exceptions").rows == len(ms.load_corpus("sample-inliner-logs"))

    assert "next (rules) decides" in visitor.back().press("Make these rules the model").text
    assert [rule[:-1] for rule in table()] == [[*rule[:-2], "0"] for rule in rules]


def test_the_overview_shows_an_order_or_asks_for_rows(visitor):
    gist = visitor.open("Corpus").sample("sample-priority").go("Overview").part("gist")
    assert "It prefers the longest live range" in gist.inner_text()
    assert visitor.source("corpus", "None").metric("Advisor") == "priority"
    assert "choose a corpus" in gist.inner_text() and not visitor.errors


def test_a_comparisons_rule_becomes_the_model(visitor):
    visitor.open("Compare").sample("sample-inliner-next").tick("another model")
    assert "From sample-inliner to sample-inliner-next" in visitor.text
    assert "Now inlined: calls where the estimated cost is 5 to 45" in visitor.text
    text = visitor.press("Undo").text
    assert "From sample-inliner-next to sample-inliner-next" in text and "patched" in text
    assert "No longer inlined: calls where the estimated cost is 5 to 45" in text


def test_export(visitor, tool):
    tool("g++")
    text = visitor.open("Export").sample("three-features").press("Optimise").text
    assert "Optimised three-features" in text and "repaired" not in text
    assert " as fast" in text and "-fpass-plugin=build/" in text
    names = zipfile.ZipFile(io.BytesIO(visitor.download("Download the zip"))).namelist()
    assert {"my-policy.h", "my-policy.tosa.mlir", "registry.h"} <= set(names)


def test_export_claims_nothing_for_a_model_that_it_leaves_as_it_is(visitor, tool):
    tool("g++")
    text = visitor.open("Export").sample("always-inline").press("Optimise").text
    assert "Found nothing to change" in text and "Per decision" in text and "as fast" not in text


def test_lowerings_panes_fill_most_of_a_laptops_screen(visitor):
    page = visitor.open("Lowering").page
    box = page.locator(".pane").first.bounding_box()
    assert box["height"] > 500 and box["y"] + box["height"] <= 800
    assert "differs from the trained model" not in page.locator(".pane").last.inner_text()
    visitor.source("corpus", "None").give_path("model", "sample-priority.tflite")
    assert "differs from the trained model" in page.locator(".pane").last.inner_text()
    assert visitor.go("Overview").go("Lowering").press("Export with Repair").title == "Export"


def test_an_advisors_names_are_on_each_page(visitor, tmp_path):
    model, advisor = unroll_files(tmp_path)
    visitor.open().source("corpus", "None").upload("model", model).upload_advisor(advisor)
    assert visitor.metric("Inputs used") == "3 of 3"
    assert all(name in visitor.text for name in ELEMENTS + LABELS)
    visitor.go("Lowering")
    assert all(name in visitor.text for name in ELEMENTS + LABELS)
    assert visitor.page.locator(".badge", has_text=", ".join(ELEMENTS)).count()
    table = visitor.go("What if").tab("Inside").page.get_by_test_id("stDataFrame").last
    table.get_by_text("eight times").wait_for(state="attached")


def test_with_every_candidate_masked_none_wins(visitor, tmp_path):
    specs = ms.load_model("sample-eviction").used_inputs
    zeros = {spec.name: np.zeros((1, *spec.shape), spec.dtype) for spec in specs}
    rows = written(tmp_path / "a.log", log_bytes(zeros | {"index_to_evict": [32]}))
    visitor.open("What_if").sample("sample-eviction").upload("corpus", rows)
    assert visitor.metric("Decision") == "no legal candidate"
    assert "none wins" in visitor.text and "Probability" not in visitor.text


def test_a_picture_takes_clicks_and_keys_and_a_right_answer_ticks_its_lesson(visitor):
    visitor.open("Export").do(visitor.page.get_by_role("link", name="Glossary").click)
    assert "COMDAT" in visitor.text
    visitor.pick_lesson("5. How LLVM binds a model").press("Rename cost_estimate")
    picture = visitor.page.locator(".picture")
    assert "never written" in picture.text_content()
    visitor.do(lambda: visitor.page.keyboard.press("Enter"))
    assert "never written" not in picture.text_content()
    visitor.do(visitor.page.get_by_test_id("stRadio").get_by_text("cost_estimate").click)
    assert visitor.page.get_by_role("radio", name="binds a model ✓").is_checked()


def test_a_lesson_carries_on_in_its_page(visitor):
    visitor.open("Learn?lesson=7").press("Compare the checkpoints")
    assert "From sample-inliner to sample-inliner-next" in visitor.text
    visitor.go("Learn").pick_lesson("3. A policy by hand").type("cost_estimate", 33).press(
        "Take it further"
    )
    assert visitor.page.get_by_label("cost_estimate", exact=True).input_value() == "33"
