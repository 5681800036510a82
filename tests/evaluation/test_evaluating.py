import re
import shutil

import pytest

import mlgoscope as ms
from tests.browser.driver import CHROMIUM, chromium
from tests.cli.test_commands import as_json, invoke
from tests.support import ROOT, refused, written
from tests.toolchain.projects import project, script

pytestmark = pytest.mark.usefixtures("clang", "lld")


@pytest.fixture
def builds(tmp_path):
    return [project(tmp_path / "c"), project(tmp_path / "cpp", ["layers.cpp"])]


def test_each_size_is_the_recording_s(builds, tmp_path):
    policies = ["three-features", "always-inline"]
    wanted = {
        (policy, str(build)): ms.record(
            build, tmp_path / policy / build.parent.name, policy, jobs=1
        ).linked
        for policy in policies
        for build in builds
    }
    flags = [word for build in builds for word in ("-p", build)]
    results = as_json("evaluate", *policies, *flags)["results"]
    assert [
        ((r["policy"], r["build"]), r["baseline_bytes"], r["policy_bytes"]) for r in results
    ] == [(key, linked.heuristic_bytes, linked.policy_bytes) for key, linked in wanted.items()]
    assert results[2]["modules"][0]["module"] in ("emitter.c", "constants.c")
    assert {"apply", "put_pair"} <= {line["function"] for line in results[2]["functions"]}
    (trial,) = ms.evaluate(policies[0], builds[0], baseline=policies[1]).results
    assert trial.baseline_bytes == wanted["always-inline", str(builds[0])].policy_bytes


def test_checkpoints_come_in_natural_order_and_a_second_run_compiles_nothing(builds, tmp_path):
    for name, sample in {"step-10": "always-inline", "step-9": "three-features"}.items():
        (tmp_path / "run" / name).mkdir(parents=True)
        shutil.copy(
            ROOT / f"sample_models/{sample}.tosa.mlir", tmp_path / "run" / name / "model.tosa.mlir"
        )
    written(tmp_path / "run/notes.txt", "no model")
    calls = tmp_path / "calls"
    compiler = script(tmp_path / "clang", f'echo "$@" >> {calls}; exec clang-22 "$@"')
    first = ms.evaluate(tmp_path / "run", builds[1], clang=compiler)
    assert list(first.to_frame()["policy"]) == ["step-9", "step-10"]
    # One front end, one plain back end, and one back end for each policy.
    assert calls.read_text().count("layers.cpp") == 4
    assert ms.evaluate(tmp_path / "run", builds[1], clang=compiler).to_dict() == first.to_dict()
    assert calls.read_text().count("layers.cpp") == 4
    assert "constant-decision" in [finding.code for finding in first.findings["step-10"]]
    report = tmp_path / "report.html"
    beside = ms.evaluate(["always-inline", tmp_path / "run"], builds[1], report, clang=compiler)
    (line,) = ms.plots.size_by_step(beside).data
    assert (line.name, line.x) == ("run", (9, 10))
    assert line.y == (first.results[0].percent, beside.results[0].percent)
    assert '"text":"step"' in report.read_text()


def test_it_says_what_was_not_checked_and_whose_each_warning_is(tmp_path):
    policies, report = ["three-features", "always-inline"], tmp_path / "report.html"
    evaluation = ms.evaluate(policies, ROOT / "sample_models/calculator", report, exclude="none")
    assert evaluation.to_dict()["skipped"] == {name: [] for name in policies}
    assert "could not run" not in report.read_text()
    few_rows = ms.evaluate("three-features", ROOT / "sample_models/calculator", only="main.c")
    assert "could not run: constant-decision" in str(few_rows)
    of_the_build, of_one_policy = evaluation.warnings
    assert of_the_build.startswith("These patterns match no module")
    assert of_one_policy.startswith("With always-inline: Inlining doubled")


def test_the_gate(builds):
    words = "evaluate", "always-inline", "-p", builds[0], "--fail-above"
    percent = as_json(*words, 1000)["results"][0]["percent"]
    invoke(*words, percent + 0.01)
    assert "above" in invoke(*words, percent - 0.01, status=1).stderr
    assert (
        "no linked size"
        in invoke(*words, 1000, "--link", "false {objects} {output}", status=1).stderr
    )


def test_policies_for_different_advisors_are_refused(tmp_path):
    build = project(tmp_path / "tree", ["pressure.c"])
    with refused("different advisors"):
        ms.evaluate(["first-unmasked", "three-features"], build)


def test_the_report_opens_offline(builds, tmp_path):
    if CHROMIUM is None:
        pytest.skip("chromium is not installed")
    model = shutil.copy(
        ROOT / "sample_models/always-inline.tosa.mlir", tmp_path / "<img src=x>.mlir"
    )
    ms.evaluate([model, "three-features"], builds, tmp_path / "report.html")
    with chromium() as browser:
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        page.locator(".barlayer .point").nth(3).wait_for(state="attached")
        assert len(requests) == 1
        assert re.search(r"<img src=x>.mlir\s.*compile_commands.json", page.inner_text("body"))


def test_policies_that_tie_are_both_the_smallest(builds):
    verdict = ms.evaluate(["three-features", "three-features"], builds[0]).verdict
    assert verdict.startswith("Smallest: three-features (1) and three-features (2),")
