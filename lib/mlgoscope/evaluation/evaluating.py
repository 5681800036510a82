"""Which checkpoint should ship."""

import os
from collections.abc import Sequence
from pathlib import Path

from mlgoscope.advisors import AdvisorSource
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import StrPath, refuse_foreign, require_writable, write_texts
from mlgoscope.evaluation.evaluation import Evaluation, evaluated
from mlgoscope.models.checkpoints import checkpoints_in
from mlgoscope.recording.executors import Workers
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions, Globs, builds_in
from mlgoscope.toolchain.python_policies import AnyPolicy, PolicySource, load_policy


def evaluate(
    models: PolicySource | Sequence[PolicySource],
    builds: BuildSource | Sequence[BuildSource],
    output: StrPath | None = None,
    *,
    baseline: PolicySource | None = None,
    advisor: AdvisorSource | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
) -> Evaluation:
    """Measure several policies on several builds, by the size of each target.

    Args:
        models: Policies as for `record`, or folders of checkpoints, taken in natural order.
        builds: One build or several, each as for `record`.
        output: An HTML file to write the report to.
        baseline: The policy to measure against. By default, LLVM's heuristic.
        advisor, clang, flags, jobs, scheduler, only, exclude, link, target: As for `record`.

    Returns:
        An `Evaluation`. What was compiled stays in the cache, so a second call resumes.

    Example:
        >>> command = ["clang", "-Oz", "-c", "emitter.c"]
        >>> table = ms.evaluate(["three-features", "always-inline"], command).to_frame()
        >>> table.sort_values("percent")["policy"].tolist()
        ['three-features', 'always-inline']
    """
    path = None if output is None else Path(output)
    if path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise MlgoscopeError(f"The report is HTML, so {path.name} would not hold what it says.")
        require_writable(path)
        refuse_foreign(path)
    given = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    sources = [each for s in given for each in ([s] if callable(s) else checkpoints_in(s))]
    policies = _named(sources, advisor)
    other = None if baseline is None else load_policy(baseline, advisor)
    options = BuildOptions(clang, flags, only, exclude, link, target)
    with Workers(jobs, scheduler, any(map(callable, [*sources, baseline]))) as workers:
        evaluation = evaluated(policies, builds_in(builds), other, options, workers)
    warn_all(evaluation.warnings)
    if path:
        from mlgoscope.evaluation.report import report_page  # Plotly is slow to import.

        write_texts(path.parent, {path.name: report_page(evaluation)})
    return evaluation


def _named(sources: Sequence[PolicySource], advisor: AdvisorSource | None) -> dict[str, AnyPolicy]:
    """Models of one name are told apart by their paths, or else by their places in the list."""
    if not sources:
        raise MlgoscopeError("Name at least one policy to evaluate.")
    models = [load_policy(source, advisor) for source in sources]
    names = [model.name for model in models]
    named = {}
    for place, (source, model) in enumerate(zip(sources, models, strict=True), 1):
        name = model.name
        if names.count(name) > 1:
            is_path = isinstance(source, str | os.PathLike) and sources.count(source) == 1
            name = str(source) if is_path else f"{name} ({place})"
        named[name] = model
    return named
