import re

import mlgoscope as ms
from tests.browser.test_figures import charts_drawn
from tests.comparisons.test_checkpoints import INLINERS, LOGS, copied


def test_uploaded_checkpoints_open_as_a_row_and_as_a_pair(visitor, tmp_path):
    folder = copied(tmp_path, INLINERS | {"ckpt-10": "always-inline"})
    # three-features agrees with the heuristic, so the calls that it declines flip twice.
    declined = ms.load_corpus(LOGS).to_frame().query("inlining_default == 0").index
    visitor.open("Compare").tick("a training's checkpoints").upload(
        "checkpoints", *folder.iterdir()
    )
    assert "from ckpt-2.mlir to ckpt-30.mlir" in visitor.text and charts_drawn(visitor) == 4
    assert charts_drawn(visitor.tab("Features")) == 1
    visitor.tab("Rows that flip").press(f"Open row {declined[0]} in What if")
    assert (
        visitor.title == "What if" and "ckpt-30.mlir" in visitor.part("model_source").inner_text()
    )
    visitor.back().tab("Two steps").choose("To", "ckpt-10.mlir")
    visitor.do(visitor.button("Open as a pair").dblclick)
    assert "From ckpt-2.mlir to ckpt-10.mlir" in visitor.text
    assert f"ckpt-10.mlir, {len(declined):,} of" in visitor.text
    text = visitor.tick("a training's checkpoints").text
    before, after, rows = re.search(r"largest change is from (\S+) to (\S+): (\S+)", text).groups()
    assert f"From {before} to {after}, {rows} of" in visitor.press("See what changed").text


def test_a_folder_s_sizes_are_drawn_by_step(visitor, tmp_path, clang, lld):
    folder = copied(tmp_path, {"100": "always-inline", "200": "three-features"})
    visitor.open("Compile").sample("three-features").tick("More options")
    visitor.button("Add checkpoints").click()
    visitor.type("Checkpoints path", folder).page.keyboard.press("Escape")
    visitor.press("and the checkpoints")
    assert charts_drawn(visitor) == 3
    assert visitor.part("size-by-step").locator(".scatterlayer .point").count() == 2
