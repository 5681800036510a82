"""Do the model's inputs and the corpus's features fit each other?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlgoscope.advisors import GENERIC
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
            "LLVM binds by name and copies raw bytes, so as it stands, one side would read"
            " nonsense.",
            list(misfits),
            remedy="repair" if subject.model.lacks_threshold else None,
        )


@checks("shape-mismatch", "error")
def float_inputs(subject: Subject) -> Iterator[Problem]:
    """An input has LLVM's name, but is a float of another type than LLVM's."""
    model = subject.model
    if specs := [spec for spec in model.inputs if spec.name in model.float_inputs]:
        example = model.advisor.misfit(specs[0], model.slots)
        others = f" The same goes for {listing(s.name for s in specs[1:])}." if specs[1:] else ""
        yield Problem(
            f"LLVM cannot embed this file as it is: {example}.{others}",
            "`mlgoscope export` adds the casts. The other commands take the file as it is.",
            list(model.float_inputs),
            remedy="export",
        )


@checks("needs-flag", "warning")
def needs_flag(subject: Subject) -> Iterator[Problem]:
    """LLVM feeds the model rightly only under a flag."""
    model, width = subject.model, subject.model.advisor.width
    if width and model.llvm_flags:
        yield Problem(
            f"The model has {model.slots} slots, but LLVM writes {width.usual} whatever the model's"
            " width.",
            f"Compile with -mllvm {listing(model.llvm_flags)}, which is among the flags that"
            " `mlgoscope export` prints. clang 22 and older lack it.",
            remedy="export",
        )
    if flags := model.open_flags:
        yield Problem(
            f"The model reads {listing(flags)}, which LLVM leaves 0 unless it is asked.",
            f"Compile with -mllvm {listing(dict.fromkeys(flags.values()))}, naming the file that"
            " the model was trained with.",
            list(flags),
        )


@checks("missing-feature", "warning")
def missing_feature(subject: Subject) -> Iterator[Problem]:
    """The model reads a feature that the corpus lacks."""
    if subject.model.used_features and (missing := subject.require_binding().missing):
        yield Problem(
            f"The model reads {listing(missing)}, which the corpus lacks. LLVM would pass 0, and "
            "so does mlgoscope.",
            "Record with the compiler that the model was trained for.",
            list(missing),
            pd.DataFrame(missing.items(), columns=["feature", "rows without it"]),
            remedy="record",
        )


@checks("misplaced-default", "warning")
def misplaced_default(subject: Subject) -> Iterator[Problem]:
    """LLVM 19 wrote the heuristic's answer over the callee's block count."""
    heuristic = subject.advisor.heuristic
    if heuristic is None:
        return
    corpus = subject.require_binding().corpus
    names = (heuristic.displaced_feature, heuristic.feature)
    if not corpus.specs.keys() >= set(names):
        return
    suspect, cleared = set(), set()
    for batch in corpus.batches((*names, "module"), "Checking"):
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
            remedy="record",
        )


@checks("unused-input", "note")
def unused_input(subject: Subject) -> Iterator[Problem]:
    """The decision does not depend on an input."""
    model = subject.model
    if unused := sorted(spec.name for spec in model.features if spec not in model.used_features):
        fix = "Retrain if one of them should matter."
        if leftovers := [name for name in unused if name in TRAINING_LEFTOVERS]:
            normal = f"That is normal for {listing(leftovers)}, which training adds."
            fix = f"{normal} Retrain if another should matter."
        yield Problem(f"No op reads {listing(unused)}.", fix, unused)


@checks("ignored-feature", "note")
def ignored_feature(subject: Subject) -> Iterator[Problem]:
    """The corpus has a feature that the model does not know."""
    model, logged = subject.model, subject.require_binding().corpus.features
    answers = (model.result.name, model.advisor.decision_name, GENERIC.decision_name)
    names = (*(spec.name for spec in model.features), *answers, model.advisor.default)
    known = {loose_name(name) for name in names if name}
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
            remedy="drift" if subject.has_real_rows else None,
        )
