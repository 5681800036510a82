"""An evaluation as one HTML file that needs no network."""

from collections.abc import Iterator

from mlgoscope import plots
from mlgoscope.core.files import SIGNATURE
from mlgoscope.core.report import Block, Heading, as_html
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.plots.split_chart import splits

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
h4 { font-size: 1.25em; margin: 1.4em 0 .4em }
table { border-collapse: collapse; margin: .5em 0 1em }
th, td { padding: .2em .7em; border-bottom: 1px solid #ddd; text-align: right }
td:first-child { overflow-wrap: anywhere }
th:first-child, td:first-child { text-align: left }
"""


def report_page(evaluation: Evaluation) -> str:
    options = {"displayModeBar": False}
    figures = [plots.size_by_step(evaluation)] if evaluation.checkpoints else []
    figures.append(plots.evaluation(evaluation))
    if by_policy := evaluation.splits():
        figures.append(splits(by_policy))
    charts = "".join(
        drawn.to_html(full_html=False, include_plotlyjs=drawn is figures[0], config=options)
        for drawn in figures
    )
    warnings = [Heading("Warnings"), *evaluation.warnings] if evaluation.warnings else []
    return (
        f'<!doctype html>\n<!-- {SIGNATURE}. -->\n<html lang="en"><meta charset="utf-8">'
        f"<title>Policies by {evaluation.cost}</title><style>{_STYLE}</style>\n"
        f"{as_html(evaluation.summary())}{charts}"
        f"{as_html([*evaluation.details(), *warnings])}"
        f"<details><summary>Each section's change</summary>{as_html(_sections(evaluation))}"
        "</details></html>"
    )


def _sections(evaluation: Evaluation) -> Iterator[Block]:
    for trial in evaluation.results:
        yield f"{trial.place}, the sections that changed:"
        yield trial.split.to_frame().query("change != 0")
