"""Fit rules to a policy's decisions on some modules of a corpus, and judge them on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlgoscope.advisors.decisions import Choice
from mlgoscope.core.errors import MlgoscopeError, counted, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.corpus.columns import answers
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.deploy.optimizer import require_tosa_path
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.refining import refined
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import engine_for
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.planning import planned
from mlgoscope.recording.recorder import advisor_of
from mlgoscope.rules.lists import ListFitter, RuleList
from mlgoscope.scoring.scores import scored_batches
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions, Globs, builds_in

DEFAULT_RULES = 12

_MOST_RULES = 100
_SAMPLED_ROWS = 30_000
_FEWEST_ROWS = 8
_KEPT_OUT = 0.25
_CLOSE = 1.1
"""A shorter list is preferred if it errs at most so many times as often as the best."""


@dataclass(frozen=True)
class Answered:
    """Rows with one number for each feature, and the policy's and the heuristic's decisions."""

    columns: Columns
    decisions: Array
    heuristic: Array

    def only(self, rows: Array) -> "Answered":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Answered(columns, self.decisions[rows], self.heuristic[rows])

    def errors(self, rules: RuleList) -> int:
        return int((rules.decisions(self.columns, len(self.decisions)) != self.decisions).sum())

    def agreement(self, rules: RuleList) -> float:
        return 1 - self.errors(rules) / len(self.decisions)

    @property
    def heuristic_agreement(self) -> float | None:
        known = ~np.isnan(self.heuristic)
        return float(np.mean((self.heuristic == self.decisions)[known])) if known.any() else None


def distill(
    model: ModelSource,
    corpus: CorpusSource,
    output: StrPath | None = None,
    *,
    rules: int = DEFAULT_RULES,
    builds: BuildSource | Sequence[BuildSource] = (),
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
) -> Distillation:
    """Turn a policy into the fewest rules that come close to the best agreement with it.

    Args:
        model: A policy whose decisions have labels, such as an inliner.
        corpus: The rows. About a quarter of them, in whole modules, are kept out of the fitting.
        output: The file to write the rules to, as a TOSA model.
        rules: The most rules to give.
        builds: Builds on which to refine the rules by compiling, and to measure them.
        clang, flags, jobs, only, exclude, link, target: As for `record`.

    Returns:
        A `Distillation`.

    Example:
        >>> ms.distill("three-features", "sample-inliner-logs").rules
        ['if cost_estimate >= 5 then 0']
    """
    policy = load_model(model)
    _require_usable(policy, rules, output)
    binding = Binding(policy, corpus_for(policy.advisor, corpus))
    warn_all(binding.warnings)
    if len(binding.corpus) < _FEWEST_ROWS:
        raise MlgoscopeError(f"Distilling needs at least {_FEWEST_ROWS} rows.")
    batch, feeds = binding.sample(_SAMPLED_ROWS)
    sample = _answered(policy, batch, feeds)
    is_kept_out, kept_out = _kept_out(batch["module"])
    fitting, judging = sample.only(~is_kept_out), sample.only(is_kept_out)
    found = sorted(_lists(fitting, rules, policy.advisor.module_wide), key=sample.errors)
    by_length: dict[int, RuleList] = {}
    for each in sorted(found, key=lambda each: (len(each.rules), judging.errors(each))):
        by_length.setdefault(len(each.rules), each)
    least = min(map(judging.errors, by_length.values()))
    chosen = next(each for each in by_length.values() if judging.errors(each) <= _CLOSE * least)
    sizes = None
    if builds:
        options = BuildOptions(clang, flags, only, exclude, link, target)
        with Workers(jobs) as workers:
            ready = planned(builds_in(builds), advisor_of(policy), options, workers)
            chosen, sizes = refined(policy, chosen, sample.columns, ready, workers)
    result = Distillation(
        policy,
        chosen,
        kept_out,
        judging.agreement(chosen),
        judging.heuristic_agreement,
        {length: judging.agreement(each) for length, each in by_length.items()},
        *_tally(binding, chosen),
        sizes,
    )
    if output is not None:
        result.save(output)
    return result


def has_labelled_decisions(model: Model) -> bool:
    kind = model.decision_kind
    return isinstance(kind, Choice) and kind.choices > 0 and not model.undecided


def _require_usable(policy: Model, rules: int, output: StrPath | None) -> None:
    if output is not None:
        require_tosa_path(Path(output))
    if not 1 <= rules <= _MOST_RULES:
        raise MlgoscopeError(f"The number of rules must be from 1 to {_MOST_RULES}.")
    if not has_labelled_decisions(policy):
        raise MlgoscopeError(
            "Only a policy whose decisions have labels, such as an inliner, can be distilled, and"
            f" {policy.name} is of the {policy.advisor.name} kind."
        )


def _answered(policy: Model, batch: Columns, feeds: Columns) -> Answered:
    outputs = engine_for(policy)(feeds, len(batch["row"]))
    decisions = policy.decision_kind.read(outputs.decisions).astype(int)
    return Answered(_scalars(policy, feeds), decisions, answers(batch, policy.advisor.default))


def _scalars(policy: Model, feeds: Columns) -> Columns:
    """The features that a rule can read: those that the policy does, if they hold one number."""
    return {s.name: feeds[s.name].reshape(-1) for s in policy.used_features if s.size == 1}


def _kept_out(modules: Array) -> tuple[Array, str]:
    """Whole modules, since the rows of one are much alike. With only one, its last rows."""
    names, numbers, counts = np.unique(modules, return_inverse=True, return_counts=True)
    chosen: list[int] = []
    for number in np.random.default_rng(0).permutation(len(names)).tolist():
        if counts[[*chosen, number]].sum() <= _KEPT_OUT * 1.2 * len(modules):
            chosen.append(number)
    if counts[chosen].sum() < _KEPT_OUT * 0.2 * len(modules):
        last = np.arange(len(modules)) >= (1 - _KEPT_OUT) * len(modules)
        return last, "the last quarter of the rows (there are too few modules to keep any out)"
    return np.isin(numbers, chosen), f"{counted(len(chosen), 'module')} kept out of the fitting"


def _lists(rows: Answered, most: int, module_wide: Sequence[str]) -> Iterator[RuleList]:
    """Either of the two commonest decisions may be the one that needs no rule.

    A rule can pick out a module by the features that describe it, which does not carry over to
    others. So lists are fitted without those too.
    """
    decisions, counts = np.unique(rows.decisions, return_counts=True)
    local = {name: values for name, values in rows.columns.items() if name not in module_wide}
    for columns in [local, rows.columns] if len(local) < len(rows.columns) else [local]:
        fitter = ListFitter(columns, rows.decisions)
        for otherwise in decisions[np.argsort(-counts, kind="stable")[:2]].tolist():
            yield from fitter.lists(otherwise, most)


def _tally(binding: Binding, rules: RuleList) -> tuple[Array, Array]:
    """Over the whole corpus, the rows that each rule decides, and its exceptions."""
    taken, exceptions = (np.zeros(len(rules.answers), int) for _ in range(2))
    for start, batch, outputs in scored_batches(binding):
        decisions = binding.model.decision_kind.read(outputs.decisions)
        deciding = rules.deciding(
            _scalars(binding.model, binding.feeds(batch, start)), len(decisions)
        )
        taken += np.bincount(deciding, minlength=len(taken))
        exceptions += np.bincount(
            deciding[rules.answers[deciding] != decisions], minlength=len(taken)
        )
    return taken, exceptions
