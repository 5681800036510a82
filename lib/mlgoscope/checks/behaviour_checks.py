"""Is there something odd in the rows, or in what the policy makes of them?"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlgoscope.checks.findings import Problem, checks
from mlgoscope.checks.subject import CannotCheck, Subject
from mlgoscope.core.errors import listing
from mlgoscope.corpus.columns import legal_values
from mlgoscope.engines.engine import engine_for

_CONSTANT_SHARE = 0.98
_FEWEST_ROWS = 10
_OUTSIDE_SHARE = 0.10
_RUNAWAY_EVICTIONS = 1000
_MODULE_WIDE_SHARE = 0.02


@checks("constant-decision", "warning")
def constant_decision(subject: Subject) -> Iterator[Problem]:
    """The policy gives the same answer whatever it is asked."""
    model, rows = subject.model, subject.rows
    if not (subject.has_real_rows or model.quantiles or not model.used_features):
        raise CannotCheck("It needs a corpus that fits the model.")
    if len(rows) < _FEWEST_ROWS:
        raise CannotCheck(f"It needs at least {_FEWEST_ROWS} rows.")
    answers = model.decision_kind.read(subject.outputs.decisions)
    decisions, counts = np.unique(answers, return_counts=True)
    if counts.max() >= _CONSTANT_SHARE * len(rows):
        yield Problem(
            f"The answer is “{model.label(decisions[counts.argmax()])}” on "
            f"{counts.max() / len(rows):.1%} of {len(rows):,} {rows.origin}.",
            "Unless it is a mock, training has collapsed or the inputs are not reaching it.",
            rows=int(counts.max()),
            remedy="survey" if subject.has_real_rows else None,
        )


@checks("non-finite", "warning")
def non_finite(subject: Subject) -> Iterator[Problem]:
    """NaN or an infinity goes into the model, or comes out."""
    inputs = [spec.name for spec in subject.model.used_features]
    columns = subject.binding.columns if subject.binding and subject.has_real_rows else {}
    counts: Counter[str] = Counter()
    for _, batch, outputs in subject.every_batch():
        watched = {name: batch[columns[name]] for name in inputs if columns.get(name) in batch}
        # Minus infinity is a common way to mask a logit.
        logits = outputs.logits
        watched["(output)"] = outputs.decisions if logits is None else np.maximum(logits, 0)
        for name, values in watched.items():
            if values.dtype.kind == "f":
                is_finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
                counts[name] += int((~is_finite).sum())
    if counts := +counts:
        yield Problem(
            f"NaN or an infinity occurs in {listing(counts)}.",
            "Runtimes differ on these. Check the TFLite file for engines-disagree, or clean the "
            "value inside the model.",
            [name for name in counts if name in inputs],
            pd.DataFrame(counts.most_common(), columns=["where", "rows"]),
            remedy="survey" if subject.has_real_rows else None,
        )


@checks("out-of-range", "warning")
def out_of_range(subject: Subject) -> Iterator[Problem]:
    """Much of the corpus lies beyond the quantiles of training."""
    if not subject.model.quantiles:
        return
    binding = subject.require_binding()
    if not subject.has_real_rows:
        raise CannotCheck("It needs a corpus that fits the model.")
    evidence = []
    for name, table in subject.model.quantiles.items():
        values = legal_values(subject.rows.feeds, name, subject.model.advisor.decision_kind.mask)
        if name in binding.columns and len(values):
            share = np.mean((values < table[0]) | (values > table[-1]))
            if share >= _OUTSIDE_SHARE:
                evidence.append(
                    (name, 100 * share, table[0], table[-1], np.nanmin(values), np.nanmax(values))
                )
    if evidence:
        features = [name for name, *_ in evidence]
        columns = ["feature", "% outside", "trained from", "trained to", "corpus from", "corpus to"]
        yield Problem(
            f"At least {_OUTSIDE_SHARE:.0%} of the values of {listing(features)} lie outside the "
            "training quantiles, where all look alike to the model.",
            "Rebuild the vocabulary and retrain with code like this.",
            features,
            pd.DataFrame(evidence, columns=columns),
            remedy="drift",
        )


@checks("module-wide", "warning")
def module_wide(subject: Subject) -> Iterator[Problem]:
    """The decisions depend on which module a call is in."""
    model = subject.model
    names = [spec.name for spec in model.used_features if spec.name in model.advisor.module_wide]
    if not (names and subject.has_real_rows):
        return
    feeds, count = subject.rows.feeds, len(subject.rows)
    order = np.random.default_rng(subject.seed).permutation(count)
    shuffled = engine_for(model)(feeds | {name: feeds[name][order] for name in names}, count)
    changed = int(shuffled.differs_from(subject.outputs, model.decision_kind).sum())
    if changed >= max(_FEWEST_ROWS, _MODULE_WIDE_SHARE * count):
        yield Problem(
            f"{changed / count:.1%} of the decisions change when {listing(names)}, which describe"
            " the whole module and not the call, are shuffled between rows.",
            "The policy may be recognising the files that it was trained on. Measure it on code"
            " that it has not seen, or train it without these features.",
            names,
            rows=changed,
            remedy="record",
        )


@checks("long-context", "note")
def long_context(subject: Subject) -> Iterator[Problem]:
    """One function takes a runaway number of evictions."""
    if not subject.advisor.decision_kind.mask:
        return
    counts: Counter[tuple[str, str]] = Counter()
    for batch in subject.require_binding().corpus.batches(("module", "context"), "Checking"):
        counts.update(zip(batch["module"], batch["context"], strict=True))
    if long := [(*place, n) for place, n in counts.most_common(10) if n >= _RUNAWAY_EVICTIONS]:
        yield Problem(
            f"{long[0][1] or long[0][0]} took {long[0][2]:,} eviction decisions.",
            "The logged policy may be evicting the same ranges in circles, which costs compile "
            "time. Filter the Corpus page to that function.",
            evidence=pd.DataFrame(long, columns=["module", "function", "decisions"]),
            remedy="survey",
        )
