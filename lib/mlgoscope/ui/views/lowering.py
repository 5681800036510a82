"""The stages of a lowering, side by side."""

from collections.abc import Sequence

import streamlit as st

from mlgoscope import plots
from mlgoscope.checks.checking import verify
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.files import zipped
from mlgoscope.core.numbers import share_text
from mlgoscope.core.report import shorten_literals
from mlgoscope.explanations.inside import op_descriptions
from mlgoscope.ir.graph import INPUT
from mlgoscope.lowering.driver import lower_graph
from mlgoscope.lowering.fields import declarations
from mlgoscope.lowering.pipelines import PIPELINES, PipelineError
from mlgoscope.lowering.stages import Lowering
from mlgoscope.models.model import Model
from mlgoscope.plots.style import SKY
from mlgoscope.ui.access import require
from mlgoscope.ui.page import Sources
from mlgoscope.ui.views import findings
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.code_viewer import Pane, Tracing, show_code
from mlgoscope.ui.widgets.elements import chart, download_button, table
from mlgoscope.ui.widgets.tasks import on_request
from mlgoscope.ui.widgets.text import md, message, warn
from mlgoscope.ui.widgets.text_editor import text_editor

_CPP = "C++"
_PANE_PIXELS = 466
"""What a screen 800 high has left for the code."""
_PIPELINE_HELP = (
    "**llvm** is what LLVM's build runs. **draft** is its first proposal. **extended** also lowers "
    "slices, tanh and the like. **auto** tries llvm, then extended. **edit** takes your own."
)


def chosen_lowering(model: Model) -> tuple[str, Lowering]:
    """The pipeline, as a name or as text, and what came of it."""
    state = this_tab().lowering
    model.require_graph("Lowering")
    names = ["auto", *PIPELINES, "edit"]
    left, right = st.columns([4, 3], vertical_alignment="center")
    pipeline = one_of(
        right.radio,
        "Pipeline of passes",
        state.pipeline,
        names,
        horizontal=True,
        label_visibility="collapsed",
    )
    if pipeline == "edit":
        require("pipelines")
        pipeline = state.passes.value
        _pipeline_editor(model, pipeline)
    lowering = _lowered(model, pipeline)
    left.markdown(_headline(model, lowering), help=_PIPELINE_HELP)
    warn(lowering.notes)
    if lowering.failure:
        (st.info if lowering.stops_early else st.error)(message(lowering.failure))
    return pipeline, lowering


def _headline(model: Model, lowering: Lowering) -> str:
    ops = counted(sum(op.kind != INPUT for op in model.require_graph("Lowering").ops), "TOSA op")
    outcome = counted(len(lowering.cpp.splitlines()), "line") + " of" if lowering.cpp else "no"
    return (
        f"**The {lowering.pipeline} pipeline turns {ops} into {outcome} C++.**  \n"
        ":small[TOSA is the model as tensor operations. Each pass rewrites it one step.]"
    )


def _lowered(model: Model, pipeline: str) -> Lowering:
    with st.container(), st.spinner("Running the passes…"):
        return this_tab().lowering.lowering.of(
            (model, pipeline), lambda: lower_graph(model.require_graph("Lowering"), pipeline)
        )


def _pipeline_editor(model: Model, pipeline: str) -> None:
    passes = this_tab().lowering.passes
    try:
        failed_line = _lowered(model, pipeline).failed_line
    except MlgoscopeError as error:  # Its message follows the editor.
        failed_line = error.line if isinstance(error, PipelineError) else None
    text_editor("Passes, in mlir-opt syntax", passes, failed_line)
    with st.container(horizontal=True, vertical_alignment="center"):
        llvm = PIPELINES["llvm"]
        st.button("Reset", on_click=passes.set, args=(llvm,))
        st.caption(
            "Passes, in mlir-opt syntax; Ctrl+Enter runs them. To unroll, replace"
            " `convert-linalg-to-loops` by `convert-linalg-to-affine-loops,affine-loop-unroll,"
            "lower-affine`. For a control-flow graph, end after `canonicalize` with"
            " `convert-scf-to-cf`."
        )


