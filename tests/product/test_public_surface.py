"""What users' programs may rely on. Add to these lists; never take away."""

import doctest
import inspect
import json
import shutil

import pytest
from click.testing import CliRunner

import mlgoscope as ms
from mlgoscope import plots
from mlgoscope.cli.main import main
from tests.support import ROOT

SELECTION = "only=(), exclude=(), link=None, target=(), build_with=None"
FUNCTIONS = {
    "blame": "model, build, *, features=None, budget=300, clang=None, flags=(), jobs=None, "
    f"scheduler=None, {SELECTION}",
    "check": "model, corpus=None, seed=0, *, features=None",
    "compare": "model, corpus, against='heuristic', *, advisor=None, features=None",
    "decide": "model, features=None, engine='batch'",
    "distill": "model, corpus, output=None, *, features=None, rules=12, builds=(), clang=None, "
    f"flags=(), jobs=None, {SELECTION}",
    "evaluate": "models, builds, output=None, *, baseline=None, run=None, advisor=None, "
    f"features=None, clang=None, flags=(), jobs=None, scheduler=None, {SELECTION}",
    "explain": "model, corpus=None, row=None, changes=None, seed=0, *, features=None, at=None",
    "export": "models, output=None, *, exceptions=None, features=None",
    "headroom": "model, build, output, *, features=None, minutes=5, exceptions=None, seed=0, "
    f"on_round=None, clang=None, flags=(), jobs=None, scheduler=None, {SELECTION}",
    "load_corpus": "source, *more",
    "load_model": "source, advisor=None, *, features=None",
    "lower": "model, pipeline='auto', *, features=None",
    "optimize": "model, corpus=None, output=None, repair=False, *, features=None",
    "patch": "model, corpus=None, output=None, *, features=None, rules=(), pins=None, bias=None",
    "record": "build, output, policy=None, *, advisor=None, features=None, clang=None, flags=(), "
    f"jobs=None, scheduler=None, keep_objects=False, {SELECTION}",
    "score": "model, corpus, engine='batch', *, features=None",
    "tune": "builds, output, model=None, *, advisor=None, features=None, minutes=5, seed=0, "
    f"on_round=None, clang=None, flags=(), jobs=None, scheduler=None, {SELECTION}",
}
PLOTS = {
    "activations": "explanation, layer",
    "agreement_by_step": "result",
    "blame": "result",
    "candidates": "survey",
    "changes": "comparison, by='module'",
    "changes_by_step": "result",
    "confidence": "survey",
    "confidence_by_step": "result",
    "confusion": "survey, reference='logged'",
    "curve": "explanation, feature",
    "decision_map": "explanation, x, y",
    "decisions": "survey",
    "density": "survey, x, y",
    "dialects": "lowering",
    "distillation": "result",
    "distribution": "survey, feature, reference=None",
    "drift": "result, feature=None",
    "evaluation": "result",
    "features": "survey, most=None, columns=4",
    "headroom": "result",
    "importance": "frame",
    "importance_by_step": "result, most=20",
    "margins": "survey",
    "mistakes": "survey, feature",
    "network": "model",
    "ranking": "survey, by='module', reference=None, measure='count'",
    "rate": "survey, feature, reference=None",
    "rates_by_step": "result",
    "rewards": "survey",
    "size_by_step": "result",
    "split": "split",
    "tuning": "result",
    "waterfall": "explanation",
    "weights": "model, layer",
    "what_if": "model, corpus=None, row=None",
}
RESULTS = {
    "Model": "name kind advisor inputs used_inputs quantiles layers to_frame",
    "Corpus": "__len__ name features warnings skipped to_frame survey",
    "Survey": "where summary decisions confidence confusion ranking along rewards rows save",
    "Lowering": "stages cpp failure footprint diff to_frame save",
    "Stage": "name text description changed seconds dialects",
    "Decision": "decision label logits probabilities confidence tie",
    "Scores": "decisions logits confidence ties to_frame survey importance",
    "Findings": "__iter__ ok skipped verify_stages",
    "Finding": "code severity message features evidence",
    "Explanation": "decision outcome margin baseline attributions curve rank "
    "counterfactuals decision_map neighbours buckets activations candidates percentiles to_frame "
    "rule",
    "Counterfactual": "changes decision text",
    "Comparison": "rows changed differs directions places most_confident rules model_differences",
    "DecisionMap": "x y cells rows",
    "Verification": "first_difference ok stages",
    "Drift": "to_frame distributions",
    "Recording": "rows heuristic_bytes policy_bytes failures corpus sizes "
    "functions call_sites override diff linked spill_cost targets harms split",
    "Blame": "heuristic_bytes policy_bytes callees unattributed_bytes to_frame linked proposals "
    "split",
    "Optimization": "model tosa rewrites verification measure save",
    "Evaluation": "results findings to_frame totals by_step",
    "Distillation": "rules otherwise agreement heuristic_agreement model cpp to_frame save split",
    "Checkpoints": "models to_frame flipping flips importance pair",
    "Patch": "model tosa rules comparison save",
    "Tuning": "model baseline_bytes policy_bytes heuristic_bytes held_out rounds corpus to_frame "
    "start spill_cost spill_cost_against_start split",
    "Headroom": "heuristic_bytes policy_bytes best_bytes targets mistakes remainder_bytes "
    "unwinnable_bytes still_gaining corpus to_frame diff split",
    "Export": "files cmake_line clang_flags to_zip",
}
BUILD = "-p --clang --flags -j --jobs --only --exclude --link --target --build-with"
COMMANDS = {
    "app": "model --advisor corpus --port --host",
    "info": "model --advisor --json",
    "lower": "model --advisor -o --output --pipeline --verify --json",
    "score": "model --advisor corpus -o --output --engine --json",
    "check": "model --advisor corpus --seed --strict --json",
    "explain": "model --advisor corpus --row --at --set --seed --json",
    "compare": "model --advisor corpus --against --against-corpus --json",
    "record": f"-o --output --policy --advisor command {BUILD} --scheduler --keep-objects --json",
    "blame": f"model --advisor command {BUILD} --budget --scheduler --json",
    "evaluate": f"models --advisor {BUILD} --baseline --fail-above --run -o --output --scheduler "
    "--json",
    "distill": f"model --advisor corpus --rules -o --output {BUILD} --json",
    "patch": "model --advisor corpus -o --output --rule --pin --bias --json",
    "tune": f"model --advisor {BUILD} -o --output --minutes --seed --scheduler --json",
    "optimize": "model --advisor corpus -o --output --repair --json",
    "export": "models --advisor -o --output --exceptions --json",
    "headroom": f"model --advisor command {BUILD} -o --output --minutes --exceptions --fail-above "
    "--seed --scheduler --json",
}
SOURCE = f"-- clang -Oz -c {ROOT}/sample_models/sources/emitter.c"
JSON_KEYS = {
    "info three-features": "advisor kind inputs",
    "lower three-features -o out": "pipeline mlir files",
    "check three-features": "findings skipped",
    "explain three-features sample-inliner-logs --row 0": "decision margin baseline attributions "
    "counterfactuals",
    "compare three-features sample-inliner-logs": "rows changed rules",
    "compare three-features sample-inliner-logs --against training": "drift",
    f"record -o out {SOURCE}": "rows heuristic_bytes policy_bytes modules failures linked targets",
    f"blame always-inline {SOURCE}": "heuristic_bytes policy_bytes callees unattributed_bytes",
    f"headroom always-inline -o out --minutes 0 {SOURCE}": "heuristic_bytes policy_bytes "
    "best_bytes mistakes",
    "patch three-features -o out.mlir --bias 1": "rules",
    "optimize three-features -o out": "rewrites verified_rows",
    "export a=three-features -o out": "files cmake_line clang_flags",
}


