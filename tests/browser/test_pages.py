"""Each `settle` also asserts that there was no exception and no outside request."""

import io
import zipfile

import pandas as pd
import pytest

from mlgoscope.ui.lessons import LESSONS
from tests.support import ROOT, written

PAGES = {
    "": "Checks",
    "Lowering": "MLIR 24git",
    "What_if": "Probability",
    "Corpus": "Agrees with heuristic",
    "Compare": "Replaying a log is not recompiling",
    "Compile": "A real clang",
    "Export": "Optimise",
    "Learn": "call site",
}


@pytest.mark.parametrize("path", PAGES)
def test_each_page_opens_cold(visitor, path):
    assert PAGES[path] in visitor.open(path).text
    assert not visitor.errors


def test_an_uploaded_model_and_a_folder_of_logs_serve_every_page(visitor, data):
    visitor.open().upload("model", data / "models/inliner-llvm11/model.tflite")
    assert visitor.give_path("corpus", data / "logs/inliner").metric("Inputs used") == "11 of 15"
    assert "0 errors" in visitor.text
    assert "22 heap allocations" in visitor.go("Lowering").text
    assert visitor.go("What if").metric("Decision") == "inline"
    assert visitor.go("Corpus").metric("Rows") == "16,715"
    assert visitor.go("Compare").metric("Decisions that change") == "2,922 of 16,715"


def test_bad_uploads_get_one_message_and_the_app_carries_on(visitor, tmp_path):
    onnx = (ROOT / "sample_models/sample-inliner.onnx").read_bytes()
    visitor.open("What_if")
    for content, message in (
        (onnx[:999], "damaged"),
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
    page = visitor.open("Lowering").page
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
    assert "nonsense-pass" in visitor.page.locator(".line", has_text="failed here").inner_text()


def test_a_click_on_a_bar_filters_the_download_and_a_row_opens(visitor):
    page = visitor.open("Corpus").page
    page.locator(".barlayer .point").first.click(force=True)
    rows = int(visitor.settle().metric("Rows").replace(",", ""))
    frame = pd.read_csv(io.BytesIO(visitor.tab("Rows").download("Download CSV")))
    assert 0 < len(frame) == rows < 8000 and set(frame["policy_decision"]) == {0}
    assert (
        visitor.press(f"Open row {frame['row'][0]} in What if").metric("Decision")
        == "do not inline"
    )


@pytest.mark.parametrize("model", ["sample-inliner", "sample-eviction", "sample-priority", None])
def test_every_view_of_a_corpus(visitor, model):
    visitor.open("Corpus")
    visitor.choose("Model sample", model) if model else visitor.tick("None", "model_source")
    assert len(visitor.every_tab()) >= 4
    assert visitor.go("Compare").text and not visitor.errors


def test_compile_blame_and_open_the_recording(visitor, clang):
    visitor.open("Compile").choose("Model sample", "always-inline").press("Compile with")
    decisions = visitor.metric("Decisions")
    visitor.page.get_by_label("Search emitter.c").fill("emit(")
    assert "inline" in visitor.page.locator(".badge").first.inner_text()
    assert "Reversing this decision changes" in visitor.press("Reverse it and recompile").text
    assert "compile order" in visitor.tab("Blame").press("Find the callees").text
    assert "calls put" in visitor.press("Open a call of put in What if").text
    visitor.go("Compile")
    assert visitor.press("Open this recording as the corpus").metric("Rows") == decisions


def test_export(visitor, tool):
    tool("g++")
    assert "times as fast" in visitor.open("Export").press("Optimise").text
    names = zipfile.ZipFile(io.BytesIO(visitor.download("Download the zip"))).namelist()
    assert {"my-policy.h", "my-policy.tosa.mlir", "registry.h"} <= set(names)


def test_each_lesson_has_one_right_answer(visitor):
    visitor.open("Learn")
    for lesson in list(LESSONS)[:-1]:
        visitor.pick_lesson(lesson)
        options = (
            visitor.page.get_by_test_id("stMain")
            .get_by_test_id("stRadio")
            .locator("label:has(input)")
        )
        verdicts = []
        for option in options.all():
            option.click()
            text = visitor.settle().text
            verdicts.append(("Right." in text, "Not that one" in text))
        assert sorted(verdicts) == [(False, True)] * (len(verdicts) - 1) + [(True, False)], lesson
    visitor.pick_lesson("Glossary").type("Search names and meanings", "urgent")
    assert "nr_urgent" in visitor.text and "callee_users" not in visitor.text


def test_a_lesson_carries_on_in_its_page(visitor):
    visitor.open("Learn?lesson=7").press("Compare the checkpoints")
    assert "From sample-inliner to sample-inliner-next" in visitor.text
    visitor.open("Learn?lesson=3").type("cost_estimate", 33).press("Take it further")
    assert visitor.page.get_by_label("cost_estimate", exact=True).input_value() == "33"


def test_the_sidebar_shows_its_choice_on_the_next_page(visitor):
    sidebar = visitor.open("Learn").go("Export").page.get_by_test_id("stSidebar")
    assert sidebar.get_by_role("radio", checked=True).all_inner_texts() == ["Sample", "Sample"]
