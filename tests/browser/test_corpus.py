import io
from itertools import pairwise

import pandas as pd

import mlgoscope as ms
from tests.support import written


def test_clicks_and_a_dragged_box_filter_the_download_and_a_row_opens(visitor, tmp_path):
    visitor.open("Corpus").sample("sample-inliner")
    whole = visitor.rows
    assert 0 < visitor.click_bar("features", 2).rows < whole
    assert visitor.button("call_penalty: 50").is_visible()

    visitor.press("Clear filters").tab("Decisions")
    assert 0 < visitor.click_bar("margins", 3).rows < whole
    assert visitor.press("margin: ").rows == whole

    visitor.button("Feature range").click()
    assert visitor.value("Feature to limit") == "cost_estimate"
    visitor.field("From").fill("35")
    visitor.field("To").fill("5")
    visitor.do(visitor.page.get_by_role("button", name="Filter", exact=True).click)
    assert "Swap them" in visitor.errors[0] and visitor.rows == whole
    visitor.page.keyboard.press("Escape")

    assert 0 < visitor.tab("One feature").click_dot("rate").rows < whole
    visitor.press("Clear filters").tab("Two features")
    assert 0 < visitor.click_dot("density").rows < whole

    area = visitor.press("Clear filters").page.locator(".nsewdrag")
    boxed = visitor.drag(area, (0.5, 0.4), (0.95, 0.98)).rows
    assert visitor.button("cost_estimate: ").is_visible()
    assert visitor.button("call_penalty: ").is_visible()
    rows = visitor.tab("Decisions").click_bar("decisions").rows
    assert 0 < rows < boxed < whole

    frame = pd.read_csv(io.BytesIO(visitor.tab("Rows").download("Download CSV")))
    assert len(frame) == rows and set(frame["policy_decision"]) == {0}
    trace = written(tmp_path / "trace", visitor.download("Download for training"))
    columns = ["module", "cost_estimate", "inlining_decision"]
    assert (
        ms.load_corpus(trace).to_frame()[columns].values.tolist() == frame[columns].values.tolist()
    )
    visitor.press(f"Open row {frame['row'][0]} in What if")
    assert visitor.metric("Decision") == "do not inline"


def test_every_view_of_each_kind_of_corpus(visitor):
    assert "Candidates" in visitor.open("Corpus").sample("sample-eviction").every_tab()
    assert "Agreement" not in visitor.sample("sample-priority").every_tab()
    assert "Importance" not in visitor.source("model", "None").every_tab()
    visitor.sample("sample-inliner-next").tab("Modules and functions")
    assert "share unlike" in visitor.tick("share").text


def test_titles_and_a_modules_name_can_be_read_in_a_narrow_window(visitor):
    visitor.page.set_viewport_size({"width": 1024, "height": 800})
    visitor.open("Corpus").open_list("Module")
    visitor.do(visitor.page.get_by_role("option", name="db_impl.cc.log").click)
    name = visitor.page.locator("[data-tag] [title]:visible").first
    shown, whole = name.evaluate("name => [name.clientWidth, name.scrollWidth]")
    assert shown == whole
    titles = visitor.page.locator("[class*=st-key-features-] .textpoint", has_text="bits")
    titles.first.wait_for()
    boxes = titles.evaluate_all("all => all.map(title => title.getBoundingClientRect().toJSON())")
    assert all(a["right"] < b["left"] for a, b in pairwise(boxes) if a["left"] < b["left"])
