"""The pages that run a real clang."""

import json

import pytest

from tests.support import written
from tests.tuning.test_tuning import MODULE

pytestmark = pytest.mark.usefixtures("clang", "lld")

HAS_SHRUNK = """() => {
  const best = document.querySelector('.js-plotly-plot')?.data?.[0].y;
  return best && best.at(-1) < best[0];
}"""


def linked_bytes(visitor):
    return int(visitor.metric("Linked").split()[0].replace(",", ""))


def test_compile_blame_and_open_the_recording(visitor):
    visitor.open("Compile").sample("always-inline").press("Compile with")
    assert visitor.text.index("Linked") < visitor.text.index("Objects")
    decisions = visitor.metric("Decisions")
    visitor.page.get_by_label("Search emitter.c").fill("emit(")
    assert "inline" in visitor.page.locator(".badge").first.inner_text()
    assert "Reversing this decision changes" in visitor.press("Reverse it and recompile").text
    assert "compile order" in visitor.tab("Blame").press("Find the callees").text
    assert "calls put" in visitor.press("Open a call of put in What if").text
    assert visitor.go("Compile").press("Open this recording as the corpus").rows == int(decisions)


def test_a_proposal_of_blames_becomes_the_model_and_saves_bytes(visitor):
    visitor.open("Compile").sample("sample-inliner-next")
    before = linked_bytes(visitor.press("Compile with"))
    visitor.tab("Blame").press("Find the callees").press("Patch it in")
    assert "the model changed" in visitor.text
    assert linked_bytes(visitor.press("Compile with")) < before


def test_register_allocation_is_judged_by_its_spills(visitor):
    visitor.open("Compile").sample("first-unmasked").press("Compile with")
    assert float(visitor.metric("Spill cost").replace(",", "")) > 0


def test_several_policies_are_set_side_by_side_until_a_header_changes(visitor, tmp_path):
    header = written(tmp_path / "module.h", MODULE.format(n=3))
    written(tmp_path / "a.c", '#include "module.h"')
    entry = {"directory": ".", "file": "a.c", "arguments": ["clang-22", "-Oz", "-c", "a.c"]}
    database = written(tmp_path / "compile_commands.json", json.dumps([entry]))
    visitor.open("Compile").sample("three-features").tick("Build").type("Path", database)
    visitor.choose("Other policies", "always-inline")
    chart = visitor.press("Compile with each of 2").part("sizes").inner_text()
    assert "three-features" in chart and "always-inline" in chart
    written(header, "int x;")
    assert "a file of the build changed" in visitor.reload().text
    assert "Smallest" not in visitor.text


def test_tuning_draws_its_rounds_and_cancel_keeps_the_best(visitor):
    visitor.open("Tune").sample("three-features").tick("Paste")
    visitor.type("Code", MODULE.format(n=3), "Control+Enter").type("Minutes", 10)
    visitor.awaits_tasks = False
    sidebar = visitor.press("Tune").go("Export").page.get_by_test_id("stSidebar")
    assert "Cancel" in sidebar.inner_text()
    visitor.go("Tune").page.wait_for_function(HAS_SHRUNK, polling=300)
    assert "against the heuristic" in visitor.press("Cancel").finish().text
    assert visitor.download("Download ONNX")
    assert "It is the current model" in visitor.press("Make it the current model").text
    assert "bytes lost" in visitor.press("Open the priced decisions").text
    assert "From three-features to tuned on pasted.c" in visitor.go("Compare").text
