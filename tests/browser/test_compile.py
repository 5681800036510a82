"""The pages that run a real clang."""

import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from mlgoscope.core.tools import SAMPLES
from mlgoscope.recording.cautions import UNCONFIRMED
from tests.browser.test_figures import charts_drawn
from tests.evaluation.test_run_times import LINK, program
from tests.support import written
from tests.toolchain.projects import bare_database, configured, stored_bytes
from tests.tuning.test_tuning import MODULE

pytestmark = pytest.mark.usefixtures("clang", "lld")

HAS_SHRUNK = """() => {
  const best = document.querySelector('.js-plotly-plot')?.data?.[0].y;
  return best && best.at(-1) < best[0];
}"""


def linked_bytes(visitor):
    return int(visitor.metric("Linked size").split()[0].replace(",", ""))


def targets(visitor):
    """The first table's rows, by their first cells, as its canvas tells a screen reader."""
    rows = visitor.page.get_by_test_id("stDataFrame").first.locator("tbody tr")
    rows.first.wait_for(state="attached")
    cells = [row.locator("td").all_text_contents() for row in rows.all()]
    return {name: rest for name, *rest in cells}


@pytest.fixture(scope="module")
def cmake_build(data, tool, tmp_path_factory):
    for name in ("cmake", "ninja"):
        tool(name)
    return configured(data / "cases/targets/project", tmp_path_factory.mktemp("cmake") / "build")


def test_a_builds_targets_are_listed_and_one_is_chosen(visitor, cmake_build):
    visitor.open("Compile").sample("always-inline").tick("Build").type("Path", cmake_build)
    expect(visitor.button("Compile with")).to_be_in_viewport(ratio=1)
    assert visitor.page.get_by_test_id("stMain").locator("input[type=text]:visible").count() == 1
    visitor.tick("More options").choose("Targets", "steps_test").press("Compile with")
    assert "always-inline makes the program 11.3% larger than LLVM's heuristic" in visitor.text
    visitor.tab("Sizes")
    assert list(targets(visitor)) == ["steps_test"]
    assert targets(visitor)["steps_test"][:5] == ["program", "build", "2,296", "2,556", "+11.3%"]
    assert "The change in bytes: code +" in visitor.text and "Each section's change" in visitor.text
    assert "the targets changed" in visitor.choose("Targets", "libnames.so").text
    assert linked_bytes(visitor.press("Compile with")) == 2_556 + 12_733
    assert "Largest stack frame" in visitor.tab("Stack").text
    assert "the modules changed" in visitor.type("Exclude modules", "names.cpp").text
    visitor.type("Exclude modules", "")
    (cmake_build / "build.ninja").touch()
    assert "the build's description changed" in visitor.reload().text


def test_a_bare_databases_targets_come_from_its_result_and_a_link_replaces_them(visitor, tmp_path):
    main, commands = "int main(void) { return 0; }", ["clang-22 -Oz -c a.c", "clang-22 -Oz -c b.c"]
    database = bare_database(tmp_path, commands, a_c=main, b_c=main)
    visitor.open("Compile").sample("always-inline").tick("Build").type("Path", database)
    assert "Assumed for" in visitor.press("Compile with").text
    _, second = targets(visitor)
    visitor.tick("More options").choose("Targets", second).press("Compile with").tab("Sizes")
    assert list(targets(visitor)) == [second]
    assert "the link changed" in visitor.type("Link command", "false {objects} {output}").text
    assert "Unmeasured" in visitor.press("Compile with").text
    assert "Choose Build command above" in visitor.text
    visitor.every_tab()
    other = bare_database(tmp_path / "other", commands, a_c=main, b_c=main)
    assert visitor.type("Path", other).field("Link command").input_value() == ""
    assert visitor.type("Path", database).value("Link command").startswith("false")


def test_a_build_command_runs_on_a_click_and_its_decisions_can_be_reversed(
    visitor, tool, clang, tmp_path
):
    project, runs = tmp_path / "project", written(tmp_path / "runs", "")
    written(project / "Makefile", "CFLAGS = -Oz\napp: main.o module.o\n\t$(CC) $^ -o $@\n")
    written(project / "main.c", "void report(int n) {}\nint main(void) { return 0; }")
    written(project / "module.c", MODULE.format(n=3))
    own = shutil.copytree(project, tmp_path / "own")
    subprocess.run([tool("make"), "-C", own, f"CC={clang}"], check=True)
    plain = stored_bytes(own / "app")

    visitor.open("Compile").sample("always-inline").tick("Build command")
    visitor.type("Source folder", project).type("Command", f"echo ran >> {runs}; make")
    assert "no sandbox" in visitor.go("Tune").go("Compile").reload().text
    expect(visitor.button("Compile with")).to_be_in_viewport(ratio=1)
    assert runs.read_text() == ""

    assert linked_bytes(visitor.press("Compile with")) != plain
    assert UNCONFIRMED not in visitor.text
    text = visitor.press("Reverse it").text
    assert "Reversing this decision changes the linked app by" in text and UNCONFIRMED in text
    assert targets(visitor.tab("Sizes"))["app"][:3] == ["program", "real", f"{plain:,}"]
    assert "the build command changed" in visitor.type("Command", f"echo no >> {runs}").text
    assert runs.read_text() == "ran\nran\n"


def test_a_policy_that_breaks_the_build_is_the_headline(visitor, data):
    database = data / "cases/targets/frame-limit.json"
    visitor.open("Compile").sample("always-inline").tick("Build").type("Path", database)
    (headline,) = visitor.press("Compile with").errors
    assert "always-inline breaks the build: frames.c" in headline and "1024" in headline
    visitor.tick("More options").choose("Other policies", "three-features").press("and 1 more")
    assert "always-inline breaks the build" in visitor.errors[0]
    assert "always-inline (breaks the build)" in visitor.part("sizes").inner_text()


