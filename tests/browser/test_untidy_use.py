"""Back and Forward, second tabs, double clicks, and work in the background."""

from playwright.sync_api import expect

from tests.advisors.unroll import unroll_files
from tests.support import ROOT, written
from tests.toolchain.projects import project

THREE_FEATURES = (ROOT / "sample_models/three-features.tosa.mlir").read_text()
CODE = "int twice(int x) { return 2 * x; }"


def test_a_patch_outlasts_back_and_forward(visitor):
    visitor.open("What_if").sample("sample-inliner-next").go("Compare").tick("another model")
    visitor.press("Patch it in").go("What if").back().back()
    assert visitor.title == "What if"
    assert visitor.value("Your model") == "sample-inliner-next (patched)"
    assert "From sample-inliner-next to sample-inliner-next (patched)" in visitor.forward().text


def test_the_latest_edit_outlasts_back_and_forward(visitor):
    visitor.open("What_if").type("cost_estimate", -5).go("Corpus").go("What if")
    visitor.type("cost_estimate", 777).back().back().reload().forward().go("What if")
    assert visitor.value("cost_estimate") == "777"


def test_back_from_a_link_finds_the_row_that_it_replaced(visitor):
    visitor.open("What_if?row=3").type("cost_estimate", 777)
    visitor.open("What_if?row=9").type("cost_estimate", 888).page.go_back()
    assert (visitor.settle().value("Start from row"), visitor.value("cost_estimate")) == (
        "3",
        "777",
    )
    visitor.page.go_forward()
    assert (visitor.settle().value("Start from row"), visitor.value("cost_estimate")) == (
        "9",
        "888",
    )


def test_lessons_have_history(visitor):
    def lesson():
        return visitor.page.get_by_test_id("stMain").locator("h3").first.inner_text()[:2]

    visitor.open("Learn").pick_lesson("3. A policy by hand").pick_lesson(
        "2. Features and quantiles"
    )
    seen = [
        step() and lesson()
        for step in (visitor.back, visitor.back, visitor.forward, visitor.reload)
    ]
    assert seen == ["3.", "1.", "3.", "3."]


def test_two_tabs_leave_each_other_alone(visitor):
    def shown(tab):
        return [tab.value(name) for name in ("Model sample", "Start from row", "cost_estimate")]

    before = shown(visitor.open("What_if"))
    second = visitor.second_tab(visitor.page.url.removeprefix(f"{visitor.url}/"))
    second.sample("three-features").type("Start from row", 12).type("cost_estimate", 500)
    assert shown(visitor.reload()) == before
    assert shown(visitor.type("cost_estimate", -7)) == [*before[:2], "-7"]
    assert shown(second.reload()) == ["three-features", "12", "500"]
    second.close()


def test_a_polling_task_changes_no_value(busy):
    busy.sample("always-inline").type("Code", CODE, "Control+Enter")
    busy.tick("Sample").press("Compile with").page.get_by_role("tab", name="Blame").wait_for()
    busy.settle().tab("Blame")
    for _ in range(2):
        assert busy.tick("Paste").await_polls(1).value("Code") == CODE
        assert busy.tick("Sample").tab("Sizes").tab("Blame").value("Compiles to spend") == "300"
    busy.go("Learn")
    for _ in range(2):
        busy.pick_lesson("2. Features and quantiles").pick_lesson("3. A policy by hand")
        assert busy.await_polls(1).value("cost_estimate") == "10"


def test_a_replaced_widget_undoes_nothing_on_a_slow_line(busy):
    """The browser goes on reporting the slider that the server has already replaced."""
    with busy.go("What if").type("cost_estimate", -5).lagging():
        busy.type("cost_estimate", 777).await_polls(3).tab("Curve")
    assert busy.reload().value("cost_estimate") == "777"


def test_a_second_click_on_tabs_or_a_group_counts_before_the_first_is_answered(visitor):
    with visitor.open("What_if").lagging():
        visitor.tab("Curve").tab("Map")
    assert visitor.page.get_by_role("tab", selected=True).inner_text() == "Map"
    assert visitor.value("Across")
    group = visitor.page.locator("details", has=visitor.field("cost_estimate")).locator("summary")
    with visitor.lagging():
        visitor.do(group.click).do(group.click)
    assert visitor.field("cost_estimate").is_visible()


