"""Releases as tar files, and what a SavedModel's refusal says to run."""

import gzip
import io
import re
import shlex
import tarfile
import tempfile

import pytest

import mlgoscope as ms
from sample_models.scripts.tflite import tflite_bytes
from tests.models.tflite_models import threshold
from tests.support import refused, run, written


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


def test_the_commands_for_a_saved_model_reach_its_folder(tmp_path):
    members = {f"{name}/saved_model.pb": b"\x08\x01" for name in ("a collect", "the policy")}
    with refused("SavedModel") as refusal:
        ms.load_model(tarred(tmp_path / "a release.tar.gz", members))
    unpack, install, convert = re.search("`(.*)`", str(refusal.value))[1].split(" && ")
    run("sh", "-c", unpack.replace("python", "python3", 1), cwd=tmp_path)
    *_, program, folder = shlex.split(convert)
    compile(program, "the command", "exec")
    assert (install, folder) == ("pip install tensorflow", "unpacked/the policy")
    assert (tmp_path / folder / "saved_model.pb").is_file()
