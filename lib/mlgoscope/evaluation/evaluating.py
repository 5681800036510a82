"""Which checkpoint should ship."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mlgoscope.advisors import AdvisorSource
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import StrPath, refuse_foreign, require_writable, write_texts
from mlgoscope.evaluation.evaluation import Checkpoint, Evaluation
from mlgoscope.evaluation.measuring import evaluated
from mlgoscope.evaluation.run_times import require_program_in
from mlgoscope.models.checkpoints import Series, checkpoints_in, folder_name
from mlgoscope.models.loading import load_one_of_several, require_features_used
from mlgoscope.recording.executors import Workers
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions, Globs, builds_in
from mlgoscope.toolchain.python_policies import AnyPolicy, PolicySource, load_policy


class _Group(NamedTuple):
    """The policies that one argument stands for, and where each came from."""

    sources: Sequence[PolicySource]
    policies: Sequence[AnyPolicy]
    series: Series | None


def evaluate(
    models: PolicySource | Sequence[PolicySource | Series],
    builds: BuildSource | Sequence[BuildSource],
    output: StrPath | None = None,
    *,
    baseline: PolicySource | None = None,
    run: str | None = None,
    advisor: AdvisorSource | None = None,
    features: ColumnNames | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
    build_with: str | None = None,
) -> Evaluation:
    """Measure several policies on several builds, by each target's size or spill cost.

    Args:
        models: Policies as for `record`, or folders of checkpoints, taken in natural order.
        builds: One build or several, each as for `record`.
        output: An HTML file to write the report to.
        baseline: The policy to measure against. By default, LLVM's heuristic.
        run: A shell command to time on each policy's program, which {output} stands for. With
            `build_with` it runs in the built copy, and need name no program.
        features: As for `load_model`, for those of the policies that have a packed input.
        advisor, clang, flags, jobs, scheduler, only, exclude, link, target, build_with: As for
            `record`.

    Returns:
        An `Evaluation`. What was compiled stays in the cache, so a second call resumes.

    Example:
        >>> command = ["clang", "-Oz", "-c", "emitter.c"]
        >>> table = ms.evaluate(["three-features", "always-inline"], command).to_frame()
        >>> table.sort_values("percent")["policy"].tolist()
        ['three-features', 'always-inline']
    """
    if run is not None and build_with is None:
        require_program_in(run)
    path = None if output is None else Path(output)
    if path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise MlgoscopeError(f"The report is HTML, so {path.name} would not hold what it says.")
        require_writable(path)
        refuse_foreign(path)
    given = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    groups = [_group(source, advisor, features) for source in given]
    sources = [source for group in groups for source in group.sources]
    policies = _named(sources, [policy for group in groups for policy in group.policies])
    other = None if baseline is None else load_policy(baseline, advisor, features)
    require_features_used([*policies.values(), other], features)
    options = BuildOptions(clang, flags, only, exclude, link, target, build_with)
    with Workers(jobs, scheduler, any(map(callable, [*sources, baseline]))) as workers:
        evaluation = evaluated(policies, builds_in(builds), other, options, workers, run)
    evaluation = replace(evaluation, checkpoints=_checkpoints(groups, iter(policies)))
    warn_all(evaluation.warnings)
    if path:
        from mlgoscope.evaluation.report import report_page  # Plotly is slow to import.

        write_texts(path.parent, {path.name: report_page(evaluation)})
    return evaluation


def _group(
    source: PolicySource | Series, advisor: AdvisorSource | None, features: ColumnNames | None
) -> _Group:
    load = partial(load_one_of_several, advisor=advisor, features=features)
    if isinstance(source, Series):
        return _Group(source.models, list(map(load, source.models)), source)
    if callable(source) or not (paths := checkpoints_in(source)):
        return _Group([source], [load_policy(source, advisor, features)], None)
    series = Series.of(folder_name(source), paths, load)
    return _Group(paths, series.models, series if len(paths) > 1 else None)


def _checkpoints(groups: Sequence[_Group], names: Iterator[str]) -> list[Checkpoint]:
    """`names` are those of all the groups' policies, in order."""
    found: list[Checkpoint] = []
    for place, group in enumerate(groups, 1):
        own = list(islice(names, len(group.policies)))
        if series := group.series:
            is_taken = any(each.folder == series.name for each in found)
            folder = f"{series.name} ({place})" if is_taken else series.name
            found += [Checkpoint(folder, *pair) for pair in zip(own, series.steps, strict=True)]
    return found


def _named(sources: Sequence[PolicySource], models: Sequence[AnyPolicy]) -> dict[str, AnyPolicy]:
    """Models of one name are told apart by their paths, or else by their places in the list."""
    if not sources:
        raise MlgoscopeError("Name at least one policy to evaluate.")
    names = [model.name for model in models]
    named = {}
    for place, (source, model) in enumerate(zip(sources, models, strict=True), 1):
        name = model.name
        if names.count(name) > 1:
            is_path = isinstance(source, str | os.PathLike) and sources.count(source) == 1
            name = str(source) if is_path else f"{name} ({place})"
        named[name] = model
    return named
