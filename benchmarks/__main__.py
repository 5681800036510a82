"""Run the benchmarks, print a Markdown table, and exit with 1 if a target is missed."""

import os
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import click

from mlgoscope.core.errors import MlgoscopeWarning

BENCHMARKS = (
    "scale",  # First, since Linux counts this process's peak memory as its children's too.
    "scoring",
    "reading",
    "tables",
    "starting",
    "explaining",
    "distilling",
    "checkpoints",
    "pages",
    "visitors",
    "recording",
    "targets",
    "own_command",
    "reversing",
    "optimiser",
    "plugin",
    "lowering",
    "trees",
    "tuning",
    "headroom",
    "run_times",
    "sample_size",
    "sample_spills",
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARKS))
def main(names: tuple[str, ...]) -> None:
    warnings.simplefilter("ignore", MlgoscopeWarning)
    click.echo("| Work | Measured | Target | From |\n|---|---|---|---|")
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["MLGOSCOPE_CACHE"] = f"{scratch}/cache"
            for figure in import_module(f"benchmarks.{name}").run(Path(scratch)):
                click.echo(figure)
                missed |= figure.missed
    sys.exit(int(missed))


main()
