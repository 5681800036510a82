"""Nothing is lost between pages, and no result passes for that of other inputs."""

import io
import zipfile

from tests.browser.driver import Visitor
from tests.support import ROOT, written

THREE_FEATURES = (ROOT / "sample_models/three-features.tosa.mlir").read_text()
CALLS = "static int f(int x) { return x * x + 3; }\nint g(int x) { return f(x) + f(x + 1); }\n"


def test_a_row_of_a_typed_path_opens_in_what_if(visitor, tmp_path):
    table = written(tmp_path / "my rows.csv", "cost_estimate,callee_users\n4321,7\n")
    visitor.open("Corpus").sample("three-features").give_path("corpus", f'"{table}"')
    assert visitor.tab("Rows").press("Open row 0 in What if").value("cost_estimate") == "4321"
    assert visitor.type("cost_estimate", 5).type("cost_estimate", 6).back().rows == 1


def test_a_link_asks_for_the_senders_model_and_brings_none_of_their_files(
    visitor, browser, url, tmp_path
):
    model = written(tmp_path / "mine.mlir", THREE_FEATURES.replace("callee_users", "caller_users"))
    visitor.open("What_if").upload("model", model).type("cost_estimate", 500)
    other = Visitor(browser, url).open(visitor.page.url.removeprefix(f"{url}/"))
    assert "This scenario was made with mine.mlir" in other.text
    assert "Probability" not in other.text
    assert "mine.mlir" not in other.source("model", "Upload").part("model_source").inner_text()
    assert other.upload("model", model).value("cost_estimate") == "500"
    assert other.metric("Probability") == visitor.metric("Probability")
    assert other.page.url == visitor.page.url
    other.close()


def test_edits_outlast_a_change_of_model_and_of_page_and_a_reload(visitor):
    visitor.open("What_if?row=5").sample("sample-inliner").type("cost_estimate", "1,000")
    visitor.sample("three-features")
    assert (visitor.value("cost_estimate"), visitor.value("Start from row")) == ("1000", "5")
    assert visitor.go("Export").reload().go("What if").value("cost_estimate") == "1000"
    assert visitor.value("Model sample") == "three-features"


def test_a_recording_of_other_source_cannot_be_acted_on(visitor, clang):
    visitor.open("Compile").sample("always-inline").tick("Paste")
    visitor.type("Code", CALLS, "Control+Enter").press("Compile with")
    assert visitor.button("Reverse it").is_visible()
    visitor.type("Code", f"{CALLS} int broken(", "Control+Enter")
    assert "stale: the source changed since. Compile again." in visitor.text
    assert "Reverse it" not in visitor.text and "Blame" not in visitor.text
    output = visitor.press("Compile with").page.get_by_test_id("stAlert").locator("pre")
    assert "pasted.c:3" in output.inner_text()


def test_export_keeps_its_choices_and_its_result(visitor):
    visitor.open("Export").source("corpus", "None").give_path("model", "sample-priority.tflite")
    visitor.go("Overview").press("Export with Repair")
    assert "Optimised and repaired" in visitor.press("Optimise").text
    assert "Optimised and repaired" in visitor.go("Learn").go("Export").text
    visitor.do(lambda: visitor.field("Name in LLVM").fill("typed"))
    names = zipfile.ZipFile(io.BytesIO(visitor.download("Download the zip"))).namelist()
    assert visitor.downloaded == "typed-repaired.zip" and "typed.h" in names
    assert "stale" in visitor.tick("Repair the differences from the trained model").text


def test_uploads_stay_listed_under_their_own_names(visitor, tmp_path):
    first = written(tmp_path / "monday.csv", "cost_estimate\n1\n")
    second = written(tmp_path / "tuesday.csv", "cost_estimate\n1\n2\n")
    visitor.open("Export").upload("corpus", first).go("Corpus")
    assert visitor.value("Your corpus") == "monday.csv"
    assert visitor.upload("corpus", second).rows == 2
    assert visitor.choose("Your corpus", "monday.csv").rows == 1


def test_blame_goes_on_elsewhere_with_its_budget(visitor, clang):
    visitor.open("Compile").sample("always-inline").press("Compile with").tab("Blame")
    visitor.type("Compiles to spend", 77).awaits_tasks = False
    visitor.press("Find the callees").tab("Sizes").go("Learn").finish().go("Compile").tab("Blame")
    assert "compile order" in visitor.text and visitor.value("Compiles to spend") == "77"


def test_each_page_is_as_it_was_left(visitor, clang):
    visitor.open("Compile").sample("sample-inliner").choose("File", "layers.cpp")
    visitor.press("Compile with").choose("Call site", "2: ")
    site = visitor.value("Call site")
    visitor.go("Learn").pick_lesson("3. A policy by hand")
    visitor.go("Corpus").tab("One feature").choose("Feature", "edge_count")
    visitor.go("Lowering").choose("Right", "01-")
    stage = visitor.value("Right")
    visitor.go("Compare").tick("another model").reload()

    assert "From sample-inliner to sample-inliner-next" in visitor.text
    assert visitor.go("Lowering").value("Right") == stage
    assert visitor.go("Corpus").value("Feature") == "edge_count"
    assert visitor.go("Learn").page.get_by_role("heading", name="3. A policy by hand").is_visible()
    assert (visitor.go("Compile").value("File"), visitor.value("Call site")) == ("layers.cpp", site)
