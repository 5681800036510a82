"""Commands that drive a compiler, or make files for one."""

import math
import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

import mlgoscope as ms
from mlgoscope.cli.terminal import (
    INTERRUPTED,
    advisor_option,
    features_option,
    json_option,
    show,
    warning_afterwards,
)
from mlgoscope.core.errors import printable

F = TypeVar("F", bound=Callable[..., Any])

_COMMAND = click.argument("command", nargs=-1, metavar="[-- clang ARGS...]")
_paths_option = partial(
    click.option,
    "-p",
    "paths",
    multiple=True,
    metavar="PATH",
    help="A build's folder, a compile_commands.json, or a bitcode corpus. With --build-with, a"
    " source folder.",
)
_SCHEDULER = click.option(
    "--scheduler", metavar="ADDRESS", help="Spread the files over a Dask cluster."
)
_LINK = click.option(
    "--link",
    metavar="COMMAND",
    help="Your own link, with {objects} and {output}, in place of the build's.",
)
_SEED = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
_minutes_option = partial(click.option, "--minutes", type=float, default=5, show_default=True)
_exceptions_option = partial(click.option, "--exceptions", type=Path, metavar="FILE")


def _finite(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.UsageError("--fail-above needs a number.")
    return value


_fail_above_option = partial(
    click.option, "--fail-above", type=float, metavar="PERCENT", callback=_finite
)


def _exit_on(objections: list[str]) -> None:
    for objection in objections:
        click.echo(f"Failed: {printable(objection)}", err=True)
    sys.exit(1 if objections else 0)


def _build_options(command: F) -> F:
    for option in (
        click.option(
            "-j",
            "--jobs",
            type=click.IntRange(1),
            help="Files at a time; by default, one for each processor.",
        ),
        click.option(
            "--flags",
            multiple=True,
            metavar="FLAGS",
            help="Added to every command, as in --flags=-Oz.",
        ),
        click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these modules."),
        click.option("--only", multiple=True, metavar="GLOB", help="Count only these modules."),
        click.option("--target", multiple=True, metavar="NAME", help="Count only these targets."),
        click.option("--clang", metavar="PATH", help="Use it in place of the build's compiler."),
        click.option(
            "--build-with",
            metavar="COMMAND",
            help="Run your own build command in copies of -p, and measure what it leaves.",
        ),
    ):
        command = option(command)
    return command


def _build(paths: tuple[str, ...], command: tuple[str, ...]) -> str | tuple[str, ...]:
    if bool(paths) == bool(command):
        raise click.UsageError("Give either -p PATH, or -- and a compile command.")
    if len(paths) > 1:
        raise click.UsageError("Give one -p. `evaluate` and `tune` take several.")
    return paths[0] if paths else command


def _words(flags: tuple[str, ...]) -> list[str]:
    try:
        return [word for text in flags for word in shlex.split(text)]
    except ValueError as error:
        raise click.UsageError(f"--flags: {error}.") from error


@click.command()
@click.option("-o", "--output", required=True, type=Path, metavar="DIR")
@click.option("--policy", metavar="MODEL", help="By default, the heuristic decides.")
@advisor_option
@features_option
@_COMMAND
@_paths_option()
@_build_options
@_SCHEDULER
@_LINK
@click.option("--keep-objects", is_flag=True, help="Keep each object beside its log.")
@json_option
def record(
    paths: tuple[str, ...],
    command: tuple[str, ...],
    flags: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Compile a build, log every decision, and measure it.

    Exits with 1 if the policy breaks the build, or most files fail.
    """
    with warning_afterwards():
        recording = ms.record(_build(paths, command), flags=_words(flags), **options)
        show(recording, as_json)
    compiled = recording.compiled
    sys.exit(
        1 if recording.harms or compiled.measurement.unchecked or compiled.mostly_failed else 0
    )


@click.command()
@click.argument("model")
@_COMMAND
@_paths_option()
@_build_options
@_SCHEDULER
@_LINK
@click.option(
    "--budget", type=click.IntRange(0), default=300, show_default=True, help="Compiles to spend."
)
@advisor_option
@features_option
@json_option
def blame(
    model: str,
    advisor: str | None,
    features: str | None,
    paths: tuple[str, ...],
    command: tuple[str, ...],
    flags: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Find the callees whose inlining decisions cost the bytes."""
    policy = ms.load_model(model, advisor, features=features)
    with warning_afterwards():
        result = ms.blame(policy, _build(paths, command), flags=_words(flags), **options)
        show(result, as_json)
    sys.exit(1 if result.harms else 0)


@click.command()
@click.argument("model")
@click.option("-o", "--output", required=True, type=Path, metavar="DIR")
@_COMMAND
@_paths_option()
@_build_options
@_minutes_option(help="How long to go on. 0 only measures.")
@_exceptions_option(help="Start from these corrections.")
@_fail_above_option(help="Exit with 1 if a target, at its best, grows by more.")
@_SEED
@_LINK
@_SCHEDULER
@advisor_option
@features_option
@json_option
def headroom(
    model: str,
    advisor: str | None,
    features: str | None,
    paths: tuple[str, ...],
    command: tuple[str, ...],
    flags: tuple[str, ...],
    fail_above: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Search for better inlining decisions, and list the policy's mistakes in bytes.

    It writes exceptions.csv, which `export --exceptions` builds into a plugin.
    """
    policy, report = ms.load_model(model, advisor, features=features), partial(click.echo, err=True)
    with warning_afterwards():
        build = _build(paths, command)
        result = ms.headroom(policy, build, flags=_words(flags), on_round=report, **options)
        show(result, as_json)
    _exit_on(result.objections(fail_above))


@click.command()
@click.argument("model")
@click.argument("corpus", nargs=-1, required=True)
@click.option("--rules", type=int, default=12, show_default=True, help="The most rules to give.")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the rules as a TOSA model.")
@_paths_option(help="A build on which to refine the rules by compiling.")
@_build_options
@_LINK
@advisor_option
@features_option
@json_option
def distill(
    model: str,
    corpus: tuple[str, ...],
    advisor: str | None,
    features: str | None,
    paths: tuple[str, ...],
    flags: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Turn a policy into a few rules that say what it does."""
    policy = ms.load_model(model, advisor, features=features)
    show(ms.distill(policy, corpus, builds=paths, flags=_words(flags), **options), as_json)


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@_paths_option(required=True)
@_build_options
@click.option("--baseline", metavar="MODEL", help="By default, the heuristic.")
@_fail_above_option(help="Exit with 1 if a target's size, or spill cost, grows by more.")
@click.option(
    "--run", metavar="COMMAND", help="Time this on each policy's program, which is {output}."
)
@click.option("-o", "--output", type=Path, metavar="FILE.html", help="Write a report with plots.")
@_LINK
@_SCHEDULER
@advisor_option
@features_option
@json_option
def evaluate(
    models: tuple[str, ...],
    paths: tuple[str, ...],
    flags: tuple[str, ...],
    fail_above: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure policies on each build's targets, by size or spill cost.

    A MODEL may be a folder of checkpoints. Give one -p for each build.
    """
    with warning_afterwards():
        evaluation = ms.evaluate(models, paths, flags=_words(flags), **options)
        show(evaluation, as_json)
    _exit_on(evaluation.objections(fail_above))


@click.command()
@click.argument("model")
@click.argument("corpus", nargs=-1)
@click.option("-o", "--output", required=True, type=Path, metavar="FILE")
@click.option(
    "--repair", is_flag=True, help="Bucket NaN and fractional boundaries as the trained model does."
)
@advisor_option
@features_option
@json_option
def optimize(
    model: str,
    corpus: tuple[str, ...],
    output: Path,
    repair: bool,
    advisor: str | None,
    features: str | None,
    as_json: bool,
) -> None:
    """Write TOSA that decides the same, and gives faster C++."""
    show(
        ms.optimize(
            ms.load_model(model, advisor, features=features), corpus or None, output, repair
        ),
        as_json,
    )


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="NAME=MODEL...")
@click.option("-o", "--output", required=True, type=Path, metavar="DIR")
@_exceptions_option(help="Corrections from `headroom`, to build into the one inliner's plugin.")
@advisor_option
@features_option
@json_option
def export(
    models: tuple[str, ...],
    advisor: str | None,
    features: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Write models as TOSA, C++ and plugins for clang.

    It also writes a registry and an example program. Only an inliner gets a plugin.
    """
    from mlgoscope.models.loading import load_one_of_several

    named: dict[str, str] = {}
    for name, equals, model in (entry.partition("=") for entry in models):
        if not equals or name in named:
            raise click.UsageError(
                f"{name} is given twice." if equals else f"Write NAME=MODEL, not {name}."
            )
        named[name] = model
    loaded = {name: load_one_of_several(each, advisor, features) for name, each in named.items()}
    show(ms.export(loaded, features=features, **options), as_json)


@click.command()
@click.argument("model", required=False)
@click.option("-o", "--output", required=True, type=Path, metavar="DIR")
@_paths_option(required=True)
@_build_options
@_minutes_option(help="How long to go on.")
@_SEED
@_LINK
@_SCHEDULER
@advisor_option
@features_option
@json_option
def tune(
    model: str | None,
    paths: tuple[str, ...],
    flags: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Fit an inliner or an eviction policy to your builds.

    An inliner is tuned for linked size, and with --advisor eviction a policy for spill cost. It
    starts from MODEL. Without one, an inliner starts from the heuristic, and eviction from
    sample-spills. Give one -p for each build. If it finds nothing better than the start, it writes
    no model and exits with 1.
    """
    report = partial(click.echo, err=True)
    tuning = ms.tune(paths, model=model, flags=_words(flags), on_round=report, **options)
    show(tuning, as_json)
    if not tuning.model:
        sys.exit(INTERRUPTED if tuning.interrupted else 1)
