"""A packed input's named elements are features wherever features go."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope import plots
from mlgoscope.core.errors import MlgoscopeWarning
from mlgoscope.ir import builder as tosa
from tests.advisors.unroll import BIAS, ELEMENTS, LABELS, WEIGHTS, advisor_text, unroll_files
from tests.cli.test_commands import as_json
from tests.support import built, log_bytes, refused, run, written
from tests.toolchain.projects import SOURCES, script

LOOPS = np.array([[5, 7, 0], [15, 9, 1], [25, 2, 2], [45, 4, 3]], "f")
TABLE = pd.DataFrame(LOOPS, columns=ELEMENTS).assign(unroll_count=[0, 1, 3, 3])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return unroll_files(tmp_path_factory.mktemp("unroll"))


@pytest.fixture(scope="module")
def model(files):
    return ms.load_model(*files)


def test_the_unroll_classifier_by_its_elements_names(data, tmp_path, tool):
    wanted = np.load(data / "expected/unroll-acpo.npz")
    names = [f"loop_{letter}" for letter in "abcdefghijklmnopqrstu"]
    advisor = written(tmp_path / "a.toml", advisor_text([f"way {n}" for n in range(24)], names))
    rows = pd.DataFrame(wanted["input.1"].reshape(-1, 21), columns=names)
    rows[names[::-1]].to_csv(tmp_path / "loops.csv", index=False)
    for form in ("model.onnx", "model.tosa.mlir"):
        model = ms.load_model(data / "models/unroll-acpo" / form, advisor)
        scores = ms.score(model, tmp_path / "loops.csv")
        np.testing.assert_allclose(scores.logits, wanted["expected_logits"], atol=1e-4)
        explanation = ms.explain(model, tmp_path / "loops.csv", 0)
        assert set(explanation.attributions) == set(names)
        assert explanation.outcome.label == f"way {wanted['expected_decision'][0]}"
        ms.export({"acpo": model}, tmp_path / form)
        setters = "".join(f"W.set_{name}({float(value)});" for name, value in rows.iloc[1].items())
        program = f'#include "registry.h"\nint main() {{ mlgo::acpo_policy::Wrapper W; {setters}'
        source = written(tmp_path / form / "main.cpp", program + "std::cout << W.decide(); }")
        run(tool("g++"), "-std=c++17", source, "-o", tmp_path / "main")
        assert int(run(tmp_path / "main")) == wanted["expected_decision"][1]


def test_every_form_of_the_rows_scores_alike(model, tmp_path):
    titled = "Loops, March\n\n" + TABLE.rename(
        columns=lambda n: n.title().replace("_", " ")
    ).to_csv(index=False)
    sources = [
        TABLE,
        ms.load_corpus(TABLE),
        pd.DataFrame({"input.1": list(LOOPS), "unroll_count": TABLE["unroll_count"]}),
        written(tmp_path / "t.csv", titled),
        written(tmp_path / "a.log", log_bytes({"input.1": LOOPS, "unroll_count": [0, 1, 3, 3]})),
    ]
    for source in sources:
        for engine in ("batch", "source"):
            np.testing.assert_array_equal(
                ms.score(model, source, engine).logits, LOOPS @ WEIGHTS + BIAS
            )
        changes = ms.compare(model, source, "logged").directions()
        assert changes.values.tolist() == [["eight times", "four times", 1]]


def test_one_decision_and_what_flips_it(model):
    assert ms.decide(model, {"trip_count": 25}).label == "four times"
    assert ms.decide(model, {"trip_count": 45, "input.1": [5, 0, 20]}).decision == 2
    explanation = ms.explain(model, TABLE, 1)
    # The margin of “twice” over “keep” is trip_count - 10, so its share is the gap to the mean.
    assert explanation.attributions == pytest.approx(
        {"trip_count": -7.5, "loop_size": 0, "depth": 0}
    )
    (flip,) = explanation.counterfactuals
    assert list(flip.changes) == ["trip_count"] and "when trip_count" in flip.text
    assert ms.explain(model, TABLE, 1, flip.changes).decision == flip.decision != 1


def test_plots_use_the_names_and_labels(model):
    survey = ms.score(model, TABLE).survey()
    assert list(plots.decisions(survey).data[0].x) == LABELS
    bars = plots.distribution(survey, "trip_count").data
    assert {bar.name for bar in bars} == set(LABELS)
    assert len({bar.marker.color for bar in bars}) == 4
    assert plots.curve(ms.explain(model, TABLE, 0), "depth").layout.xaxis.title.text == "depth"


def test_the_commands_take_the_file(files, tmp_path):
    (model, advisor), table = files, tmp_path / "t.csv"
    TABLE.to_csv(table, index=False)
    given = model, table, "--advisor", advisor
    fields = as_json("explain", *given, "--row", 0, "--set", "trip_count=15")
    assert (fields["label"], set(fields["attributions"])) == ("twice", set(ELEMENTS))
    assert as_json("compare", *given, "--against", model)["changed"] == 0
    assert as_json("check", *given)["findings"] == []
    assert as_json("optimize", *given, "-o", tmp_path / "fast.mlir")["verified_rows"]


def test_each_of_four_labels_goes_through_the_channel(model, tmp_path, clang):
    mock = Path(__file__).with_name("mock_compiler.py")
    compiler = script(
        tmp_path / "cc", f'exec {sys.executable} {mock} {clang} {tmp_path}/answers "$@"'
    )
    command = ["cc", "-c", str(SOURCES / "emitter.c")]
    recording = ms.record(command, tmp_path / "logs", model, clang=compiler)
    assert json.loads((tmp_path / "answers").read_text()) == [3, 0, 2, 1]
    logged = recording.corpus.to_frame()[["trip_count", "unroll_count"]]
    assert logged.values.tolist() == [[35, 3], [5, 0], [25, 2], [15, 1]]


def test_any_text_in_the_file_stays_text_in_cpp(files, tmp_path, tool):
    text = advisor_text(elements=['a "b"', "größe\\", "x??/"]).replace(
        '"unroll"', '"loop-unroll 2"'
    )
    text = text.replace("The loop, packed", r"one\n#error two \\")
    ms.export({"u": ms.load_model(files[0], written(tmp_path / "a.toml", text))}, tmp_path)
    flags = ["-std=c++17", "-Wall", "-Werror"]
    run(tool("g++"), *flags, tmp_path / "example.cpp", "-o", tmp_path / "example")
    assert run(tmp_path / "example") == "u: every sample row as expected\n"


def test_a_slot_and_a_score_of_one_s_own(tmp_path):
    gain, free = tosa.feature("gain", "f", (1, 3)), tosa.feature("free", np.int64, (1, 3))
    text = 'name = "place"\n[decision]\nname = "where"\nmask = "free"'
    chooser = ms.load_model(
        built([gain, free], tosa.argmax(gain, 1)), written(tmp_path / "a.toml", text)
    )
    rows = pd.DataFrame({"gain": [[0, 1, 2]] * 2, "free": [[1, 1, 1], [1, 1, 0]]})
    assert ms.explain(chooser, rows, 0).outcome.label == "choose slot 2"
    assert [f.rows for f in ms.check(chooser, rows) if f.code == "illegal-decision"] == [1]

    x = tosa.feature("x", "f", (1,))
    text = 'name = "rank"\n[decision]\nname = "merit"'
    scorer = ms.load_model(built([x], tosa.unary("abs", x)), written(tmp_path / "b.toml", text))
    rows = pd.DataFrame({"x": [0.2, 0.9], "merit": [0.5, 0.1]})
    assert ms.compare(scorer, rows, "logged").changed == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name = "unroll"', "", "missing required field `name`"),
        ('name = "unroll"', 'name = "a;b"', "name: start with a letter"),
        ("purpose", "porpoise", "unknown field `porpoise`"),
        ("labels", "lables", "decision: .*unknown field `lables`"),
        ('"keep"', "3", r"decision.labels\[0\]: Expected `str`"),
        ('"keep"', '"twice"', "decision.labels: twice stands there 2 times"),
        ('"keep", ', "", "decision.labels has 3 labels, but there are 4 logits"),
        ("labels", 'mask = "m"\nlabels', "decision: give labels or mask"),
        ("labels =", 'mask = "m"\n#', "decision.mask is m, which is neither"),
        ('"depth"', '"depth", "more"', 'features."input.1".elements has 4 names'),
        ('"depth"', '"Loop Size"', "elements: Loop Size already names another column"),
        ('"depth"', '"line"', "elements: line already names another column"),
        ('"The loop, packed"', "1", 'features."input.1".meaning: Expected `str`'),
        ('"input.1"', '"input.2"', 'features."input.2" is none of the model.s inputs'),
        ('"input.1"', "input.1", "features.input: a name with a dot needs quotes"),
        ("{base}", "{path}", "channel_flags: one flag must hold"),
        ("[decision]", "[decision", "is not TOML.*line 5"),
    ],
)
def test_a_mistake_in_the_file_is_named_by_its_key(model, tmp_path, old, new, message):
    with refused(message):
        ms.load_model(model, written(tmp_path / "a.toml", advisor_text().replace(old, new)))


def test_a_file_as_windows_saves_it(model, tmp_path):
    path = written(tmp_path / "a.toml", "\ufeff" + advisor_text().replace("\n", "\r\n"))
    assert ms.load_model(model, path).advisor == model.advisor


def test_a_model_is_not_read_as_another_of_llvm_s_advisors():
    with refused("cannot answer for the eviction advisor"):
        ms.load_model("three-features", "eviction")
    with refused("Did you mean eviction"):
        ms.load_model("three-features", "evction")


def test_labels_that_are_numbers(files, tmp_path):
    advisor = written(tmp_path / "counts.toml", advisor_text(["1", "2", "4", "8"]))
    model = ms.load_model(files[0], advisor)

    def forced(decision):
        return ms.decide(ms.patch(model, rules=f"if depth < 1 then {decision}")).label

    assert [forced('"2"'), forced(8)] == ["2", "8"]
    with pytest.warns(MlgoscopeWarning, match='labelled “4”.* `then "2"`'):
        assert forced(2) == "4"
    with pytest.warns(MlgoscopeWarning, match="In 2 rows, unroll_count is not a number from 0"):
        ms.compare(model, TABLE.assign(unroll_count=[1, 2, 4, 8]), "logged")


def test_a_file_says_which_features_describe_the_module(files, tmp_path):
    loops = pd.DataFrame({"trip_count": np.arange(400) % 40 + 0.5, "loop_size": 1, "depth": 0})

    def warned_of(feature):
        text = f"{advisor_text()}\n[features.{feature}]\nmodule_wide = true\n"
        model = ms.load_model(files[0], written(tmp_path / f"{feature}.toml", text))
        return [list(f.features) for f in ms.check(model, loops) if f.code == "module-wide"]

    assert warned_of("trip_count") == [["trip_count"]]
    assert warned_of("loop_size") == []  # Its weights are 0.
    with refused(r"module_wide: .* as in \[features.trip_count\]"):
        ms.load_model(files[0], written(tmp_path / "a.toml", advisor_text() + "module_wide = true"))
