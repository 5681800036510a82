"""What a policy is: its purpose, its network and its inputs."""

import streamlit as st

from mlgoscope import plots
from mlgoscope.core.errors import counted
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.elements import chart, metrics, prose_table
from mlgoscope.ui.widgets.text import md, warn

_KINDS = {"chooser": "1 of {choices} choices", "scorer": "a score", "opaque": "a number"}


def purpose(model: Model) -> None:
    advisor = model.advisor
    if advisor.task:
        words = f"decides {advisor.task}."
    elif model.naming_hint:
        words = (
            f"turns one row of {counted(model.inputs[0].size, 'number')} into {_output(model)}. To"
            " use it as a policy for LLVM, name the feature in each column, in the sidebar."
        )
    elif advisor.is_generic:
        words = (
            f"turns {counted(len(model.used_features), 'input')} into {_output(model)}. What that"
            " decides is unknown: its inputs are not those of LLVM's inliner or register allocator."
        )
    else:
        words = f"decides for your advisor “{advisor.name}”. {advisor.purpose}"
    with st.container(key="purpose"):
        st.markdown(f"**{md(model.name)}** {md(words)}")


def facts(model: Model) -> None:
    st.subheader("The model", anchor=False)
    sample = SAMPLE_MODELS.get(model.name)
    if sample:
        st.markdown(md(sample.description))
    st.caption(md(model.advisor.purpose))
    warn(model.notes)
    parameters = f"{int(model.layers()['parameters'].sum()):,}" if model.graph else "unknown"
    metrics(
        {
            "Advisor": model.advisor.name,
            "Inputs used": f"{len(model.used_features)} of {len(model.features)}",
            "Output": _output(model),
            "Parameters": parameters,
            "File": f"{model.file_bytes / 1000:,.1f} kB",
        }
    )


def network(model: Model) -> None:
    has_trees = model.structure is not None and model.structure.forests
    st.subheader("Trees" if has_trees else "Network", anchor=False)
    if model.structure is None:
        st.caption("There is no picture, because the model does not convert to TOSA.")
        return
    opened = this_tab().overview.layer
    chart(plots.network(model), "network", lambda boxes: opened.set(boxes[0][0]))
    dense = [layer.title for layer in model.structure.layers if layer.dense]
    hint = "Click a blue layer to see its weights. " if dense else ""
    ops = len(model.structure.graph.ops) - len(model.structure.graph.inputs)
    st.caption(f"{hint}The Lowering page shows all {ops:,} TOSA operations.")

    if (title := opened.value) in dense:

        @st.dialog(f"Weights of {title}", width="large", on_dismiss=lambda: opened.set(None))
        def weights() -> None:
            chart(plots.weights(model, title), "weights")

        weights()


def inputs(model: Model) -> None:
    st.subheader("Inputs", anchor=False)
    st.caption(md(" ".join(model.legend)))
    frame = model.to_frame()
    if (titles := frame["input"].map(model.advisor.title_of)).ne(frame["input"]).any():
        frame.insert(0, "name", titles)
    prose_table(frame.assign(used=frame["used"].map({True: "yes", False: "no"})))


def _output(model: Model) -> str:
    return _KINDS[model.kind].format(choices=model.choices)
