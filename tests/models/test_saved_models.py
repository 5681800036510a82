"""SavedModels: with TensorFlow, without it, and from a stranger."""

import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.models import saved_models
from mlgoscope.models.checkpoints import checkpoints_in
from mlgoscope.ui.state.shelves import Shelf
from mlgoscope.ui.state.sources import ModelSelection, model_in
from tests.support import ROOT, refused, run, written

ROWS = pd.DataFrame(
    [(cost + 1, users) for cost in range(-20, 120, 10) for users in range(4)],
    columns=["cost_estimate", "callee_users"],
)


@pytest.fixture(scope="module")
def saved(tensorflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    objection = run(sys.executable, Path(__file__).with_name("save_policies.py"), folder)
    assert "Deterministic_ACTTypeSpec' has not been registered" in objection
    return folder


@pytest.fixture
def stub(tmp_path):
    """Enough of a SavedModel to be taken for one."""
    return written(tmp_path / "policy/saved_model.pb", b"\x08\x01").parent


def packed(folder, kind, tmp_path):
    return Path(shutil.make_archive(tmp_path / "release", kind, folder.parent, folder.name))


def assert_decides_by(source, bias):
    wanted = bias - ROWS["cost_estimate"] - 10 * ROWS["callee_users"] > 0
    assert list(ms.score(source, ROWS).decisions) == list(wanted.astype(int))


def test_each_checkpoint_decides_as_its_weights_say_and_is_left_as_it_was(saved):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in saved.rglob("*")}

    before = contents()
    earlier, later = map(ms.load_model, checkpoints_in(saved / "run"))
    assert (earlier.name, earlier.format, earlier.advisor.name) == ("9", "SavedModel", "inliner")
    assert earlier.graph and earlier.digest != later.digest
    assert_decides_by(earlier, 50)
    assert_decides_by(later, 100)
    assert contents() == before
    assert "tensorflow" not in sys.modules


def test_the_text_form(saved):
    assert_decides_by(saved / "text", 50)


def test_it_is_converted_once_wherever_it_lies(saved, tmp_path, monkeypatch):
    digest = ms.load_model(saved / "run/9").digest
    monkeypatch.delattr(saved_models, "in_own_worker")
    moved = shutil.copytree(saved / "run/9", tmp_path / "release/saved_policy")
    shutil.copytree(saved / "run/10", tmp_path / "release/saved_collect_policy")
    archives = [packed(moved.parent, kind, tmp_path) for kind in ("zip", "gztar")]
    for source in (moved, moved / "saved_model.pb", *archives):
        assert ms.load_model(source).digest == digest


def test_other_weights_under_the_same_graph(saved, tmp_path):
    folder = shutil.copytree(saved / "run/9", tmp_path / "policy")
    digest = ms.load_model(folder).digest
    shutil.copytree(saved / "run/10/variables", folder / "variables", dirs_exist_ok=True)
    assert_decides_by(folder, 100)
    assert ms.load_model(folder).digest != digest


def test_one_without_its_variables(saved, tmp_path):
    shutil.copy(saved / "run/9/saved_model.pb", tmp_path)
    with refused("TensorFlow cannot convert this SavedModel: .*variables"):
        ms.load_model(tmp_path)
    assert "tensorflow" not in sys.modules


def test_several_are_not_taken_for_one(stub, tmp_path):
    shutil.copytree(stub, tmp_path / "other")
    with refused("several models"):
        ms.load_model(tmp_path)


def test_without_tensorflow_the_message_installs_the_extra(stub, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    for source in (stub, packed(stub, "gztar", tmp_path)):
        with refused("SavedModel") as refusal:
            ms.load_model(source)
        *command, requirement = shlex.split(re.search("`(.*)`", str(refusal.value))[1])
        assert command == [sys.executable, "-m", "pip", "install"]
        assert requirement in [line.split(";")[0] for line in extras["savedmodel"]]


def test_an_upload_is_converted_only_if_it_is_trusted(stub, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    shelf = Shelf(tmp_path)
    for path in (stub / "saved_model.pb", *(packed(stub, k, tmp_path) for k in ("zip", "tar"))):
        item = shelf.store([(path.name, path.read_bytes())])
        with refused("MLGOSCOPE_ALLOW=compilers"):
            model_in(item)
        with refused("MLGOSCOPE_ALLOW=compilers"):
            ModelSelection(shelf).load(item, may_run=False)
        with refused("needs TensorFlow"):
            ModelSelection(shelf).load(item, may_run=True)
        with refused("needs TensorFlow"):
            ModelSelection(shelf, given=item).load(item, may_run=False)
