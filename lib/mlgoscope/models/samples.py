"""The policies that ship with mlgoscope. sample_models/README.md says how each was made."""

from dataclasses import dataclass
from pathlib import Path

from mlgoscope.core.tools import SAMPLES


@dataclass(frozen=True)
class Sample:
    """A policy that ships with mlgoscope, with its sample corpus and its other formats."""

    description: str
    corpus: str
    other_forms: tuple[str, ...] = ()
    """The suffixes of the files that it has beside its TOSA."""


_TRAINED_FORMS = ("onnx", "tflite")

SAMPLE_MODELS = {
    "sample-size": Sample(
        "An inliner that was tuned on fifteen C and C++ projects to beat -Oz in linked size.",
        "sample-inliner-logs",
        ("onnx",),
    ),
    "sample-rules": Sample("The few rules that say what sample-size does.", "sample-inliner-logs"),
    "sample-size-1": Sample(
        "A larger network for size, which learned to recognise the files that it was tuned on.",
        "sample-inliner-logs",
        ("onnx",),
    ),
    "sample-inliner": Sample(
        "A production-shaped inliner, trained to imitate LLVM's -Oz heuristic.",
        "sample-inliner-logs",
        _TRAINED_FORMS,
    ),
    "sample-inliner-next": Sample(
        "A second checkpoint of sample-inliner, with a defect for Compare to find.",
        "sample-inliner-logs",
    ),
    "three-features": Sample(
        "An inliner with hand-chosen weights, small enough to read in full.", "sample-inliner-logs"
    ),
    "always-inline": Sample("A mock that inlines whatever it is asked.", "sample-inliner-logs"),
    "sample-spills": Sample(
        "An eviction policy that was tuned on fifteen projects at -O2 to lower their spill cost.",
        "sample-eviction-logs",
        ("onnx",),
    ),
    "sample-eviction": Sample(
        "A production-shaped eviction policy that imitates a simple rule, not LLVM's heuristic: "
        "choose the legal slot with the lowest use_def_density.",
        "sample-eviction-logs",
        _TRAINED_FORMS,
    ),
    "first-unmasked": Sample(
        "A mock that evicts the first legal candidate.", "sample-eviction-logs"
    ),
    "sample-priority": Sample(
        "A production-shaped priority policy that imitates a simple rule, not LLVM's heuristic: "
        "longer live ranges first.",
        "sample-priority-logs",
        _TRAINED_FORMS,
    ),
}


_FORMER_NETWORKS = {"sample-size": "sample-size-1", "sample-size.onnx": "sample-size-1.onnx"}


def samples_once_called(name: str) -> list[str]:
    """The sample of that name, and the one that a file stored by an earlier release may mean."""
    return [each for each in (name, _FORMER_NETWORKS.get(name)) if each and sample_path(each)]


def sample_path(name: str) -> Path | None:
    """NAME is a sample's TOSA, and NAME.onnx and NAME.tflite are its other forms."""
    if name in SAMPLE_MODELS:
        return SAMPLES / f"{name}.tosa.mlir"
    stem, _, suffix = name.rpartition(".")
    sample = SAMPLE_MODELS.get(stem)
    return SAMPLES / name if sample and suffix in sample.other_forms else None
