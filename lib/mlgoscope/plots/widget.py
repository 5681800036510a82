"""A what-if editor for notebooks."""

import html
from typing import Any

import numpy as np

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import plain
from mlgoscope.corpus.loading import CorpusSource
from mlgoscope.engines.binding import typed_value
from mlgoscope.explanations.explanation import Explanation, explain
from mlgoscope.models.loading import ModelSource


def what_if(model: ModelSource, corpus: CorpusSource | None = None, row: int | None = None) -> Any:
    """An ipywidgets box with a field for each used input, beside their explanation."""
    import ipywidgets

    start = explain(model, corpus, row)
    result = ipywidgets.HTML(start._repr_html_(), layout={"margin": "0 0 0 2em"})
    used = {spec.name for spec in start.model.used_features}
    fields = {
        name: ipywidgets.Text(
            ", ".join(map(str, np.atleast_1d(plain(start.features[name])))),
            description=name,
            tooltip=start.model.advisor.feature(name).meaning,
            continuous_update=False,
            style={"description_width": "19em"},
            layout={"width": "30em"},
        )
        for name in start.attributions
        if name in used
    }

    def update(_: object) -> None:
        try:
            typed = {
                name: typed_value(start.model, name, field.value.split(","))
                for name, field in fields.items()
            }
            result.value = Explanation(start.population, start.features | typed)._repr_html_()
        except MlgoscopeError as error:
            result.value = f"<p><b>{html.escape(str(error))}</b></p>"

    for field in fields.values():
        field.observe(update, "value")
    return ipywidgets.HBox(
        [ipywidgets.VBox(list(fields.values()), layout={"flex": "none"}), result]
    )
