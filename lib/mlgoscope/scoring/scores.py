"""A model's decisions for a corpus."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.advisors.reserved import CALL_SITE, ORIGIN
from mlgoscope.core.errors import counted, warn_all
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.corpus.rows import blank, frame_of
from mlgoscope.corpus.survey.store import Verdicts
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.corpus.writing import TableWriter
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import confidence, engine_for
from mlgoscope.engines.outputs import Outputs
from mlgoscope.ir.specs import Array, Columns, TensorSpec, row_count
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model
from mlgoscope.scoring.margins import margins

_INT64 = np.dtype(np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Reportable):
    """A model's decisions for a corpus. `score` makes them.

    Attributes:
        decisions, confidence, ties: Arrays with an entry for each row.
        logits: A row of logits for each row. None unless the model is a chooser.
    """

    model: Model
    corpus: Corpus
    decisions: Array
    logits: Array | None

    def __len__(self) -> int:
        return len(self.decisions)

    @property
    def ties(self) -> Array:
        return Outputs(self.decisions, self.logits).ties

    @property
    def confidence(self) -> Array:
        return confidence(self.model, Outputs(self.decisions, self.logits))

    def to_frame(self) -> pd.DataFrame:
        """A row for each decision, with where it came from and its logits."""
        specs = score_specs(self.model, self.corpus)
        origins = self.corpus.to_columns([spec.name for spec in specs])
        table = _score_columns(origins, Outputs(self.decisions, self.logits), 0)
        return frame_of({s.name: table[s.name] if s.name in table else blank(s, 0) for s in specs})

    def survey(self) -> Survey:
        """Aggregates of these decisions, as on the Corpus page."""
        return survey(self.model, self.corpus)

    def importance(self) -> pd.DataFrame:
        """Each input's mean absolute Shapley value over the corpus."""
        from mlgoscope.explanations.population import Population
        from mlgoscope.explanations.shapley import importance

        return importance(Population.of(self.model, self.corpus))

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{self.model.name} on {self.corpus.name}: {counted(len(self), 'decision')}")
        if self.model.kind == "scorer":
            statistics = pd.Series(self.decisions).describe()
            yield statistics.rename_axis("statistic").reset_index(name="score")
        else:
            decisions, rows = np.unique(self.decisions, return_counts=True)
            yield pd.DataFrame({"decision": map(self.model.label, decisions), "rows": rows})


def score(
    model: ModelSource,
    corpus: CorpusSource,
    engine: str = "batch",
    *,
    features: ColumnNames | None = None,
) -> Scores:
    """Run a model over every row.

    Args:
        model: The policy.
        corpus: The rows.
        engine: "batch" evaluates the TOSA as the generated C++ would. "source" runs the trained
            model on LiteRT or ONNX Runtime, "jit" MLIR's ExecutionEngine, and "cpp" the C++ itself.
        features: As for `load_model`.

    Returns:
        `Scores`, with an entry for each row in `decisions` and `logits`.

    Example:
        >>> scores = ms.score("three-features", "sample-inliner-logs")
        >>> scores.survey().summary()["heuristic"]
        1.0
    """
    model = load_model(model, features=features)
    binding = Binding(model, corpus_for(model.advisor, corpus))
    warn_all(binding.warnings)
    parts = [outputs for _, _, outputs in scored_batches(binding, engine=engine)]
    outputs = Outputs.joined(parts or [engine_for(binding.model, engine)({}, 0)])
    return Scores(binding.model, binding.corpus, outputs.decisions, outputs.logits)


def scored_batches(
    binding: Binding, also: tuple[str | None, ...] = (), engine: str = "batch"
) -> Iterator[tuple[int, Columns, Outputs]]:
    """Each batch with the number of its first row. It has the model's columns, and `also`."""
    run, start = engine_for(binding.model, engine), 0
    names = {*binding.columns.values(), *filter(None, also)}
    for batch in binding.corpus.batches(names, "Scoring"):
        rows = row_count(batch)
        yield start, batch, run(binding.feeds(batch, start), rows)
        start += rows


def survey(model: Model, corpus: Corpus) -> Survey:
    binding, run = Binding(model, corpus), engine_for(model)

    def judge(batch: Columns, start: int) -> Columns:
        outputs = run(binding.feeds(batch, start), row_count(batch))
        return {
            "decision": outputs.decisions,
            "confidence": confidence(model, outputs),
            "margin": margins(outputs, batch.get(model.decision_kind.mask or "")),
            "tie": outputs.ties,
        }

    used = frozenset(binding.columns.values())
    return Survey(binding.corpus, Verdicts(model.digest, model.decision_kind, judge, used))


def score_specs(model: Model, corpus: Corpus) -> list[TensorSpec]:
    text = np.dtype(object)
    decision = model.result.dtype if model.kind == "scorer" else _INT64
    sites = [n for n in CALL_SITE if n in corpus.specs and n not in model.advisor.by_name]
    return [
        TensorSpec("row", _INT64, ()),
        *(TensorSpec(name, _INT64 if name == "observation" else text, ()) for name in ORIGIN),
        TensorSpec("decision", decision, ()),
        *(TensorSpec(f"logit_{index}", np.dtype(np.float32), ()) for index in range(model.choices)),
        *(corpus.specs[name] for name in sites),
    ]


def score_table(model: Model, corpus: Corpus, engine: str) -> tuple[TableWriter, Iterator[Columns]]:
    """What `mlgoscope score` writes, in batches, so that memory does not grow with the corpus."""
    binding = Binding(model, corpus)
    engine_for(model, engine)  # So that an engine which cannot run fails before a file is opened.
    warn_all(binding.warnings)
    scored = scored_batches(binding, (*ORIGIN, *CALL_SITE), engine)
    batches = (_score_columns(batch, outputs, start) for start, batch, outputs in scored)
    return TableWriter(score_specs(model, corpus)), batches


def _score_columns(batch: Columns, outputs: Outputs, start: int) -> Columns:
    logits = () if outputs.logits is None else outputs.logits.T
    rows = np.arange(start, start + len(outputs.decisions))
    by_choice = {f"logit_{index}": values for index, values in enumerate(logits)}
    return batch | {"row": rows, "decision": outputs.decisions} | by_choice
