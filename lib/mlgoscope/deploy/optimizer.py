"""TOSA in, faster TOSA out, verified to decide the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import SIGNATURE, StrPath, write_texts
from mlgoscope.core.graph import Graph
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.core.specs import Columns, row_count
from mlgoscope.core.worker import in_worker
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import CorpusSource, load_corpus
from mlgoscope.deploy.probes import probe_rows
from mlgoscope.deploy.rewrites import SPEEDUPS, Rewrite, repair_buckets, vectorise_dense
from mlgoscope.deploy.timing import measurements
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import Engine, engine_for
from mlgoscope.engines.evaluator import Evaluator
from mlgoscope.engines.outputs import Outputs, close
from mlgoscope.lowering.driver import lower_graph, readable_tosa
from mlgoscope.models.bucketize import Bucketize
from mlgoscope.models.loading import ModelSource, load_model, model_of
from mlgoscope.models.model import Model
from mlgoscope.models.structure import Structure
from mlgoscope.models.tosa_reader import read_tosa


@dataclass(frozen=True, eq=False, repr=False)
class Optimization(Reportable):
    original: Model
    model: Model
    """The optimised model, which works wherever any other does."""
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

    With `repair`, NaN and fractional boundaries are bucketed as in the trained model.
    """
    original, loaded = load_model(model), None if corpus is None else load_corpus(corpus)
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
    except _DiffersError:
        # Where an infinity reaches a dense layer, the order of the sums decides how it overflows.
        in_order = [rewrite for rewrite in SPEEDUPS if rewrite is not vectorise_dense]
        return _finished(original, loaded, output, repair, repairs, in_order)


class _DiffersError(MlgoscopeError):
    pass


def _finished(
    original: Model,
    loaded: Corpus | None,
    output: StrPath | None,
    repair: bool,
    repairs: list[Rewrite],
    speedups: Sequence[Rewrite],
) -> Optimization:
    rewritten, counts, notes = _lowerable(original.require_graph("Optimising"), repairs, speedups)
    if vectorise_dense not in speedups:
        notes += (
            f"{vectorise_dense.name} was left out: reordered sums gave other results on some rows.",
        )
    text = (
        f"// {SIGNATURE}, from a model of the same inputs and"
        f" decisions.\n{readable_tosa(rewritten)}"
    )
    reread = in_worker("Reading the result", limits.LOAD_SECONDS, read_tosa, text)[0]
    result = model_of(reread, f"{original.name} (optimised)", text)
    rows = _verify(original, reread, loaded, repair)
    reference = original.source.runtime if repair and original.source else "the original"
    verification = (
        f"It agrees with {reference} on {rows:,} rows: {'the corpus, ' * bool(loaded)}values at and"
        " beside every bucket boundary, NaN and infinities."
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


def _verify(original: Model, graph: Graph, corpus: Corpus | None, against_source: bool) -> int:
    # Recognising the new patterns would take on trust the very thing that is being tested.
    optimised = _op_by_op(graph)
    if against_source:
        reference = engine_for(original, "source")
    else:
        reference = _op_by_op(original.require_graph("Optimising"), Bucketize)
    total = 0
    for probed, feeds, rows in _rows(original, corpus, against_source):
        differing = _beyond_rounding(reference(feeds, rows), optimised(feeds, rows))
        if differing:
            raise _DiffersError(
                "The optimised model differs from"
                f" {'the trained one' if against_source else 'the original'} on {differing:,} of"
                f" {rows:,} rows, when tried on {probed}. Nothing was written."
            )
        total += rows
    return total


def _op_by_op(graph: Graph, *patterns: type) -> Engine:
    structure = Structure(graph)
    evaluate = Evaluator(structure, [graph.result, *filter(None, [structure.logits])], patterns)
    return lambda feeds, rows: Outputs.of(*evaluate(feeds, rows))


def _rows(
    model: Model, corpus: Corpus | None, only_bucketed: bool
) -> Iterator[tuple[str, Columns, int]]:
    yield from probe_rows(model, only_bucketed)
    if corpus is not None:
        binding, start = Binding(model, corpus), 0
        for batch in corpus.batches(binding.columns.values(), "Verifying"):
            yield corpus.name, binding.feeds(batch, start), row_count(batch)
            start += row_count(batch)


def _beyond_rounding(expected: Outputs, actual: Outputs) -> int:
    """Where logits agree, another winner is rounding; the same one must give the same decision."""
    if expected.logits is None or actual.logits is None:
        return int(expected.differs_from(actual).sum())
    same_winner = expected.logits.argmax(axis=1) == actual.logits.argmax(axis=1)
    wrong = ~close(expected.logits, actual.logits).all(axis=1) | (
        same_winner & expected.differs_from(actual)
    )
    return int(np.count_nonzero(wrong))
