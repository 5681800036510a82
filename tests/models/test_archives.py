"""Releases as tar files."""

import gzip
import io
import tarfile
import tempfile

import pytest

import mlgoscope as ms
from sample_models.scripts.tflite import tflite_bytes
from tests.models.tflite_models import threshold
from tests.support import refused, written


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def tarred(path, members, compression="gz", first=()):
    with tarfile.open(path, f"w:{compression}") as archive:
        for member in first:
            archive.addfile(member)
        for name, content in members.items():
            archive.addfile(header(name, size=len(content)), io.BytesIO(content))
    return path


def decisions(path):
    model = ms.load_model(path)
    return [ms.decide(model, {"callee_users": users}).decision for users in (1, 2)]


@pytest.mark.parametrize("compression", ["gz", "xz", "bz2", ""])
def test_a_release_gives_its_greedy_policy(tmp_path, compression):
    members = {
        "./saved_collect_policy/model.tflite": tflite_bytes(threshold(bucket=1)),
        "./saved_policy/model.tflite": tflite_bytes(threshold()),
    }
    assert decisions(tarred(tmp_path / "release", members, compression)) == [0, 1]


def test_nothing_is_written_outside_the_temporary_folder(tmp_path, monkeypatch):
    temporary = tmp_path / "above" / "temporary"
    temporary.mkdir(parents=True)
    ms.load_model("always-inline")  # The worker starts now, and so keeps the usual folder.
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    kept = written(tmp_path / "kept.txt", "mine")
    links = [
        header("soft", type=tarfile.SYMTYPE, linkname=str(tmp_path)),
        header("hard", type=tarfile.LNKTYPE, linkname=str(kept)),
    ]
    strays = ["../../../kept.txt", "soft/kept.txt", "hard", str(tmp_path / "absolute")]
    members = {"model.tflite": tflite_bytes(threshold()), **dict.fromkeys(strays, b"theirs")}
    archive = tarred(tmp_path / "release.tar.gz", members, first=links)
    assert decisions(archive) == [0, 1]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {kept, archive}
    assert kept.read_text() == "mine"


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
def test_a_huge_member_is_refused_by_its_header(tmp_path, kind):
    content = header("model.tflite", size=1 << 32, type=kind).tobuf(tarfile.GNU_FORMAT)
    with refused("Unpacked, it is over the limit on a model file"):
        ms.load_model(written(tmp_path / "m.tar.gz", gzip.compress(content)))
