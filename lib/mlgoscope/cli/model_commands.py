"""Commands that look at a model, alone or over a corpus."""

import sys
from pathlib import Path

import click

import mlgoscope as ms
from mlgoscope.cli.terminal import advisor_option, features_option, json_option, show, show_json
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.files import require_writable

_CORPUS = click.argument("corpus", nargs=-1, required=True)
_SEED = click.option(
    "--seed", type=click.IntRange(0), default=0, help="For the rows that are drawn."
)


@click.command()
@click.argument("model")
@advisor_option
@features_option
@json_option
def info(model: str, advisor: str | None, features: str | None, as_json: bool) -> None:
    """Describe a model: its advisor, inputs and layers."""
    show(ms.load_model(model, advisor, features=features), as_json)


@click.command()
@click.argument("model")
@click.option("-o", "--output", required=True, type=Path, metavar="DIR")
@click.option(
    "--pipeline", default="auto", help="auto, llvm, draft, extended, or passes in mlir-opt syntax."
)
@click.option(
    "--verify", is_flag=True, help="Run every stage that can execute; exit 1 if one is wrong."
)
@advisor_option
@features_option
@json_option
def lower(
    model: str,
    output: Path,
    pipeline: str,
    verify: bool,
    advisor: str | None,
    features: str | None,
    as_json: bool,
) -> None:
    """Write each MLIR stage, and the C++ as model.h."""
    from mlgoscope.checks import checking

    require_writable(output, is_folder=True)
    loaded = ms.load_model(model, advisor, features=features)
    warn_all(loaded.notes if loaded.graph else ())
    lowering = ms.lower(loaded, pipeline)
    lowering.save(output)
    if lowering.failure and not lowering.stops_early:
        raise MlgoscopeError(f"{lowering.failure}\nThe stages so far are in {output}.")
    verification = checking.verify(loaded, None, pipeline) if verify else None
    if as_json:
        fields = {
            "pipeline": lowering.pipeline,
            "mlir": lowering.mlir,
            "files": list(lowering.files()),
            "notes": lowering.notes,
        }
        show_json(
            fields | ({"first_difference": verification.first_difference} if verification else {})
        )
    else:
        click.echo(f"{lowering}\n\n{verification}" if verification else str(lowering))
    sys.exit(int(bool(verification and not verification.ok)))


@click.command()
@click.argument("model")
@_CORPUS
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="A .csv or .parquet file; by default, CSV is printed.",
)
@click.option("--engine", default="batch", help="batch, source, jit or cpp.")
@advisor_option
@features_option
@json_option
def score(
    model: str,
    corpus: tuple[str, ...],
    output: Path | None,
    engine: str,
    advisor: str | None,
    features: str | None,
    as_json: bool,
) -> None:
    """Give the model's decision for every row."""
    from mlgoscope.corpus.loading import corpus_for
    from mlgoscope.scoring.scores import score_table

    if output is not None and str(output) != "-":
        require_writable(output)
    loaded = ms.load_model(model, advisor, features=features)
    rows = corpus_for(loaded.advisor, corpus)
    if as_json and output is None:
        show_json(
            {
                "rows": len(rows),
                "scores": ms.score(loaded, rows, engine).to_frame().to_dict("records"),
            }
        )
        return
    writer, batches = score_table(loaded, rows, engine)
    if output is None or str(output) == "-":
        writer.csv(batches, sys.stdout.buffer)
        return
    writer.save(batches, output)
    if as_json:
        show_json({"rows": len(rows), "output": str(output)})


@click.command()
@click.argument("model")
@click.argument("corpus", nargs=-1)
@click.option("--strict", is_flag=True, help="Exit with 1 also on a warning, or a skipped check.")
@_SEED
@advisor_option
@features_option
@json_option
def check(
    model: str,
    corpus: tuple[str, ...],
    strict: bool,
    seed: int,
    advisor: str | None,
    features: str | None,
    as_json: bool,
) -> None:
    """Look for what would make a policy misbehave. Exits with 1 on an error."""
    findings = ms.check(ms.load_model(model, advisor, features=features), corpus or None, seed)
    show(findings, as_json)
    passed = findings.strictly_ok if strict else findings.ok
    sys.exit(0 if passed else 1)


@click.command()
@click.argument("model")
@_CORPUS
@click.option("--row", type=int, help="Counted from 0.")
@click.option("--at", metavar="FILE:LINE", help="In place of --row: a call in a recording.")
@click.option(
    "--set", "changes", multiple=True, metavar="FEATURE=VALUE", help="Change a feature first."
)
@_SEED
@advisor_option
@features_option
@json_option
def explain(
    model: str,
    corpus: tuple[str, ...],
    row: int | None,
    at: str | None,
    changes: tuple[str, ...],
    seed: int,
    advisor: str | None,
    features: str | None,
    as_json: bool,
) -> None:
    """Say why a row gets its decision, and what would change it."""
    if (row is None) == (at is None):
        raise click.UsageError("Give either --row or --at.")
    policy = ms.load_model(model, advisor, features=features)
    show(ms.explain(policy, corpus, row, _values(changes), seed, at=at), as_json)


@click.command()
@click.argument("model")
@_CORPUS
@click.option(
    "--against", metavar="MODEL|heuristic|logged|training", help="By default, the heuristic."
)
@click.option(
    "--against-corpus", multiple=True, metavar="CORPUS", help="Rank features by drift instead."
)
@advisor_option
@features_option
@json_option
def compare(
    model: str,
    corpus: tuple[str, ...],
    against: str | None,
    against_corpus: tuple[str, ...],
    advisor: str | None,
    features: str | None,
    as_json: bool,
) -> None:
    """Find the decisions that change, or the features that drift. MODEL may hold checkpoints."""
    if against and against_corpus:
        raise click.UsageError("Give --against or --against-corpus, not both.")
    other = ms.load_corpus(against_corpus) if against_corpus else against or "heuristic"
    show(ms.compare(model, corpus, other, advisor=advisor, features=features), as_json)


@click.command()
@click.argument("model")
@click.argument("corpus", nargs=-1)
@click.option("-o", "--output", required=True, type=Path, metavar="FILE")
@click.option(
    "--rule", "rules", multiple=True, metavar="RULE", help="As in 'if cost_estimate > 10 then 0'."
)
@click.option(
    "--pin", "pins", multiple=True, metavar="FEATURE=VALUE", help="Hold a feature at a value."
)
@click.option("--bias", type=float, metavar="N", help="Add to the margin in favour of acting.")
@advisor_option
@features_option
@json_option
def patch(
    model: str,
    corpus: tuple[str, ...],
    output: Path,
    rules: tuple[str, ...],
    pins: tuple[str, ...],
    bias: float | None,
    advisor: str | None,
    features: str | None,
    as_json: bool,
) -> None:
    """Edit a policy with rules, pins or a bias. It is written as TOSA."""
    loaded = ms.load_model(model, advisor, features=features)
    show(
        ms.patch(loaded, corpus or None, output, rules=rules, pins=_values(pins), bias=bias),
        as_json,
    )


def _values(settings: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, _, value in (s.partition("=") for s in settings)}
