"""Make the samples that are tuned on real projects, and those that are read from them."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

import mlgoscope as ms
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.lessons.experiments.remembering import CONTEST, NETWORK, Contest, Project
from mlgoscope.lowering.driver import readable_tosa
from mlgoscope.models.loading import ModelSource
from mlgoscope.models.model import Model
from mlgoscope.toolchain.clang import find_clang
from mlgoscope.tuning.eviction.scorer import PLAIN, as_network
from mlgoscope.tuning.folder import TuningFolder, name_of_start

TRAINING = (
    "lua", "zlib", "leveldb", "jsoncpp", "bzip2", "cjson", "double-conversion", "libyaml", "mujs",
    "muparser", "tinyxml2",
)  # fmt: skip
MORE = ("box2d", "flatbuffers", "libconfig", "lz4")
VALIDATION = ("hunspell", "googletest", "pugixml")


def size(sources: Path, output: Path, minutes: float) -> None:
    _tune("sample-size", None, [], sources, output, minutes)


def spills(sources: Path, output: Path, minutes: float) -> None:
    """From weights that were fitted to nothing, and not from the sample that ships."""
    plain = replace(as_network(PLAIN).model, name="the plain weights")
    _tune("sample-spills", plain, ["-O2"], sources, output, minutes)


def rules(sources: Path, output: Path) -> None:
    """From the `sample-size` that ships, on the decisions that it meets in its projects."""
    found = _distilled("sample-size", [sources / each for each in (*TRAINING, *MORE)])
    print(found)
    _save(found.model, output / "sample-rules.tosa.mlir")


def contest(sources: Path, output: Path) -> None:
    """The figures of the lesson on remembering."""
    found, names = (
        _distilled(NETWORK, [sources / each for each in TRAINING], 4),
        TRAINING + VALIDATION,
    )
    trials = ms.evaluate([NETWORK, found.model], [sources / name for name in names]).results
    projects = [
        Project(name, name in TRAINING, own.baseline_bytes, own.policy_bytes, read.policy_bytes)
        for name, own, read in zip(names, trials, trials[len(names) :], strict=False)
    ]
    compiler = f"{find_clang().version}, on x86-64"
    measured = Contest(compiler, found.rules, found.otherwise, projects)
    (output / CONTEST.name).write_bytes(msgspec.json.format(msgspec.json.encode(measured)) + b"\n")


def _tune(
    name: str, start: Model | None, flags: list[str], sources: Path, output: Path, minutes: float
) -> None:
    """The tuning stays in the output folder, so that another run carries it on."""
    builds = [sources / project for project in (*TRAINING, *MORE)]
    folder = TuningFolder(output / f"{name}-tuning")
    advisor = start.advisor.name if start else "inliner"
    if not folder.path.exists():  # No module is held out: whole projects are, and judge it later.
        folder.note(start=name_of_start(start), advisor=advisor, held_out=[])
    tuning = ms.tune(builds, folder.path, start, flags=flags, minutes=minutes, on_round=print)
    print(tuning)
    if not tuning.model:
        raise SystemExit(1)
    shutil.copy(tuning.folder.onnx, output / f"{name}.onnx")
    _save(tuning, output / f"{name}.tosa.mlir")


def _distilled(model: str, builds: Sequence[Path], most: int = 12) -> Distillation:
    with tempfile.TemporaryDirectory() as logs:
        for build in builds:
            ms.record(build, Path(logs, build.name), model)
        return ms.distill(model, logs, rules=most)


def _save(model: ModelSource, path: Path) -> None:
    path.write_text(readable_tosa(ms.load_model(model).require_graph("Saving")))
