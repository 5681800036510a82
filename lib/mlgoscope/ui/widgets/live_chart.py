"""A chart that is updated in place, for a figure that changes with every edit.

Streamlit's own is thrown away and drawn anew, several times over, whenever its figure changes.
"""

from importlib.resources import files

from plotly.io.json import to_json_plotly
from streamlit.components.v1 import declare_component

from mlgoscope.plots.style import Sketch
from mlgoscope.ui.widgets.components import component


def live_chart(figure: Sketch, key: str) -> None:
    # Declaring a component is how a folder gets served. This one holds Plotly's own script.
    served = declare_component("plotly", path=str(files("plotly") / "package_data"))
    data = {"script": f"component/{served.name}/plotly.min.js", "figure": to_json_plotly(figure)}
    component("live_chart", is_isolated=False)(
        key=key, data=data, height=figure["layout"]["height"]
    )
