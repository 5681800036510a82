"""Lessons on how a model becomes part of LLVM."""

import pandas as pd
import streamlit as st

from mlgoscope.core.report import shorten_literals
from mlgoscope.engines.decision import decide
from mlgoscope.explanations.explanation import explain
from mlgoscope.explanations.inside import op_descriptions
from mlgoscope.lowering.driver import lower
from mlgoscope.ui.lessons.teaching import onward, question
from mlgoscope.ui.state.sources import sample_corpus, sample_model
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import bound, some_of
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.text import md


def tosa_to_cpp() -> None:
    st.markdown(
        "LLVM has no ML runtime in a release build; MLIR turns the model into plain C++ beforehand."
        " It does so in steps, between **dialects**: `tosa` has whole-tensor ops, `linalg` loop"
        " nests, `scf` and `memref` loops and memory, and `emitc` one op for each piece of C++. A"
        " **function pass** sees one function at a time. A **module pass** sees them all, and so"
        " may change signatures or add globals. The largest step is **bufferisation**, in which"
        " values that merely exist are given places in memory."
    )
    model = sample_model("three-features")
    lowering = lower(model)
    stages = lowering.stages
    stage = stages[bound(st.slider, "Passes run", workspace().learn.passes_run, 0, len(stages) - 1)]
    st.caption(f"**{md(stage.name)}**. {md(stage.description)} {stage.facts}")
    panes = [
        Pane(each.title, shorten_literals(each.text), each.origins) for each in (stages[0], stage)
    ]
    show_code("lesson stages", panes, op_descriptions(model, explain(model).features), height=340)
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
    st.markdown(
        "The generated class has a field for each input, and a **reflection map** from **names** to"
        " those fields. LLVM's runner looks up each of its features there, and from then on writes"
        " straight into the field. Nothing checks the type. A build may hold several models:"
        " `LLVM_MLGO_MODELS` lists them in a **registry**, and `-mllvm -mlgo-model=NAME` picks one."
    )
    st.code(
        next(
            line.strip() for line in str(lower(model).cpp).splitlines() if "reflectionMap =" in line
        ),
        "cpp",
        wrap_lines=True,
    )
    st.markdown(
        "Because binding is by name, **a model may be older than its compiler**. This clang offers"
        f" {len(corpus.features)} features and the model knows {len(model.inputs)}; the rest are"
        " written to scratch memory. The reverse is silent too: an input that the compiler does"
        " not supply stays 0."
    )
    call = {"cost_estimate": 120, "callee_users": 6, "nr_ctant_params": 1}
    supplied = some_of(
        "Features that the compiler supplies", workspace().learn.supplied, list(call)
    )
    table(
        pd.DataFrame(
            {
                "input": list(call),
                "true value": list(call.values()),
                "the model sees": [call[name] if name in supplied else 0 for name in call],
            }
        )
    )
    st.markdown(
        f"The decision is **{md(decide(model, {name: call[name] for name in supplied}))}**."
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