def test_a_build_of_which_nothing_compiles_under_the_policy_shows_why(visitor, data):
    cases = data / "cases/targets"
    visitor.open("Compile").give_path("model", cases / "never-inline.tosa.mlir").tick("Build")
    visitor.type("Path", cases / "needs-inlining.json").tick("More options").type(
        "Only modules", "needs-inlining.c"
    )
    assert "needs-inlining.c does not compile" in visitor.press("Compile with").errors[0]
    assert [row[4] for row in targets(visitor).values()] == ["broken"]
    assert "error:" in visitor.tab("Errors").text and "Objects" not in visitor.text


def test_tuning_counts_only_the_chosen_target(visitor, cmake_build):
    visitor.open("Tune").tick("Build").type("Path", cmake_build)
    visitor.tick("More options").choose("Targets", "steps_test").type("Minutes", 0.1).press("Tune")
    assert {name: row[:3] for name, row in targets(visitor).items()} == {
        "steps_test": ["program", "build", "2,296"]
    }
    assert "the targets changed" in visitor.choose("Targets", "lister").text


def test_compile_blame_and_open_the_recording(visitor):
    visitor.open("Compile").sample("always-inline").choose("File", "emitter.c").press(
        "Compile with"
    )
    assert "Objects" not in visitor.text
    decisions = re.search(r"(\d+) decisions, recorded", visitor.text)[1]
    assert "Reversing this decision changes" in visitor.press("Reverse it").text
    assert visitor.text.count("The change in bytes: code") == 2
    visitor.page.get_by_label("Search emitter.c").first.fill("emit(")
    assert "inline" in visitor.page.locator(".badge").first.inner_text()
    assert "compile order" in visitor.tab("Blame").press("Find the callees").text
    assert charts_drawn(visitor) == 1
    assert "The calls of put in emitter.c cost most" in visitor.text
    assert visitor.press("Open this recording as the corpus").rows == int(decisions)


def test_a_proposal_of_blames_becomes_the_model_and_saves_bytes(visitor):
    visitor.open("Compile").sample("sample-inliner-next").choose("File", "emitter.c")
    before = linked_bytes(visitor.press("Compile with"))
    assert "then do not inline" in visitor.tab("Blame").press("Find the callees").text
    assert visitor.text.index("cost most") < visitor.text.index("Patch it in")
    visitor.press("Patch it in")
    assert "the model changed" in visitor.text
    assert linked_bytes(visitor.press("Compile with")) < before


def test_the_first_sample_shrinks_and_its_recording_shows_no_path_of_the_servers(visitor):
    assert visitor.open("Export").give_path("corpus", "no-such-logs").errors
    assert not visitor.go("Compile").press("Compile with").errors
    assert "-" in visitor.page.get_by_test_id("stMetricDelta").first.inner_text()
    visitor.sample("sample-inliner-next").choose("File", "emitter.c").press("Compile with")
    visitor.press("Open this recording as the corpus")
    assert "\nemitter.c by sample-inliner-next: " in visitor.page.inner_text("body")


def test_a_command_is_timed_on_the_policy_s_program(visitor, tmp_path):
    build = program(tmp_path, "return was_inlined() ? 0 : 3;")
    visitor.open("Compile").sample("three-features").tick("Build").type("Path", build)
    visitor.tick("More options").type("Command to time", "{output}").press("and run")
    assert "“Link command”" in visitor.errors[0]
    visitor.type("Link command", LINK).press("and run")
    assert "the programs are identical" in visitor.text and "Linked size" in visitor.text


def test_several_policies_are_set_side_by_side_until_a_header_changes(visitor, tmp_path):
    header = written(tmp_path / "module.h", MODULE.format(n=3))
    written(tmp_path / "a.c", '#include "module.h"')
    entry = {"directory": ".", "file": "a.c", "arguments": ["clang-22", "-Oz", "-c", "a.c"]}
    database = written(tmp_path / "compile_commands.json", json.dumps([entry]))
    visitor.open("Compile").give_path("model", SAMPLES / "first-unmasked.tosa.mlir")
    visitor.give_path("model", SAMPLES / "always-inline.tosa.mlir").sample("three-features")
    visitor.tick("Build").type("Path", database).tick("More options").open_list("Other policies")
    offered = visitor.page.get_by_role("option").all_inner_texts()
    assert not any("first-unmasked" in name for name in offered)
    visitor.do(visitor.page.get_by_role("option", name="always-inline.tosa.mlir").click)
    visitor.page.keyboard.press("Escape")
    chart = visitor.press("and 1 more").part("sizes").inner_text()
    assert {"Call sites", "Blame"} <= {*visitor.page.get_by_role("tab").all_inner_texts()}
    assert "three-features" in chart and "always-inline" in chart and charts_drawn(visitor) == 2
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
    assert charts_drawn(visitor) == 2 and visitor.download("Download ONNX")
    visitor.tick("the current model").awaits_tasks = False
    visitor.press("Tune").press("Cancel").finish().tick("the heuristic")
    assert re.search(r"makes the code [\d.]+% smaller than the heuristic does", visitor.text)
    assert "It is the current model" in visitor.press("Make it the current model").text
    assert "bytes lost" in visitor.press("Open the priced decisions").text
    assert "From three-features to tuned on pasted code" in visitor.go("Compare").text
