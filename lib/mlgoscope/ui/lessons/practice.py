"""Lessons on eviction and on debugging."""

import numpy as np
import streamlit as st

from mlgoscope import plots
from mlgoscope.comparisons.comparison import compare_decisions
from mlgoscope.core.numbers import share_text
from mlgoscope.explanations.explanation import explain
from mlgoscope.lessons.experiments.samples import allocation_change, path_of
from mlgoscope.lessons.pictures.live_ranges import live_ranges
from mlgoscope.lessons.pictures.two_checkpoints import two_checkpoints
from mlgoscope.models.model import Model
from mlgoscope.rules.parser import labelled
from mlgoscope.toolchain.clang import Clang
from mlgoscope.ui.lessons.teaching import compiler_for, onward, question
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.state.sources import sample_corpus, sample_model
from mlgoscope.ui.views.code_diff import show_function
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import among
from mlgoscope.ui.widgets.elements import chart, table
from mlgoscope.ui.widgets.picture import show_picture
from mlgoscope.ui.widgets.tasks import unasked
from mlgoscope.ui.widgets.text import md

_SOURCE = "pressure.c"


def eviction_and_the_mask() -> None:
    model, corpus = sample_model("sample-spills"), sample_corpus("sample-eviction-logs")
    logged = corpus.sample(200)
    is_plain = np.isfinite(logged["use_def_density"]).all(axis=(1, 2))
    row = int(
        logged["row"][
            np.where(is_plain, np.abs(logged["mask"].sum(axis=(1, 2)) - 6), np.inf).argmin()
        ]
    )
    start = explain(model, corpus, row)
    legal = np.flatnonzero(start.features["mask"]).tolist()
    masked = this_tab().learn.masked
    kept = [slot for slot in legal if slot not in masked.value]
    now = explain(model, corpus, row, {"mask": np.isin(np.arange(model.slots), kept)})
    show_picture(
        "ranges",
        live_ranges(now, legal),
        masked.set,
        f"Click a row to mask it. The other {model.slots - len(legal)} slots are masked already."
        " Lengths and weights are logged as shares of the largest; where a range lies is not.",
    )
    st.markdown(
        "When the register allocator finds no free register for a **live range**, it may **evict**"
        " the ranges that hold one; they go back in the queue, to be split or spilled. The policy"
        f" sees {model.slots} **slots**: the registers in allocation order and, last, the range"
        " itself, which means “evict nothing”. One small network scores each slot. Many slots are"
        " not legal, so the **mask** sets their scores to the lowest float before `argmax`. A"
        " masked choice would crash the compiler."
    )
    if clang := compiler_for("Seeing the spills"):
        _spills(clang, model)
    question(
        f"With all of these legal, the policy says “{start.outcome.label}”. What if that slot is"
        " masked?",
        [model.label(slot) for slot in legal if slot != start.decision],
        model.label(start.contest.runner_up),
        "Slots are scored one by one, so the runner-up wins.",
    )
    onward(
        "What if",
        "Edit candidates",
        model.name,
        lambda: this_tab().what_if.begin_at(model, corpus, row),
    )


def _spills(clang: Clang, model: Model) -> None:
    task, inputs = this_tab().learn.allocation, {"the compiler": clang}
    diff = unasked(task, inputs, lambda: allocation_change(clang, _SOURCE, model))
    if diff:
        function = diff.functions[0]
        plain, decided = (
            sum(bool(line.spill_mark) for line in side.lines)
            for side in (function.before, function.after)
        )
        st.markdown(
            "A range that ends with no register lives on the stack: a **spill** stores it, and a"
            f" **reload** brings it back. In `{_SOURCE}` the heuristic needs {plain} of those, and"
            f" `{model.name}`, which was tuned on other code, {decided}. Fewer need not be cheaper:"
            " each costs as often as it runs, so one in the loop outweighs many outside it."
        )
        show_function("lesson code", diff, function, path_of)


def debugging_case() -> None:
    good, bad, corpus = (
        sample_model("sample-inliner"),
        sample_model("sample-inliner-next"),
        sample_corpus("sample-inliner-logs"),
    )
    comparison = this_tab().learn.comparison.of(None, lambda: compare_decisions(bad, corpus, good))
    most = comparison.directions().iloc[0]
    row = int(comparison.most_confident(1)["row"].iloc[0])
    pair = [explain(model, corpus, row) for model in (good, bad)]
    names, probed = sorted(good.quantiles), this_tab().learn.feature
    feature = among(names, probed.value)
    show_picture(
        "checkpoints",
        two_checkpoints(pair, feature),
        probed.set,
        "The checkpoints disagree on this call site. Click a feature to see what each makes of it.",
    )
    st.markdown(
        "A new checkpoint, `sample-inliner-next`, was meant to behave like `sample-inliner`."
        f" Replayed on the same {comparison.rows:,} call sites, **{comparison.changed:,} decisions"
        f" change**, {share_text(most['rows'] / comparison.changed)} of them from"
        f" “{most['from']}” to “{most['to']}”. The picture takes one of those. The curves"
        " show each checkpoint's answer as that one feature varies."
    )
    for column, explanation in zip(st.columns(2), pair, strict=True):
        with column:
            st.caption(md(explanation.model.name))
            chart(plots.curve(explanation, feature), f"lesson {explanation.model.name}")
    with st.expander("A hint: rules that describe the changed rows"):
        undo = comparison.rules["undo"].map(lambda rule: labelled(rule, comparison.model))
        table(comparison.rules.assign(undo=undo), ["coverage", "precision"])
    culprit = comparison.model_differences().iloc[0]
    question(
        "Which feature is at fault?",
        names,
        culprit["feature"],
        f"Its {md(culprit['difference'])}. The table was rebuilt from other code, and the weights"
        " were not retrained, so the same value now has another rank.",
    )

    def against_the_good_one() -> None:
        page = this_tab().compare
        page.against.set(Against.MODEL)
        page.other_model.use_sample(good.name)
        page.is_swapped.set(False)

    onward("Compare", "Compare the checkpoints", bad.name, against_the_good_one)
