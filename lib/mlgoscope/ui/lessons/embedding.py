"""Lessons on how a model becomes part of LLVM."""

import pandas as pd
import streamlit as st

from mlgoscope.core.report import shorten_literals
from mlgoscope.engines.decision import decide
from mlgoscope.explanations.explanation import explain
from mlgoscope.explanations.inside import op_descriptions
from mlgoscope.lessons.pictures.op_descent import op_descent
from mlgoscope.lessons.pictures.wiring import wiring
from mlgoscope.lowering.descent import descent
from mlgoscope.lowering.driver import lower
from mlgoscope.ui.lessons.teaching import onward, question
from mlgoscope.ui.state.sources import sample_corpus, sample_model
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import among, bound
from mlgoscope.ui.widgets.code_viewer import Pane, Tracing, show_code
from mlgoscope.ui.widgets.elements import prose_table
from mlgoscope.ui.widgets.picture import show_picture
from mlgoscope.ui.widgets.text import md

_OPS = {
    "tosa.greater_equal": "compare with the boundaries",
    "tosa.reduce_sum": "count those reached",
    "tosa.mul": "scale the count to a rank",
    "tosa.conv2d": "the dense layer",
}
_ROUTES = pd.DataFrame(
    [
        ("starts from", "a TensorFlow SavedModel", "TOSA, from TFLite or ONNX"),
        ("is compiled by", "XLA, from TensorFlow's Python package", "MLIR, which is part of LLVM"),
        ("gives", "a header and an object file", "a header of plain C++"),
        ("is run by", "ReleaseModeModelRunner", "EmitCModelRunner"),
        (
            "is found in",
            "released compilers, such as Android's and Fuchsia's",
            "LLVM's main branch",
        ),
    ],
    columns=["The route", "TensorFlow ahead of time", "EmitC"],
)


def tosa_to_cpp() -> None:
    model, page = sample_model("three-features"), this_tab().learn
    assert model.structure
    lowering = page.lowering.of(None, lambda: lower(model))
    followed = among(list(_OPS), page.followed_op.value)
    op = [each.kind for each in model.structure.graph.ops].index(followed)
    show_picture(
        "descent",
        op_descent(_OPS, followed, descent(lowering, op)),
        page.followed_op.set,
        "Click an op of lesson 3's policy. Lines that only declare, load and store are left out.",
    )
    st.markdown(
        "LLVM has no ML runtime in a release build; MLIR turns the model into plain C++ beforehand."
        " It does so in steps, between **dialects**: `tosa` has whole-tensor ops, `linalg` loop"
        " nests, `scf` and `memref` loops and memory, and `emitc` one op for each piece of C++. A"
        " **function pass** sees one function at a time. A **module pass** sees them all, and so"
        " may change signatures or add globals. The largest step is **bufferisation**, in which"
        " values that merely exist are given places in memory."
    )
    stages = lowering.stages
    stage = stages[bound(st.slider, "Passes run", page.passes_run, 0, len(stages) - 1)]
    st.caption(f"**{md(stage.name)}**. {md(stage.description)} {stage.facts}")
    panes = [
        Pane(each.title, shorten_literals(each.text), each.origins) for each in (stages[0], stage)
    ]
    show_code(
        "lesson stages", panes, Tracing(op_descriptions(model, explain(model).features)), height=340
    )
    st.markdown(
        "This is the **EmitC** route, the newer of two. Released compilers still embed their"
        " policies by **TensorFlow's ahead-of-time compiler**, so building one takes TensorFlow."
        " The advisor, the features and the trained weights are the same either way, and neither"
        " compiler needs TensorFlow to run. The Export page wraps the C++ for both runners."
    )
    prose_table(_ROUTES)
    first = next(each for each in stages if "memref" in each.dialects)
    options = sorted({first.name, "tosa-to-linalg", "convert-linalg-to-loops", "convert-to-emitc"})
    question(
        "Which pass first brings in memory, as `memref` ops?",
        options,
        first.name,
        f"It makes {first.dialects['memref']} of them.",
    )
    onward("Lowering", "Follow a real policy", "sample-inliner")


def binding_a_model() -> None:
    model, corpus = sample_model("three-features"), sample_corpus("sample-inliner-logs")
    page = this_tab().learn
    call = {"cost_estimate": 120, "callee_users": 6, "nr_ctant_params": 1}
    supplied = {name: value for name, value in call.items() if name not in page.renamed.value}
    others = len(corpus.features) - len(call)
    show_picture(
        "wiring",
        wiring(call, page.renamed.value, others, decide(model, supplied).label),
        page.renamed.set,
        "Click a feature on the left to rename it, as a later LLVM might.",
    )
    st.markdown(
        "The generated class has a field for each input, and a **reflection map** from **names** to"
        " those fields. LLVM's runner looks up each of its features there, and from then on writes"
        " straight into the field. Nothing checks the type. A build may hold several models:"
        " `LLVM_MLGO_MODELS` lists them in a **registry**, and `-mllvm -mlgo-model=NAME` picks one."
    )
    lines = str(page.lowering.of(None, lambda: lower(model)).cpp).splitlines()
    st.code(
        next(line.strip() for line in lines if "reflectionMap =" in line), "cpp", wrap_lines=True
    )
    st.markdown(
        "Because binding is by name, **a model may be older than its compiler**. This clang offers"
        f" {len(corpus.features)} features and the model knows {len(model.inputs)}; the rest are"
        " written to scratch memory. The reverse is silent too: an input that the compiler does"
        " not supply stays 0."
    )
    intact = decide(model, call).decision
    fatal = next(name for name in call if decide(model, call | {name: 0}).decision != intact)
    question(
        "A later LLVM renames one feature. Which would flip this decision?",
        list(call),
        fatal,
        "It becomes 0, with no error. `mlgoscope check` reports this as missing-feature.",
    )
    onward("Export", "Make a registry", "sample-inliner")