def explorer(sources: Sources, lowering: Lowering) -> None:
    """The panes come first, and all that describes them below, so that they fill the screen."""
    tab, model = this_tab(), sources.need_model()
    differences = findings.known_differences(sources)
    is_faithful = not (differences or model.caveats)
    title = "model.h" if is_faithful else "model.h, which differs from the trained model"
    stages = {stage.title: stage for stage in lowering.stages}
    names = [*stages, _CPP] if lowering.header else list(stages)
    sides = (("Left", tab.lowering.left, names[0]), ("Right", tab.lowering.right, names[-1]))
    panes, captions = [], []
    for column, (label, side, default) in zip(st.columns(2), sides, strict=True):
        name = one_of(column.selectbox, label, side, names, default, label_visibility="collapsed")
        if name in stages:
            captions.append(f"{md(stages[name].description)} {md(stages[name].facts)}")
            panes.append(_pane(model, name, stages[name].text, stages[name].origins))
        elif lowering.header:
            captions.append(
                f"{lowering.footprint or ''} {share_text(lowering.traced_share)} of the function's"
                " lines are traced to their op."
            )
            panes.append(_pane(model, title, lowering.header.text, lowering.header.origins))
    row = tab.what_if.scenario(tab.population(model, sources.corpus)).features
    show_code("explorer", panes, Tracing(op_descriptions(model, row)), _PANE_PIXELS)
    for column, caption in zip(st.columns(2), captions, strict=True):
        column.caption(caption)
    st.caption(md(" ".join(model.legend)))
    if lowering.cpp:
        warn(() if differences else model.caveats)
        for place, finding in enumerate(differences):
            findings.card(finding, place)
    with st.container(horizontal=True):
        if lowering.cpp:
            download_button("Download model.h", lowering.cpp, "model.h")
        download_button("Download every stage", lambda: zipped(lowering.files()), "lowering.zip")


def _pane(model: Model, title: str, text: str, origins: Sequence[int]) -> Pane:
    """Each field and weight bears the name of the feature or the layer that it is for."""
    assert model.structure, "it was lowered"
    owners = [
        ", ".join(model.features_in(owner.removeprefix("feature ")))
        for owner in model.structure.owners.values()
    ]
    badges = {
        line + 1: [(owners[origins[line]], SKY)]
        for line in declarations(text).values()
        if origins[line] >= 0
    }
    return Pane(title, shorten_literals(text), origins, badges)


def difference(lowering: Lowering) -> None:
    if len(lowering.stages) < 2:
        st.info("No pass has run.")
        return
    stages = {stage.title: stage for stage in lowering.stages[1:]}
    stage = stages[one_of(st.selectbox, "Pass", this_tab().lowering.changed_by, list(stages))]
    st.caption(
        f"{md(stage.description)} {md(stage.facts)} Lines that differ only in the numbers of their"
        " values count as equal."
    )
    if stage.changed:
        text = lowering.diff(stage.index)
        signs = "".join(line[:1] or " " for line in text.split("\n"))
        show_code("difference", [Pane(stage.title, text, signs=signs)])


def passes(lowering: Lowering) -> None:
    st.caption(
        f"The ops of each dialect, or family of ops, after each pass of {md(lowering.mlir)}."
    )
    chart(plots.dialects(lowering), "dialects")
    table(lowering.to_frame().round(1), height="content")


def verification(sources: Sources, pipeline: str) -> None:
    st.markdown(
        "Runs the same rows through every stage that can execute, and names the first whose"
        " decisions differ."
    )
    require("compilers")
    result = on_request(
        "Verify stages",
        this_tab().lowering.verification,
        {**sources.inputs, "the pipeline": pipeline},
        lambda: verify(sources.need_model(), sources.corpus, pipeline),
    )
    if result:
        (st.success if result.ok else st.error)(md(result.verdict))
        table(result.stages, height="content")
