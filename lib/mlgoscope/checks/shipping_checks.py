"""Does what LLVM would ship behave as the trained model does?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlgoscope.checks.findings import Problem, checks
from mlgoscope.checks.subject import CannotCheck, Subject
from mlgoscope.core.errors import MlgoscopeError, NoRoomError, listing
from mlgoscope.engines.drawn_rows import drawn_rows, median_row
from mlgoscope.engines.engine import engine_for
from mlgoscope.ir.specs import Array, Columns, take
from mlgoscope.lowering.driver import lower_graph
from mlgoscope.lowering.shipping import shipped
from mlgoscope.models.model import Model

_EXAMPLES = 5
_PROBED_ROWS = 200
_REPAIR = "`mlgoscope optimize --repair` writes TOSA that follows the trained model."
_CLEAN = (
    "Runtimes differ on NaN, infinities and overflow. Look at these rows in What if, and bucket or "
    "clip such values inside the model."
)


@checks("engines-disagree", "error")
def engines_disagree(subject: Subject) -> Iterator[Problem]:
    """The source runtime and the shipped semantics decide differently."""
    model, rows = subject.model, subject.rows
    if model.source is None:
        return  # A TOSA file is the shipped model, and has no trained one to differ from.
    if model.graph is None:
        raise CannotCheck("The model does not convert, so there is no C++ to compare it with.")
    outputs = subject.outputs
    trained = engine_for(model, "source")(rows.feeds, len(rows))
    differing = np.flatnonzero(outputs.contradicts(trained, model.decision_kind))
    if not len(differing):
        return
    probed = differing[:: -(-len(differing) // _PROBED_ROWS)]
    culprits = _responsible(model, take(rows.feeds, probed), len(probed))
    is_tflite = model.source.runtime == "LiteRT"
    bucketed = [name for name in culprits if name in model.quantiles and is_tflite]
    with_nan = [name for name in bucketed if np.isnan(rows.feeds[name][differing]).any()]
    cause = f" Responsible: {listing(culprits)}." if culprits else ""
    if with_nan:
        cause += (
            f" NaN in {listing(with_nan)} falls in the last bucket in TFLite, but in the first in"
            " TOSA."
        )
    examples = differing[:_EXAMPLES]
    yield Problem(
        f"On {len(differing)} of {len(rows):,} {rows.origin}, {model.source.runtime} decides "
        f"otherwise than the C++ that LLVM would ship, ties aside.{cause}",
        _REPAIR if bucketed else _CLEAN,
        culprits,
        pd.DataFrame(
            {
                "row": rows.numbers[examples],
                "trained": [model.label(d) for d in trained.decisions[examples]],
                "shipped": [model.label(d) for d in outputs.decisions[examples]],
            }
        ),
        len(differing),
        "repair" if bucketed else "rows" if subject.has_real_rows else None,
    )


@checks("engines-disagree", "warning")
def engines_disagree_on_nan(subject: Subject) -> Iterator[Problem]:
    """Drawn rows hold no NaN, though real ones may, so without a corpus it is put in."""
    model = subject.model
    from_tflite = model.graph and model.source and model.source.runtime == "LiteRT"
    if subject.has_real_rows or not from_tflite or model.undecided:
        return

    def differing(feeds: Columns) -> Array:
        ours, trained = (engine_for(model, e)(feeds, _PROBED_ROWS) for e in ("batch", "source"))
        return ours.contradicts(trained, model.decision_kind)

    ordinary = drawn_rows(model, _PROBED_ROWS, subject.seed)
    anyway, counts = differing(ordinary), {}
    for spec in model.used_features:
        if not spec.is_integer:
            values = ordinary[spec.name].copy()
            values.reshape(_PROBED_ROWS, -1)[:, ::3] = np.nan
            if count := int((differing(ordinary | {spec.name: values}) & ~anyway).sum()):
                counts[spec.name] = count
    if counts:
        is_bucketed = counts.keys() & model.quantiles.keys()
        yield Problem(
            f"Given NaN in {listing(counts)}, LiteRT decides otherwise than the C++ that LLVM would"
            " ship. Check with a corpus to see how often that happens.",
            _REPAIR if is_bucketed else _CLEAN,
            list(counts),
            pd.DataFrame(counts.items(), columns=["feature", f"changed of {_PROBED_ROWS} rows"]),
            remedy="repair" if is_bucketed else None,
        )


def _responsible(model: Model, feeds: Columns, rows: int) -> list[str]:
    """The features on which the engines still disagree when every other has a harmless value."""
    harmless = {name: values.repeat(rows, 0) for name, values in median_row(model).items()}
    for name, table in model.quantiles.items():  # Beyond every boundary, rounding cannot matter.
        harmless[name][...] = np.floor(table[-1]) + 2
    if model.mask and model.mask.name in feeds:
        harmless[model.mask.name] = feeds[model.mask.name]

    def splits(trial: Columns) -> Array:
        return engine_for(model)(trial, rows).strays_from(engine_for(model, "source")(trial, rows))

    anyway = splits(harmless)
    counts = {
        name: (splits(harmless | {name: values}) & ~anyway).sum() for name, values in feeds.items()
    }
    return sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])


@checks("llvm-rejects", "error")
def llvm_rejects(subject: Subject) -> Iterator[Problem]:
    """LLVM's own pipeline does not yield a class that its runner can bind."""
    model = subject.model
    if model.graph is None:
        yield Problem(
            f"LLVM's build cannot embed this model. {model.unconverted}",
            "Export it from training without that.",
        )
        return
    try:
        as_it_is = lower_graph(model.graph, "llvm", keep="outcome").llvm_objection
        as_exported = shipped(model)[1].llvm_objection if as_it_is else None
    except NoRoomError:
        raise
    except MlgoscopeError as error:
        as_it_is = as_exported = str(error)
    if as_exported:
        yield Problem(
            f"LLVM's build cannot embed this model. {as_exported}",
            "That has to go from the model; `mlgoscope lower` shows the stages up to it.",
            remedy="lower",
        )
    elif as_it_is and not model.advisor.is_users:  # A user's runner takes the exported header.
        yield Problem(
            f"LLVM's build cannot embed this model as it is. {as_it_is}",
            "It is for none of LLVM's advisors. Describe yours in a file, and `mlgoscope export"
            " --advisor FILE.toml` writes its C++."
            if model.advisor.is_generic
            else "`mlgoscope export` names the inputs, adds a missing argmax, and so mends this.",
            remedy=None if model.advisor.is_generic else "export",
        )


