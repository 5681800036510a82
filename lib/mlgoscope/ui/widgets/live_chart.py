"""A chart that is updated in place, for a figure that changes with every edit.

Streamlit's own is thrown away and drawn anew, several times over, whenever its figure changes.
"""

from plotly.io.json import to_json_plotly

from mlgoscope.plots.style import Sketch
from mlgoscope.ui.widgets.components import component


def live_chart(figure: Sketch, key: str) -> None:
    draw = component("live_chart", is_isolated=False)
    draw(key=key, data={"figure": to_json_plotly(figure)}, height=figure["layout"]["height"])
