import shutil
from pathlib import Path

import pytest

from mlgoscope.ui.state.checkpoints import identity_of, series_in, store_checkpoints
from mlgoscope.ui.state.shelves import Shelf
from mlgoscope.ui.state.sources import at_paths
from tests.comparisons.test_checkpoints import INLINERS, copied
from tests.support import refused, written

NAMES = [f"{name}.mlir" for name in INLINERS]


def uploaded(home, *paths):
    item = store_checkpoints(Shelf(home), [(path.name, path.read_bytes()) for path in paths])
    return [model.name for model in series_in(item, is_trusted=False).models]


@pytest.fixture
def folder(tmp_path):
    return copied(tmp_path / "run", INLINERS)


def test_several_files_or_an_archive_come_in_natural_order(folder, tmp_path):
    assert uploaded(tmp_path, *sorted(folder.iterdir())) == NAMES
    archive = shutil.make_archive(tmp_path / "run", "gztar", tmp_path, "run")
    assert uploaded(tmp_path, Path(archive)) == NAMES


def test_what_is_no_series_is_refused(folder, tmp_path):
    first = folder / NAMES[0]
    with refused("ckpt-2.mlir is one file and no archive"):
        uploaded(tmp_path, first)
    with refused("Several files are called ckpt-2.mlir"):
        uploaded(tmp_path, first, first)
    with refused("fewer than two checkpoints"):
        uploaded(tmp_path, first, written(tmp_path / "notes.txt", "no model"))
    with refused("Cannot unpack cut.zip"):
        uploaded(tmp_path, written(tmp_path / "cut.zip", "PK, cut short"))


def test_a_stranger_s_saved_model_is_not_run(folder, tmp_path):
    written(folder / "ckpt-40/saved_model.pb", "a program")
    with refused("ckpt-40. It is a SavedModel, which is a program"):
        uploaded(tmp_path, Path(shutil.make_archive(tmp_path / "run", "zip", folder)))


def test_a_folder_changes_with_its_checkpoints_and_not_its_logs(folder):
    item = at_paths([str(folder)])
    before = identity_of(item)
    written(folder / "events.out", "loss")
    assert identity_of(item) == before
    copied(folder, {"ckpt-40": "always-inline"})
    assert identity_of(item) != before
