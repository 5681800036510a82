"""TOSA in, faster TOSA out, verified to decide the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import SIGNATURE, StrPath, write_texts
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.core.worker import in_worker
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.deploy.equivalence import DiffersError, verified_rows
from mlgoscope.deploy.rewrites import SPEEDUPS, Rewrite, repair_buckets, vectorise_dense
from mlgoscope.deploy.timing import measurements
from mlgoscope.ir.graph import Graph
from mlgoscope.lowering.driver import lower_graph, readable_tosa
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

    def save(self, path: StrPath) -> None:
        write_texts(Path(path).parent, {Path(path).name: self.tosa})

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
        yield Heading(f"Optimised {self.original.name}")
        yield self.rewrites
        yield self.verification


def optimize(
    model: ModelSource,
    corpus: CorpusSource | None = None,
    output: StrPath | None = None,
    repair: bool = False,
) -> Optimization:
    """Rewrite a model to run faster through LLVM's pipeline, and verify it before writing.

    Args:
        model: The policy.
        corpus: Rows to verify on, besides those at and beside every bucket boundary.
        output: The file to write the TOSA to.
        repair: Whether to bucket NaN and fractional boundaries as the trained model does.

    Returns:
        An `Optimization`, which `export` takes.

    Example:
        >>> fast = ms.optimize("three-features", output="fast.tosa.mlir")
        >>> ms.compare(fast.model, "sample-inliner-logs", "three-features").changed
        0
    """
    original = load_model(model)
    loaded = None if corpus is None else corpus_for(original.advisor, corpus)
    if repair and original.source is None:
        raise MlgoscopeError(
            f"A repair is verified against the trained model, and {original.name} is TOSA. Give its"
            " TFLite or ONNX file."
        )
    # An ONNX graph is converted as it stands, so only TFLite's buckets have anything to repair.
    repairs = (
        [repair_buckets]
        if repair and original.source and original.source.runtime == "LiteRT"
        else []
    )
    try:
        return _finished(original, loaded, output, repair, repairs, SPEEDUPS)
    except DiffersError:
        # Where an infinity reaches a dense layer, the order of the sums decides how it overflows.
        in_order = [rewrite for rewrite in SPEEDUPS if rewrite is not vectorise_dense]
        return _finished(original, loaded, output, repair, repairs, in_order)


def _finished(
    original: Model,
    loaded: Corpus | None,
    output: StrPath | None,
    repair: bool,
    repairs: list[Rewrite],
    speedups: Sequence[Rewrite],
) -> Optimization:
    rewritten, counts, notes = _lowerable(original.require_graph("Optimising"), repairs, speedups)
    notes += () if repair else tuple(original.caveats)
    if vectorise_dense not in speedups:
        notes += (
            f"{vectorise_dense.name} was left out: reordered sums gave other results on some rows.",
        )
    text = (
        f"// {SIGNATURE}, from a model of the same inputs and"
        f" decisions.\n{readable_tosa(rewritten)}"
    )
    reread = in_worker("Reading the result", limits.LOAD_SECONDS, read_tosa, text)[0]
    result = model_of(reread, f"{original.name} (optimised)", text, original.declared)
    rows = verified_rows(original, reread, loaded, repair)
    reference = original.source.runtime if repair and original.source else "the unoptimised TOSA"
    verification = (
        f"It agrees with {reference} on {rows:,} rows: {'the corpus, ' if loaded else ''}values"
        " at and beside every bucket boundary, NaN and infinities."
    )
    applied = pd.DataFrame(
        [(r.name, n, r.description) for r, n in counts.items()],
        columns=["rewrite", "changes", "what it does"],
    )
    optimization = Optimization(original, result, text, applied, verification, rows, loaded, notes)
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
    graph: Graph, repairs: list[Rewrite], speedups: Sequence[Rewrite]
) -> tuple[Graph, dict[Rewrite, int], tuple[str, ...]]:
    """Apply every rewrite, except any after which LLVM's pipeline would stop taking the model."""
    rewritten, counts = _applied(graph, [*repairs, *speedups])
    objection = lower_graph(rewritten, "llvm").failure
    if objection is None:
        return rewritten, counts, ()
    if lower_graph(graph, "llvm").failure:
        return (
            rewritten,
            counts,
            (f"LLVM's build rejects this model, before and after. {objection}",),
        )
    kept = list(repairs)
    for rewrite in speedups:
        if lower_graph(_applied(graph, [*kept, rewrite])[0], "llvm").failure is None:
            kept.append(rewrite)
    rewritten, counts = _applied(graph, kept)
    if failure := lower_graph(rewritten, "llvm").failure:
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
