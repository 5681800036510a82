"""Lessons on eviction and on debugging, and the glossary."""

import numpy as np
import pandas as pd
import streamlit as st

from mlgoscope import plots
from mlgoscope.advisors import ADVISORS
from mlgoscope.comparisons.comparison import compare_decisions
from mlgoscope.explanations.explanation import explain
from mlgoscope.ui.lessons.teaching import onward, question
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.state.sources import sample_corpus, sample_model
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import bound, one_of, some_of
from mlgoscope.ui.widgets.elements import chart, prose_table, table
from mlgoscope.ui.widgets.text import md


def eviction_and_the_mask() -> None:
    model, corpus = sample_model("sample-eviction"), sample_corpus("sample-eviction-logs")
    st.markdown(
        "When the register allocator finds no free register for a **live range**, it may **evict**"
        " the ranges that hold one; they go back in the queue, to be split or spilled. The policy"
        f" sees {model.slots} **slots**: the registers in allocation order and, last, the range"
        " itself, which means “evict nothing”. One small network scores each slot. Many slots are"
        " not legal, so the **mask** sets their scores to the lowest float before `argmax`. A"
        " masked choice would crash the compiler."
    )
    logged = corpus.sample(200)
    is_plain = np.isfinite(logged["use_def_density"]).all(axis=(1, 2))
    row = int(
        logged["row"][
            np.where(is_plain, np.abs(logged["mask"].sum(axis=(1, 2)) - 6), np.inf).argmin()
        ]
    )
    start = explain(model, corpus, row)
    legal = np.flatnonzero(start.features["mask"]).tolist()
    kept = some_of("Legal slots", workspace().learn.legal, legal, format_func=model.label) or legal
    now = explain(model, corpus, row, {"mask": np.isin(np.arange(model.slots), kept)})
    columns = [
        "meaning",
        "status",
        "score before masking",
        "score after masking",
        "use_def_density",
    ]
    table(
        now.candidates().loc[legal, columns],
        column_config={name: st.column_config.NumberColumn(format="%.4g") for name in columns[2:]},
    )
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
        lambda: workspace().what_if.begin_at(model, corpus, row),
    )


def debugging_case() -> None:
    good, bad, corpus = (
        sample_model("sample-inliner"),
        sample_model("sample-inliner-next"),
        sample_corpus("sample-inliner-logs"),
    )
    comparison = workspace().learn.comparison.of(None, lambda: compare_decisions(bad, corpus, good))
    most = comparison.directions().iloc[0]
    st.markdown(
        "A new checkpoint, `sample-inliner-next`, was meant to behave like `sample-inliner`."
        f" Replayed on the same {comparison.rows:,} call sites, **{comparison.changed:,} decisions"
        f" change**, {most['rows'] / comparison.changed:.0%} of them from"
        f" “{most['from']}” to “{most['to']}”. Take one of those, and look along each feature in"
        " both checkpoints."
    )
    row = int(comparison.most_confident(1)["row"].iloc[0])
    names = sorted(good.quantiles)
    feature = one_of(st.selectbox, "Feature", workspace().learn.feature, names)
    for column, model in zip(st.columns(2), (good, bad), strict=True):
        with column:
            st.caption(md(model.name))
            chart(plots.curve(explain(model, corpus, row), feature), f"lesson {model.name}")
    with st.expander("A hint: rules that describe the changed rows"):
        table(comparison.rules, ["coverage", "precision"])
    culprit = comparison.model_differences().iloc[0]
    question(
        "Which feature is at fault?",
        names,
        culprit["feature"],
        f"Its {md(culprit['difference'])}. The table was rebuilt from other code, and the weights"
        " were not retrained, so the same value now has another rank.",
    )

    def against_the_good_one() -> None:
        page = workspace().compare
        page.against.set(Against.MODEL)
        page.other_model.use_sample(good.name)
        page.is_swapped.set(False)

    onward("Compare", "Compare the checkpoints", bad.name, against_the_good_one)


def glossary() -> None:
    rows = [
        (f.name, advisor.name, f.group, f.meaning) for advisor in ADVISORS for f in advisor.features
    ]
    search = workspace().learn.search
    typed = bound(
        st.text_input, "Search names and meanings", search, placeholder="for example: users"
    )
    words = typed.lower().split()
    found = [row for row in rows if all(word in " ".join(row).lower() for word in words)]
    if found:
        prose_table(pd.DataFrame(found, columns=["feature", "advisor", "group", "meaning"]))
    else:
        st.info("No feature matches. Try fewer words.")