def parameters(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def test_functions():
    assert set(ms.__all__) == {*FUNCTIONS, *RESULTS, "MlgoscopeError", "plots"}
    assert {name: parameters(getattr(ms, name)) for name in FUNCTIONS} == FUNCTIONS
    assert {name: parameters(getattr(plots, name)) for name in plots.__all__} == PLOTS


@pytest.mark.parametrize("name", RESULTS)
def test_results(name):
    result = getattr(ms, name)
    assert set(RESULTS[name].split()) <= {
        *dir(result),
        *getattr(result, "__dataclass_fields__", ()),
    }
    assert result.__doc__ and not result.__doc__.startswith(f"{name}(")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_is_enough(name):
    function = getattr(ms, name)
    arguments, rest = function.__doc__.split("Args:")[1].split("Returns:")
    assert all(parameter in arguments for parameter in inspect.signature(function).parameters)
    assert f"ms.{name}(" in rest.split("Example:")[1]


def test_the_examples_in_help_are_right(tmp_path, monkeypatch, long_compile):
    monkeypatch.chdir(shutil.copytree(ROOT / "sample_models/sources", tmp_path / "sources"))
    runner = doctest.DocTestRunner()
    for name in FUNCTIONS:
        (example,) = doctest.DocTestFinder().find(getattr(ms, name), globs={"ms": ms})
        runner.run(example)
    assert runner.failures == 0 and runner.tries >= len(FUNCTIONS)


def test_commands():
    found = {name: {o for p in c.params for o in p.opts} for name, c in main.commands.items()}
    assert found == {name: {*words.split(), "--features"} for name, words in COMMANDS.items()}


@pytest.mark.parametrize("line", JSON_KEYS, ids=lambda line: line.split()[0])
def test_json_keys(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, *arguments = line.split()
    printed = CliRunner().invoke(main, [command, "--json", *arguments]).stdout
    assert set(JSON_KEYS[line].split()) <= json.loads(printed).keys()


def test_page_urls():
    pages = {path.stem for path in (ROOT / "pages").glob("*.py")}
    released = {"Lowering", "What_if", "Corpus", "Compare", "Compile", "Export", "Learn"}
    assert pages == released | {"Tune"}
