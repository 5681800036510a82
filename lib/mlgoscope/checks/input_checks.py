"""Do the model's inputs and the corpus's features fit each other?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlgoscope.advisors.advisor import TRAINING_LEFTOVERS
from mlgoscope.checks.findings import Problem, checks
from mlgoscope.checks.subject import Subject
from mlgoscope.core.errors import listing
from mlgoscope.ir.specs import loose_name


@checks("shape-mismatch", "error")
def shape_mismatch(subject: Subject) -> Iterator[Problem]:
    """An input, or the result, has another type or shape than the compiler's or the corpus's."""
    misfits = subject.model.misfits | subject.misfits
    if misfits:
        yield Problem(
            f"{'; '.join(misfits.values())}.",
            "LLVM binds by name and copies raw bytes, so one side would read nonsense. Export the "
            "model with the compiler's types and shapes.",
            list(misfits),
        )


@checks("missing-feature", "warning", needs_corpus=True)
def missing_feature(subject: Subject) -> Iterator[Problem]:
    """The model reads a feature that the corpus lacks."""
    if missing := subject.binding and subject.binding.missing:
        yield Problem(
            f"The model reads {listing(missing)}, which the corpus lacks. LLVM would pass 0, and "
            "so does mlgoscope.",
            "Record with the compiler that the model was trained for.",
            list(missing),
            pd.DataFrame(missing.items(), columns=["feature", "rows without it"]),
        )


@checks("misplaced-default", "warning", needs_corpus=True)
def misplaced_default(subject: Subject) -> Iterator[Problem]:
    """LLVM 19 wrote the heuristic's answer over the callee's block count."""
    heuristic = subject.corpus.advisor.heuristic if subject.corpus else None
    if not (subject.corpus and heuristic):
        return
    names = (heuristic.displaced_feature, heuristic.feature)
    if not subject.corpus.specs.keys() >= set(names):
        return
    suspect, cleared = set(), set()
    for batch in subject.corpus.batches((*names, "module"), "Checking"):
        if batch.keys() >= set(names):
            blocks, default = (batch[name].ravel() for name in names)
            # Every function has a block, so a count of 0 can only be a displaced answer.
            suspect |= set(batch["module"][blocks == 0])
            cleared |= set(batch["module"][(blocks > 1) | (blocks < 0) | (default != 0)])
    if modules := sorted(suspect - cleared):
        yield Problem(
            f"In {listing(modules, 3)}, {names[0]} holds only 0 and 1 while {names[1]} is always 0."
            " LLVM 19 writes the heuristic's answer over the block count.",
            "Record again with `mlgoscope record`, which works around it, or with a later clang.",
            names,
        )


@checks("unused-input", "note")
def unused_input(subject: Subject) -> Iterator[Problem]:
    """The decision does not depend on an input."""
    model = subject.model
    if unused := sorted(spec.name for spec in model.features if spec not in model.used_features):
        leftovers = [name for name in unused if name in TRAINING_LEFTOVERS]
        yield Problem(
            f"No op reads {listing(unused)}.",
            (
                f"That is normal for {listing(leftovers)}, which training adds. Retrain if another"
                " should matter."
                if leftovers
                else "Retrain if one of them should matter."
            ),
            unused,
        )


@checks("ignored-feature", "note", needs_corpus=True)
def ignored_feature(subject: Subject) -> Iterator[Problem]:
    """The corpus has a feature that the model does not know."""
    known = {loose_name(spec.name) for spec in subject.model.features} | {
        subject.model.advisor.default
    }
    logged = subject.corpus.features if subject.corpus else {}
    if ignored := [name for name in logged if loose_name(name) not in known]:
        yield Problem(
            f"The model has no input for {listing(ignored)}.",
            "That is harmless: a model may be older than its compiler. Retrain to make use of"
            " them.",
            ignored,
        )


@checks("degenerate-buckets", "note")
def degenerate_buckets(subject: Subject) -> Iterator[Problem]:
    """Nearly all of a quantile table is one value."""
    evidence = []
    for name, table in subject.model.quantiles.items():
        values, repeats = np.unique(table, return_counts=True)
        if repeats.max() >= 0.98 * len(table):
            evidence.append((name, values[repeats.argmax()], repeats.max(), len(table)))
    if evidence:
        features = [name for name, *_ in evidence]
        yield Problem(
            f"The quantile tables of {listing(features)} hold one value almost throughout, so "
            "the model can tell little apart there.",
            "If these vary in your code, rebuild the vocabulary from a wider corpus.",
            features,
            pd.DataFrame(evidence, columns=["feature", "value", "boundaries at it", "boundaries"]),
        )
