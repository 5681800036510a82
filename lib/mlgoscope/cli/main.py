"""`mlgoscope`, and the command that serves the dashboard."""

import json
import os
import runpy
import tomllib
from typing import Any

import click

import mlgoscope as ms
from mlgoscope.cli import compiler_commands, model_commands
from mlgoscope.cli.terminal import advisor_option, features_option, terminal
from mlgoscope.core.limits import keep_minutes
from mlgoscope.core.tools import HOME, OPENING_CHOICE


class _Group(click.Group):
    """The command group, which turns an `MlgoscopeError` into one message."""

    def invoke(self, ctx: click.Context) -> Any:
        with terminal():
            return super().invoke(ctx)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mlgoscope")
def main() -> None:
    """Look inside LLVM's MLGO policies.

    MODEL is a TOSA, ONNX or TFLite file, a policy folder, a release archive, or a sample such as
    sample-size. CORPUS is a log, a table, a folder of them, or a sample such as
    sample-inliner-logs.
    """


@main.command()
@click.argument("model", required=False)
@click.argument("corpus", nargs=-1)
@click.option(
    "--port", type=click.IntRange(1, 65535), help="By default, the first free one from 8501."
)
@click.option(
    "--host", metavar="ADDRESS", help="Listen there instead of on loopback; see docs/serving.md."
)
@advisor_option
@features_option
def app(
    model: str | None,
    corpus: tuple[str, ...],
    port: int | None,
    host: str | None,
    advisor: str | None,
    features: str | None,
) -> None:
    """Open the dashboard."""
    from mlgoscope.advisors import load_advisor

    # A mistake is better told here than in the browser.
    keep_minutes()
    if advisor:
        load_advisor(advisor)
    if model:
        ms.load_model(model, advisor, features=features)
    if corpus:
        ms.load_corpus(corpus)
    os.environ[OPENING_CHOICE] = json.dumps(
        {"model": [model], "corpus": corpus, "advisor": [advisor], "features": features or ""}
    )
    sections = tomllib.loads((HOME / ".streamlit" / "config.toml").read_text())
    config = {
        f"{section}.{key}": value
        for section, values in sections.items()
        for key, value in values.items()
    }
    config |= {
        key: value for key, value in {"server.port": port, "server.address": host}.items() if value
    }
    runpy.run_path(str(HOME / "app.py"))["app"].run(config=config)


for _module in (model_commands, compiler_commands):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
