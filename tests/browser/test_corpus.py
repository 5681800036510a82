import io

import pandas as pd
import pytest


def test_clicks_and_a_dragged_box_filter_the_download_and_a_row_opens(visitor):
    visitor.open("Corpus").sample("sample-inliner")
    whole = visitor.rows
    assert 0 < visitor.click_bar("features", 2).rows < whole
    assert visitor.button("call_penalty: 50").is_visible()

    visitor.press("Clear filters").tab("Decisions")
    assert 0 < visitor.click_bar("margins", 3).rows < whole
    assert visitor.press("margin: ").rows == whole

    area = visitor.tab("Two features").page.locator(".nsewdrag")
    boxed = visitor.drag(area, (0.5, 0.4), (0.95, 0.98)).rows
    assert visitor.button("cost_estimate: ").is_visible()
    assert visitor.button("call_penalty: ").is_visible()
    rows = visitor.tab("Decisions").click_bar("decisions").rows
    assert 0 < rows < boxed < whole

    frame = pd.read_csv(io.BytesIO(visitor.tab("Rows").download("Download CSV")))
    assert len(frame) == rows and set(frame["policy_decision"]) == {0}
    visitor.press(f"Open row {frame['row'][0]} in What if")
    assert visitor.metric("Decision") == "do not inline"


@pytest.mark.parametrize(
    ("model", "own_tab"),
    [
        ("sample-inliner", "Agreement"),
        ("sample-eviction", "Candidates"),
        ("sample-priority", "Importance"),
        (None, "Decisions"),
    ],
)
def test_every_view_of_a_corpus(visitor, model, own_tab):
    visitor.open("Corpus")
    visitor.sample(model) if model else visitor.source("model", "None")
    assert own_tab in visitor.every_tab()
    if model == "sample-inliner":
        assert "share unlike" in visitor.tab("Modules and functions").tick("share").text
    assert visitor.go("Compare").text and not visitor.errors
