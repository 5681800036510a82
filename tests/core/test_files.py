import pytest

from mlgoscope.core.files import SIGNATURE, write_texts, written_whole
from tests.support import refused, written


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = written(tmp_path / "result", "old")
    with pytest.raises(KeyboardInterrupt), written_whole(path) as scratch:
        scratch.write_text("ha")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_only_our_own_files_are_replaced(tmp_path):
    write_texts(tmp_path, {"ours": f"{SIGNATURE} once"})
    write_texts(tmp_path, {"ours": f"{SIGNATURE} twice"})
    written(tmp_path / "theirs", "a week's work")
    with refused("theirs exists"):
        write_texts(tmp_path, {"ours": f"{SIGNATURE} thrice", "theirs": SIGNATURE})
    assert (tmp_path / "theirs").read_text() == "a week's work"
    assert (tmp_path / "ours").read_text().endswith("twice")
