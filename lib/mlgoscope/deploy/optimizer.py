"""TOSA in, faster TOSA out, verified to decide the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import StrPath, refuse_foreign, require_writable, write_texts
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.core.worker import in_worker
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.deploy.equivalence import DiffersError, verified_rows
from mlgoscope.deploy.rewrites import (
    SPEEDUPS,
    Rewrite,
    add_threshold,
    repair_buckets,
    vectorise_dense,
)
from mlgoscope.deploy.timing import measurements
from mlgoscope.ir.graph import Graph
from mlgoscope.lowering.driver import failure_to_lower, portable_tosa
from mlgoscope.models.loading import ModelSource, load_model, model_of
from mlgoscope.models.model import Model
from mlgoscope.models.tosa_reader import read_tosa


@dataclass(frozen=True, eq=False, repr=False)
class Optimization(Reportable):
    """A faster model that decides the same. `optimize` makes one.

    Attributes:
        model: The optimised model, which works wherever any other does.
        tosa: Its text.
        rewrites: A table of what was done.
        verification: What it was tried on.
    """

    original: Model
    model: Model
    tosa: str
    rewrites: pd.DataFrame
    verification: str
    verified_rows: int
    corpus: Corpus | None = None
    notes: tuple[str, ...] = ()
    is_repaired: bool = False
    """Whether a repair changed anything, and not merely whether one was asked for."""
    is_optimised: bool = False
    """Whether a rewrite for speed did."""

    @property
    def headline(self) -> str:
        if self.is_repaired:
            return "Optimised and repaired" if self.is_optimised else "Repaired"
        return "Optimised" if self.is_optimised else "Found nothing to change in"

    def save(self, path: StrPath) -> None:
        save_tosa(Path(path), self.tosa)

    def measure(self) -> pd.DataFrame:
        """Compile both models' C++, and time them on the same rows."""
        return measurements({"original": self.original, "optimised": self.model}, self.corpus)

    def to_dict(self) -> dict[str, object]:
        return {
            "rewrites": self.rewrites.to_dict("records"),
            "verified_rows": self.verified_rows,
            "notes": list(self.notes),
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{self.headline} {self.original.name}")
        yield self.rewrites
        yield self.verification


def save_tosa(path: Path, tosa: str) -> None:
    require_tosa_path(path)
    write_texts(path.parent, {path.name: tosa})


def require_tosa_path(path: Path) -> None:
    """Refuse a path to which TOSA text should not, or cannot, be written."""
    if path.suffix.lower() not in ("", ".mlir", ".tosa"):
        raise MlgoscopeError(
            f"{path.name} would not hold what it says: the result is TOSA text. Use"
            f" {path.stem}.tosa.mlir."
        )
    require_writable(path)
    refuse_foreign(path)


def optimize(
    model: ModelSource,
    corpus: CorpusSource | None = None,
    output: StrPath | None = None,
    repair: bool = False,
    *,
    features: ColumnNames | None = None,
) -> Optimization:
    """Rewrite a model to run faster through LLVM's pipeline, and verify it before writing.

    Args:
        model: The policy.
        corpus: Rows to verify on, besides those at and beside every bucket boundary.
        output: The file to write the TOSA to.
        repair: Whether to bucket NaN and fractional boundaries as the trained model does, and
            to put a threshold after a lone probability.
        features: As for `load_model`.

    Returns:
        An `Optimization`, which `export` takes.

    Example:
        >>> fast = ms.optimize("three-features", output="fast.tosa.mlir")
        >>> ms.compare(fast.model, "sample-inliner-logs", "three-features").changed
        0
    """
    if output is not None:
        require_tosa_path(Path(output))
    original = load_model(model, features=features)
    original.require_decision()
    loaded = None if corpus is None else corpus_for(original.advisor, corpus)
    repairs = _repairs(original) if repair else []
    try:
        return _finished(original, loaded, output, repair, repairs, SPEEDUPS)
    except DiffersError:
        # Where an infinity reaches a dense layer, the order of the sums decides how it overflows.
        in_order = [rewrite for rewrite in SPEEDUPS if rewrite is not vectorise_dense]
        return _finished(original, loaded, output, repair, repairs, in_order)


def _repairs(model: Model) -> list[Rewrite]:
    repairs = [add_threshold] if model.lacks_threshold else []
    if model.source is None and not repairs:
        raise MlgoscopeError(
            f"A repair is verified against the trained model, and {model.name} is TOSA. Give its"
            " TFLite or ONNX file."
        )
    # An ONNX graph is converted as it stands, so only TFLite's buckets have anything to repair.
    if model.source and model.source.runtime == "LiteRT":
        repairs.insert(0, repair_buckets)
    return repairs


def _finished(
    original: Model,
    loaded: Corpus | None,
    output: StrPath | None,
    repair: bool,
    repairs: list[Rewrite],
    speedups: Sequence[Rewrite],
) -> Optimization:
    rewritten, counts, notes = _lowerable(original, repairs, speedups)
    notes += () if repair else tuple(original.caveats)
    if vectorise_dense not in speedups:
        notes += (
            f"{vectorise_dense.name} was left out: reordered sums gave other results on some rows.",
        )
    is_repaired = any(counts[rewrite] for rewrite in repairs)
    is_optimised = any(counts.get(rewrite) for rewrite in speedups)
    origin = (
        "as a repair of a model" if is_repaired else "from a model of the same inputs and decisions"
    )
    text = portable_tosa(rewritten, origin)
    reread = in_worker("Reading the result", limits.LOAD_SECONDS, read_tosa, text)[0]
    result = model_of(reread, f"{original.name} (optimised)", text, original.declared)
    trained = original.source if repair else None
    rows = verified_rows(original, reread, loaded, trained is not None, add_threshold in repairs)
    reference = trained.runtime if trained else "the unoptimised TOSA"
    verification = (
        f"It agrees with {reference} on {rows:,} rows: {'the corpus, ' if loaded else ''}values"
        " at and beside every bucket boundary, NaN and infinities."
    )
    applied = pd.DataFrame(
        [(r.name, n, r.description) for r, n in counts.items()],
        columns=["rewrite", "changes", "what it does"],
    )
    optimization = Optimization(
        original,
        result,
        text,
        applied,
        verification,
        rows,
        loaded,
        notes,
        is_repaired,
        is_optimised,
    )
    if output is not None:
        optimization.save(output)
    warn_all(notes)
    return optimization


def _applied(graph: Graph, rewrites: Sequence[Rewrite]) -> tuple[Graph, dict[Rewrite, int]]:
    counts = {}
    for rewrite in rewrites:
        graph, counts[rewrite] = rewrite(graph)
    return graph, counts


def _lowerable(
    model: Model, repairs: list[Rewrite], speedups: Sequence[Rewrite]
) -> tuple[Graph, dict[Rewrite, int], tuple[str, ...]]:
    """Apply every rewrite, except any after which LLVM's pipeline would stop taking the model."""
    graph = model.require_graph("Optimising")
    pipelines = ["llvm", "extended"] if model.advisor.is_users else ["llvm"]  # As for `export`.
    failure_of = partial(failure_to_lower, pipelines=pipelines)
    rewritten, counts = _applied(graph, [*repairs, *speedups])
    objection = failure_of(rewritten)
    if objection is None:
        return rewritten, counts, ()
    if failure_of(graph):
        return (
            rewritten,
            counts,
            (f"LLVM's build rejects this model, before and after. {objection}",),
        )
    kept = list(repairs)
    for rewrite in speedups:
        if failure_of(_applied(graph, [*kept, rewrite])[0]) is None:
            kept.append(rewrite)
    rewritten, counts = _applied(graph, kept)
    if failure := failure_of(rewritten):
        raise MlgoscopeError(f"LLVM's build would reject the repaired model. {failure}")
    return (
        rewritten,
        counts,
        tuple(
            f"{r.name} was left out: LLVM's pipeline rejects its result."
            for r in speedups
            if r not in kept
        ),
    )
