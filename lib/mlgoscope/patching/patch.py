"""Edit a chooser by hand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.comparisons.comparison import REPLAY_CAVEAT, Comparison, compare_decisions
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.core.numbers import number_text
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.deploy.optimizer import require_tosa_path, save_tosa
from mlgoscope.engines.binding import typed_values
from mlgoscope.lowering.driver import portable_tosa
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model
from mlgoscope.rules.parser import parse_rule
from mlgoscope.rules.patching import decisions_of, patched, rules_of

_MOST_BIAS = 1e6
"""Beyond this, a bias could lift a masked slot's score above a legal one's."""


@dataclass(frozen=True, eq=False, repr=False)
class Patch(Reportable):
    """An edited policy. `patch` makes one, and every function takes it for a model.

    Attributes:
        model: The patched model.
        tosa: Its text.
        rules: All its rules, in the order in which they are tried.
        comparison: Its decisions against the original's, if there was a corpus.
    """

    model: Model
    tosa: str
    rules: list[str]
    edits: list[str]
    comparison: Comparison | None

    def save(self, path: StrPath) -> None:
        save_tosa(Path(path), self.tosa)

    def to_dict(self) -> dict[str, object]:
        changes = self.comparison
        return {
            "rules": self.rules,
            "rows": changes and changes.rows,
            "changed": changes and changes.changed,
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(self.model.name)
        yield "\n".join([*self.rules, *self.edits])
        if changes := self.comparison:
            yield (
                f"{changes.changed:,} of {changes.rows:,} decisions in {changes.corpus.name}"
                " change."
            )
            yield changes.directions().head(10)
            yield REPLAY_CAVEAT


def patch(
    model: ModelSource,
    corpus: CorpusSource | None = None,
    output: StrPath | None = None,
    *,
    features: ColumnNames | None = None,
    rules: str | Sequence[str] = (),
    pins: Mapping[str, object] | None = None,
    bias: float | None = None,
) -> Patch:
    """Edit a chooser. The result is ordinary TOSA, which LLVM's pipeline lowers.

    Args:
        model: The policy. If it was patched before, its rules come after the new ones.
        corpus: Rows on which to count the decisions that change.
        output: The file to write the TOSA to.
        rules: Such as "if cost_estimate > 10 and callee_users >= 2 then 0". A label may stand for
            the number. The first that matches wins, and none forces a masked slot.
        pins: Values, by feature, that the network sees in place of the true ones.
        bias: Added to the margin in favour of acting: of inlining, say, or of evicting.
        features: As for `load_model`.

    Returns:
        A `Patch`.

    Example:
        >>> careful = ms.patch("three-features", rules="if callee_users > 1 then do not inline")
        >>> ms.decide(careful, {"cost_estimate": -50, "callee_users": 2}).decision
        0
    """
    if output is not None:
        require_tosa_path(Path(output))
    if not (rules or pins) and bias is None:
        raise MlgoscopeError("There is nothing to patch. Give a rule, a pin or a bias.")
    bias = bias or 0
    if not abs(bias) <= _MOST_BIAS:
        raise MlgoscopeError(f"The bias must lie within ±{_MOST_BIAS:,.0f}.")
    original = load_model(model, features=features)
    decisions_of(original)  # This refuses a model that is no chooser, before any rule is blamed.
    parsed = [parse_rule(text, original) for text in ([rules] if isinstance(rules, str) else rules)]
    pinned = typed_values(original, pins or {})
    result = patched(original, parsed, pinned, bias)
    warn_all(_caveats(original, result, pinned))
    edits = [f"{name} is pinned to {number_text(value)}" for name, value in pinned.items()]
    if bias:
        edits.append(f"The margin has a bias of {bias:+g}")
    rows = None if corpus is None else corpus_for(result.advisor, corpus)
    done = Patch(
        result,
        portable_tosa(result.require_graph("Patching"), "by patching a model"),
        [str(rule) for rule, _ in rules_of(result)],
        edits,
        None if rows is None else compare_decisions(result, rows, original),
    )
    if output is not None:
        done.save(output)
    return done


def _caveats(original: Model, result: Model, pinned: Mapping[str, object]) -> Iterator[str]:
    yield from original.caveats
    before, after = ({spec.name for spec in m.used_features} for m in (original, result))
    for name in sorted(pinned.keys() - before):
        yield f"{original.name} does not read {name}, so pinning it changes nothing."
    if result.advisor.default in after - before:
        yield (
            f"A compiler sends {result.advisor.default} only through its channel. Embedded in"
            " LLVM, the model would read 0 there."
        )
