"""Lessons on what a policy is asked, and how it answers."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from mlgoscope.explanations.explanation import explain
from mlgoscope.explanations.scenario import Scenario
from mlgoscope.lessons.pictures.advisor_loop import advisor_loop
from mlgoscope.lessons.pictures.buckets import buckets
from mlgoscope.lessons.pictures.dense_layer import dense_layer
from mlgoscope.ui.lessons.teaching import onward, question
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.sources import sample_corpus, sample_model
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.elements import prose_table
from mlgoscope.ui.widgets.picture import show_picture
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
    corpus, model = sample_corpus("sample-inliner-logs"), sample_model("sample-inliner")
    place = this_tab().learn.loop_place
    row = -place.value[0] % len(corpus)  # zlib's rows come last, and its names are short.
    site = {name: values.flat[0] for name, values in corpus.take([row]).items()}
    outcome = explain(model, corpus, row).outcome
    show_picture(
        "loop",
        advisor_loop(site, outcome.label, place.value),
        place.set,
        "Click each box in turn, to take a real call site round the loop.",
    )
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
    question(
        f"The call in the picture has a cost_estimate of {site['cost_estimate']:,}, and a negative"
        " cost means that inlining should shrink the code. What does the sample policy decide?",
        [model.label(choice) for choice in range(model.choices)],
        outcome.label,
        f"It says {md(outcome)}. Under the heuristic, the outcome was: {site['outcome']}.",
    )
    onward("Compile", "Watch a real clang ask", "sample-inliner")


def features_and_quantiles() -> None:
    model = sample_model("sample-inliner")
    edges = model.quantiles["cost_estimate"]
    cost = this_tab().learn.cost
    show_picture(
        "buckets",
        buckets("cost_estimate", edges, cost.value),
        cost.set,
        "Click a number or a bucket, or type a value below.",
    )
    bound(st.number_input, "cost_estimate", cost, -100_000, 100_000, step=5, width=200)
    st.markdown(
        "A **feature** is one number about the call. Features are badly skewed: in training,"
        f" `cost_estimate` ran from {edges[0]:,.0f} to {edges[-1]:,.0f}, yet half of its values lay"
        f" between {edges[len(edges) // 4]:,.0f} and {edges[-len(edges) // 4]:,.0f}. A network fed"
        f" that directly would see only the extremes. So each value is ranked among {len(edges)}"
        " **quantiles** of the training data, and the network gets the rank, from 0 to 1, with its"
        " square and its root. The tables are thus a record of what the model was trained on;"
        " beyond their ends, all values look alike."
    )

    def bucket(value: int) -> int:
        return int(edges.searchsorted(value, "right"))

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
    typed = {
        spec.name: this_tab().learn.by_hand.setdefault(spec.name, Setting(start))
        for spec, start in zip(model.inputs, (10, 2, 0), strict=True)
    }
    explanation = explain(model, row={name: setting.value for name, setting in typed.items()})

    def move(values: Mapping[str, int]) -> None:
        for name, value in values.items():
            typed[name].set(value)

    show_picture(
        "layer", dense_layer(explanation), move, "Click another bucket, or type a value below."
    )
    for column, (name, setting) in zip(st.columns(len(typed)), typed.items(), strict=True):
        bound(column.number_input, name, setting, -20_000, 20_000)
    st.markdown(
        "The sample `three-features` has a real policy's shape, at a size that fits on a page. Each"
        " input is ranked among four boundaries. One **dense layer** multiplies the ranks by"
        " weights and adds a bias, which gives a **logit** for each choice. `argmax` takes the"
        " larger."
    )
    ranks, weights = explanation.activations()["normalised inputs"][0], layer.weights[:, 1]
    assert layer.bias is not None
    question(
        "What does argmax decide?",
        [model.label(choice) for choice in range(model.choices)],
        explanation.outcome.label,
        f"The logit of “inline” is {ranks @ weights + layer.bias[1]:.2f}, so the policy says"
        f" {md(explanation.outcome)}.",
    )
    worked = Scenario(explanation.features)
    onward(
        "What if", "Take it further", model.name, lambda: this_tab().what_if.begin(model, worked)
    )
