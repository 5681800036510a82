"""Lessons on what a policy is asked, and how it answers."""

import numpy as np
import pandas as pd
import streamlit as st

from mlgoscope.core.names import demangled
from mlgoscope.explanations.explanation import explain
from mlgoscope.explanations.scenario import Scenario
from mlgoscope.plots.style import BLUE, SKY, figure
from mlgoscope.ui.lessons.teaching import onward, question
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.sources import sample_corpus, sample_model
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.elements import chart, prose_table, table
from mlgoscope.ui.widgets.text import md

_MODES = [
    ("heuristic", "Hand-written rules decide. This is every ordinary build."),
    (
        "development",
        (
            "A TFLite model, or the heuristic, decides, and each decision is logged for training."
            " It needs a special build of LLVM."
        ),
    ),
    ("release", "A model that was compiled into LLVM decides."),
    (
        "interactive",
        (
            "Another process decides, over two named pipes. Any recent clang can do this, and"
            " mlgoscope uses it."
        ),
    ),
]


def where_the_compiler_asks() -> None:
    st.markdown(
        "The inliner visits each **call site**, callees before their callers, and asks an"
        " **advisor** whether to inline it. The ML advisor writes a few dozen numbers about the"
        " call into a **runner**, which evaluates a model and returns the **decision**. What"
        " follows is the **outcome**: the attempt may fail, or leave the callee unused and so"
        " deleted.\n\nSome calls never reach the model. `always_inline` is **mandatory**;"
        " `noinline`, direct recursion and calls that cannot legally be inlined are refused; and"
        " once the module has doubled in size, the advisor stops asking."
    )
    prose_table(pd.DataFrame(_MODES, columns=["mode", "who decides"]))
    corpus, model = sample_corpus("sample-inliner-logs"), sample_model("sample-inliner")
    step = workspace().learn.call_site
    row = len(corpus) - bound(st.slider, "Step through real call sites in zlib", step, 1, 200)
    site = {name: values.flat[0] for name, values in corpus.take([row]).items()}
    st.markdown(
        f"In **{md(site['file'])}**, line {site['line']}, **{md(demangled(site['caller']))}** calls"
        f" **{md(demangled(site['callee']))}**. The callee has {site['callee_basic_block_count']}"
        f" blocks and {site['callee_users']} users, and the estimated cost is"
        f" {site['cost_estimate']:,}."
    )
    outcome = explain(model, corpus, row).outcome
    question(
        "What does the sample policy decide here? A negative cost means that inlining should shrink"
        " the code.",
        [model.label(choice) for choice in range(model.choices)],
        outcome.label,
        f"It says {md(outcome)}. Under the heuristic, the outcome was: {site['outcome']}.",
    )
    onward("Compile", "Watch a real clang ask", "sample-inliner")


def features_and_quantiles() -> None:
    model = sample_model("sample-inliner")
    edges = model.quantiles["cost_estimate"]
    st.markdown(
        "A **feature** is one number about the call. Features are badly skewed: in training,"
        f" `cost_estimate` ran from {edges[0]:,.0f} to {edges[-1]:,.0f}, yet half of its values lay"
        f" between {edges[len(edges) // 4]:,.0f} and {edges[-len(edges) // 4]:,.0f}. A network fed"
        f" that directly would see only the extremes. So each value is ranked among {len(edges)}"
        " **quantiles** of the training data, and the network gets the rank, from 0 to 1, with its"
        " square and its root. The tables are thus a record of what the model was trained on;"
        " beyond their ends, all values look alike."
    )
    value = bound(
        st.number_input,
        "cost_estimate",
        workspace().learn.cost,
        -100_000,
        100_000,
        step=5,
        width=200,
    )

    def bucket(cost: int) -> int:
        return int(edges.searchsorted(cost, "right"))

    st.markdown(
        f"{value:,} reaches **{bucket(value)}** of the boundaries, so the network sees"
        f" **{bucket(value) / len(edges):.3f}**."
    )
    ranks = np.arange(1, len(edges) + 1) / len(edges)
    drawn = figure("cost_estimate", "what the network sees", showlegend=False)
    drawn.add_scatter(x=edges, y=ranks, line={"shape": "hv", "color": SKY})
    drawn.add_scatter(x=[value], y=[bucket(value) / len(edges)], marker={"color": BLUE, "size": 14})
    chart(drawn.update_xaxes(range=[min(-1200, value - 100), max(1200, value + 100)]), "ranks")
    moves = {
        f"from {low:,} to {high:,}": bucket(high) - bucket(low)
        for low, high in ((-40, -20), (300, 1000), (-10_000, -1000))
    }
    largest = max(moves, key=moves.__getitem__)
    question(
        "Which change of cost_estimate moves the network's input most?",
        list(moves),
        largest,
        f"It crosses {moves[largest]} boundaries; the others cross"
        f" {' and '.join(str(n) for n in moves.values() if n != moves[largest])}.",
    )
    onward("Corpus", "See the distributions", "sample-inliner")


def policy_by_hand() -> None:
    model = sample_model("three-features")
    assert model.structure
    (layer,) = model.structure.dense.values()
    st.markdown(
        "The sample `three-features` has a real policy's shape, at a size that fits on a page. Each"
        " input is ranked among four boundaries. One **dense layer** multiplies the ranks by"
        " weights and adds a bias, which gives a **logit** for each choice. `argmax` takes the"
        " larger."
    )
    names = [spec.name for spec in model.inputs]
    typed = workspace().learn.by_hand
    values = {
        name: bound(
            column.number_input, name, typed.setdefault(name, Setting(start)), -20_000, 20_000
        )
        for column, name, start in zip(st.columns(3), names, (10, 2, 0), strict=True)
    }
    explanation = explain(model, row=values)
    ranks, weights = explanation.activations()["normalised inputs"][0], layer.weights[:, 1]
    boundaries = [", ".join(f"{edge:g}" for edge in model.quantiles[name]) for name in names]
    table(
        pd.DataFrame(
            {
                "input": names,
                "value": list(values.values()),
                "boundaries": boundaries,
                "rank": ranks,
                "weight": weights,
                "rank × weight": ranks * weights,
            }
        )
    )
    assert layer.bias is not None
    st.markdown(
        f"The logit of “inline” is the last column's sum plus a bias of {layer.bias[1]:.1f}. That"
        f" of “do not inline” is always {layer.bias[0]:.0f}."
    )
    question(
        "What does argmax decide?",
        [model.label(choice) for choice in range(model.choices)],
        explanation.outcome.label,
        f"The logit of “inline” is {ranks @ weights + layer.bias[1]:.2f}, so the policy says"
        f" {md(explanation.outcome)}.",
    )
    worked = Scenario(explanation.features)
    onward(
        "What if", "Take it further", model.name, lambda: workspace().what_if.begin(model, worked)
    )