@checks("rounded-boundaries", "warning")
def rounded_boundaries(subject: Subject) -> Iterator[Problem]:
    """The converter rounded an integer feature's boundaries down, where only up is exact."""
    rankings = subject.model.structure.buckets.values() if subject.model.structure else ()
    evidence = []
    for ranking in rankings:
        if len(moved := ranking.rounded_down):
            example = ranking.trained[moved[0]], ranking.boundaries[moved[0]]
            evidence.append((ranking.feature or "(computed)", len(moved), *example))
    if evidence:
        features = [feature for feature, *_ in evidence]
        columns = ["feature", "boundaries moved", "for example", "became"]
        yield Problem(
            f"Fractional boundaries of {listing(features)} were rounded down in TOSA, so some"
            " values land in a higher bucket than they did in training.",
            "`mlgoscope optimize --repair` on the TFLite file restores them.",
            features,
            pd.DataFrame(evidence, columns=columns),
            remedy="repair" if subject.model.source else None,
        )


@checks("illegal-decision", "error")
def illegal_decision(subject: Subject) -> Iterator[Problem]:
    """The policy chooses a candidate that the mask rules out."""
    kind = subject.model.decision_kind
    if kind.mask is None:
        return
    count, examples = 0, []
    for start, batch, outputs in subject.every_batch(kind.mask):
        illegal = np.flatnonzero(~kind.legal(outputs.decisions, batch))
        count += len(illegal)
        examples += [(start + row, outputs.decisions[row]) for row in illegal[:_EXAMPLES]]
    if count:
        yield Problem(
            f"In {count:,} rows the policy chooses a masked slot, which crashes clang.",
            "Select the lowest float for masked slots before the argmax. Adding or multiplying "
            "by the mask lets NaN and large scores through.",
            [kind.mask],
            pd.DataFrame(examples[:_EXAMPLES], columns=["row", "slot chosen"]),
            count,
            "rows" if subject.has_real_rows else None,
        )


@checks("illegal-decision", "error")
def unknown_decision(subject: Subject) -> Iterator[Problem]:
    """The policy's classes are not numbered as the advisor's labels are."""
    if subject.model.result_misfit:
        return
    kind, decisions = subject.model.decision_kind, subject.outputs.decisions
    if len(strays := np.unique(decisions[~kind.legal(decisions, {})])):
        yield Problem(
            f"The policy answers {listing(map(str, strays))}, which counts as"
            f" “{kind.label(kind.read(strays)[0])}”.",
            f"Train it with the classes 0 to {kind.choices - 1}.",
        )