def test_a_result_that_arrives_leaves_an_open_list_open(visitor):
    """In so low a window, both the result's tabs and its call sites ask to be scrolled to."""
    visitor.page.set_viewport_size({"width": 1280, "height": 450})
    with visitor.open("Compile").lagging():
        visitor.press("Compile with").open_list("File")
    assert "Reverse it" in visitor.text
    assert visitor.page.get_by_role("option", name="emitter.c").is_visible()


def test_a_finished_tuning_is_never_discarded(visitor, clang, lld, tmp_path):
    def rounds():
        return int(visitor.text.partition(" round")[0].split()[-1])

    def tune_until(count):
        visitor.awaits_tasks = False
        visitor.press("Tune")
        dots = visitor.page.locator("[class*=st-key-rounds-so-far] .scatterlayer .point")
        dots.nth(count - 1).wait_for(state="attached")
        visitor.type("Minutes", 0.1).finish()  # Ten minutes would outlast the test's patience.

    visitor.open("Tune").sample("always-inline").tick("Build").type("Path", project(tmp_path))
    visitor.tick("the current model").type("Minutes", 10)
    tune_until(2)
    first, model = rounds(), visitor.download("Download TOSA")
    visitor.awaits_tasks = False
    visitor.type("Minutes", 10).press("Tune further")
    assert visitor.download("Download TOSA") == model
    assert visitor.press("Cancel").finish().download("Download TOSA") and rounds() >= first
    tune_until(rounds() + 1)
    assert rounds() > first
    model = visitor.download("Download TOSA")
    written(tmp_path / "constants.c", "int edited;")
    assert "stale" in visitor.reload().text and visitor.download("Download TOSA") == model
    assert visitor.source("model", "Upload").value("Your model").startswith("tuned on")


def test_a_double_click_applies_one_change(visitor):
    def applied(click):
        visitor.open("What_if?row=12").sample("sample-inliner").tab("What flips it")
        return visitor.do(lambda: click(visitor.button("Apply"))).part("verdict").inner_text()

    once = applied(lambda button: button.click())
    assert applied(lambda button: button.dblclick(delay=200)) == once


def test_a_double_click_deletes_one_upload(visitor, tmp_path):
    visitor.open("Corpus")
    for name in ("monday", "tuesday", "friday"):
        visitor.upload("corpus", written(tmp_path / f"{name}.csv", "cost_estimate\n1\n"))
    bin_ = visitor.page.locator("[class*=st-key-delete-Corpus] button").first
    visitor.do(lambda: bin_.dblclick(delay=200))
    visitor.open_list("Your corpus")
    expect(visitor.page.get_by_role("option")).to_have_text(["tuesday.csv", "monday.csv"])


def test_an_advisor_belongs_to_its_model(visitor, tmp_path):
    model, advisor = unroll_files(tmp_path)
    visitor.open("What_if").upload("model", model).upload_advisor(advisor)
    assert visitor.field("trip_count").count()
    assert not visitor.sample("three-features").errors and visitor.value("cost_estimate")
    assert visitor.source("model", "Upload").field("trip_count").count()


def test_deleting_the_other_model_leaves_no_pair(visitor, tmp_path):
    visitor.open("Compare").upload("model", written(tmp_path / "own.mlir", THREE_FEATURES))
    other = written(tmp_path / "other.mlir", THREE_FEATURES.replace("callee_users", "caller_users"))
    assert (
        "From other.mlir to own.mlir" in visitor.tick("another model").upload("other", other).text
    )
    visitor.do(visitor.page.locator("[class*=st-key-delete-Other] button").first.click)
    assert "Choose what to compare with" in visitor.text and "From " not in visitor.text


def test_patching_the_default_other_model_gives_the_pair_that_is_named(visitor):
    visitor.open("Compare").sample("sample-inliner").tick("another model").press("Patch it in")
    assert "From sample-inliner-next to sample-inliner-next (patched)" in visitor.text


def test_a_tiny_edit_shows_and_a_refused_one_stays_with_its_candidate(visitor):
    visitor.open("What_if").sample("sample-eviction").type("use_def_density", 1).press("Pin")
    assert "1.0 → 0.99999994" in visitor.type("use_def_density", 0.99999994).text
    candidate = visitor.value("Candidate to edit")
    assert visitor.type("liverange_size", "many").errors
    assert not visitor.choose("Candidate to edit", "evict slot 30").errors
    assert visitor.choose("Candidate to edit", candidate).value("liverange_size") == "many"
