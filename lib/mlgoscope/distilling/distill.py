"""`distill`: a policy as a few rules, which builds may refine."""

from collections.abc import Sequence
from pathlib import Path

from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.advisors.decisions import Choice
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import StrPath
from mlgoscope.corpus.loading import CorpusSource, corpus_for
from mlgoscope.deploy.optimizer import require_tosa_path
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.fitting import Fitting
from mlgoscope.distilling.refining import refined
from mlgoscope.engines.binding import Binding
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model
from mlgoscope.recording.compiling import advisor_of
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.planning import planned
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions, Globs, builds_in

DEFAULT_RULES = 12

_MOST_RULES = 100


def distill(
    model: ModelSource,
    corpus: CorpusSource,
    output: StrPath | None = None,
    *,
    features: ColumnNames | None = None,
    rules: int = DEFAULT_RULES,
    builds: BuildSource | Sequence[BuildSource] = (),
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
    build_with: str | None = None,
) -> Distillation:
    """Turn a policy into the fewest rules that come close to the best agreement with it.

    Args:
        model: A policy whose decisions have labels, such as an inliner.
        corpus: The rows. About a quarter of them, in whole modules, are kept out of the fitting.
        output: The file to write the rules to, as a TOSA model.
        rules: The most rules to give.
        builds: Builds on which to refine the rules by compiling, and to measure them.
        clang, flags, jobs, only, exclude, link, target, build_with: As for `record`.
        features: As for `load_model`.

    Returns:
        A `Distillation`.

    Example:
        >>> ms.distill("three-features", "sample-inliner-logs").rules
        ['if cost_estimate >= 5 then 0']
    """
    policy = load_model(model, features=features)
    _require_usable(policy, rules, output)
    if build_with is not None and not builds:
        raise MlgoscopeError("--build-with needs a source folder, with -p.")
    binding = Binding(policy, corpus_for(policy.advisor, corpus))
    warn_all(binding.warnings)
    fitting = Fitting(binding)
    lists = fitting.lists(rules)
    chosen = fitting.shortest_close(lists)
    sizes = None
    if builds:
        options = BuildOptions(clang, flags, only, exclude, link, target, build_with)
        with Workers(jobs) as workers:
            ready = planned(builds_in(builds), advisor_of(policy), options, workers)
            chosen, sizes = refined(policy, chosen, fitting.sample.columns, ready, workers)
    result = fitting.judged(chosen, lists, sizes)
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
