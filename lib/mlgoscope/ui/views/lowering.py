"""The stages of a lowering, side by side."""

import streamlit as st

from mlgoscope import plots
from mlgoscope.checks.checking import verify
from mlgoscope.core.files import zipped
from mlgoscope.core.report import shorten_literals
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.explanations.inside import op_descriptions
from mlgoscope.lowering.driver import lower_graph
from mlgoscope.lowering.pipelines import PIPELINES
from mlgoscope.lowering.stages import Lowering
from mlgoscope.models.model import Model
from mlgoscope.plots.style import RED
from mlgoscope.ui.access import permits
from mlgoscope.ui.scenarios import current_scenario
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.elements import chart, md, message, on_demand, table, warn

_CPP = "C++"
_PIPELINE_HELP = (
    "**llvm** is what LLVM's build runs. **draft** is its first proposal. **extended** also lowers "
    "slices, tanh and the like. **auto** tries llvm, then extended."
)


def chosen_lowering(model: Model) -> tuple[str, Lowering]:
    """The pipeline, as a name or as text, and what came of it."""
    graph = model.require_graph("Lowering")
    pipeline = st.radio(
        "Pipeline",
        ["auto", *PIPELINES, "edit"],
        horizontal=True,
        key="pipeline",
        help=_PIPELINE_HELP,
        persist_state="session",
    )
    if pipeline == "edit":
        if not permits("pipelines"):
            st.stop()
        st.session_state.setdefault("pipeline text", PIPELINES["llvm"])
        pipeline = st.text_area(
            "Passes, in mlir-opt syntax", key="pipeline text", height=300, persist_state="session"
        )
        st.caption(
            "To unroll, replace `convert-linalg-to-loops` by `convert-linalg-to-affine-loops,"
            "affine-loop-unroll,lower-affine`. For a control-flow graph, end after `canonicalize` "
            "with `convert-scf-to-cf`."
        )
    with st.spinner("Running the passes…"):
        lowering = lower_graph(graph, pipeline)
    st.caption(f"The **{lowering.pipeline}** pipeline, on {md(lowering.mlir)}.")
    warn(lowering.notes)
    if lowering.failure:
        (st.info if lowering.stops_early else st.error)(message(lowering.failure))
    if lowering.failed_line and lowering.pipeline == "edited":
        marks = {lowering.failed_line: [("failed here", RED)]}
        show_code(
            "failed pipeline",
            [Pane("Pipeline", pipeline, badges=marks)],
            height=18 * min(24, pipeline.count("\n") + 2),
        )
    return pipeline, lowering


def explorer(model: Model, corpus: Corpus | None, lowering: Lowering) -> None:
    stages = {stage.title: stage for stage in lowering.stages}
    names = [*stages, _CPP] if lowering.header else list(stages)
    panes = []
    for column, label, index in zip(
        st.columns(2), ("Left", "Right"), (0, len(names) - 1), strict=True
    ):
        name = column.selectbox(label, names, index)
        if name in stages:
            column.caption(f"{md(stages[name].description)} {stages[name].facts}")
            panes.append(Pane(name, shorten_literals(stages[name].text), stages[name].origins))
        elif lowering.header:
            column.caption(
                f"{lowering.footprint or ''} {lowering.traced_share:.0%} of the function's lines"
                " are traced."
            )
            panes.append(
                Pane("model.h", shorten_literals(lowering.header.text), lowering.header.origins)
            )
    show_code("explorer", panes, op_descriptions(model, current_scenario(model, corpus).features))
    with st.container(horizontal=True):
        if lowering.cpp:
            st.download_button("Download model.h", lowering.cpp, "model.h", on_click="ignore")
        st.download_button(
            "Download every stage",
            lambda: zipped(lowering.files()),
            "lowering.zip",
            on_click="ignore",
        )


def difference(lowering: Lowering) -> None:
    if len(lowering.stages) < 2:
        st.info("No pass has run.")
        return
    stage = lowering.stages[
        st.selectbox(
            "Pass", range(1, len(lowering.stages)), format_func=lambda i: lowering.stages[i].title
        )
    ]
    st.caption(
        f"{md(stage.description)} {stage.facts} Lines that differ only in the numbers of their"
        " values count as equal."
    )
    if stage.changed:
        show_code("difference", [Pane(stage.title, lowering.diff(stage.index), is_diff=True)])


def passes(lowering: Lowering) -> None:
    chart(plots.dialects(lowering), "dialects")
    table(lowering.to_frame().round(1), height="content")


def verification(model: Model, corpus: Corpus | None, pipeline: str) -> None:
    st.markdown(
        "Runs the same rows through every stage that can execute, and names the first whose"
        " decisions differ."
    )
    key = (model.digest, corpus and corpus.digest, pipeline)
    if permits("compilers") and (
        result := on_demand(
            "Verify stages", "verify", key, lambda: verify(model, corpus, pipeline), True
        )
    ):
        (st.success if result.ok else st.error)(md(result.verdict))
        table(result.stages, height="content")
