"""A text area with line numbers, which marks the line at fault."""

from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.visit import reporting
from mlgoscope.ui.widgets.components import component


def text_editor(label: str, setting: Setting[str], failed_line: int | None) -> None:
    def edited(state: dict[str, str]) -> None:
        setting.set(str(state["text"]))

    component("text_editor")(
        key=setting.key,
        data={"label": label, "text": setting.value, "failedLine": failed_line},
        on_text_change=reporting(setting.key, edited),
    )
