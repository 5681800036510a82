"""The lesson on how policies are trained."""

import pandas as pd
import streamlit as st

from mlgoscope.lessons.experiments import evolution
from mlgoscope.lessons.experiments.evolution import GENERATIONS, PAIRS, Training
from mlgoscope.lessons.experiments.samples import text_of
from mlgoscope.lessons.pictures.training import training
from mlgoscope.toolchain.clang import Clang
from mlgoscope.ui.lessons.teaching import choose_source, compiler_for, onward, question
from mlgoscope.ui.state.sources import sample_corpus
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.elements import prose_table
from mlgoscope.ui.widgets.picture import show_picture
from mlgoscope.ui.widgets.tasks import unasked

_METHODS = pd.DataFrame(
    [
        (
            "Imitation",
            "Nothing: it reads logs of the heuristic",
            "Fits the network to the heuristic's answers. That cannot be expected to beat the"
            " heuristic, but it is a far better start than random weights.",
        ),
        (
            "Policy gradients",
            "Decisions, drawn at random by the policy's probabilities",
            "Makes all the decisions of a module likelier if it came out smaller than usual, and"
            " less likely if larger. MLGO uses PPO, which keeps each update small.",
        ),
        (
            "Evolution strategies",
            "The weights, by adding noise",
            "Steps towards the variations that gave smaller code. It needs no log and no gradient,"
            " only sizes, but very many compiles.",
        ),
    ],
    columns=["method", "what it varies", "how it learns"],
)


def where_a_policy_comes_from() -> None:
    if clang := compiler_for("Tuning a tiny policy"):
        _tune(clang)
    st.markdown(
        "No one knows the right answer for a call site, so there are no labels to learn from. There"
        " is only a **reward**: compile a module with the policy deciding, and see by what share it"
        " is smaller than before. For eviction, the reward is an estimate of run time instead:"
        " loads, stores and copies, weighted by how often their blocks run. MLGO's trainer,"
        " ml-compiler-opt, starts from an imitation, and then raises the reward over thousands of"
        " modules in one of two ways."
    )
    prose_table(_METHODS)
    st.markdown(
        "**Credit is hard.** One size comes back for hundreds of decisions, and does not say which"
        " of them helped. Nor do their effects add up: each inlining changes the features of later"
        " calls, and a callee is deleted only when its *last* call is inlined, so the earlier ones"
        " look like losses. Only many compiles average this out. The Tune page takes a short cut:"
        " it reverses chosen decisions, and credits each with the functions that it changed."
    )
    question(
        "Under policy gradients, a module comes out 2% smaller than usual, though one of its 300"
        " decisions cost 40 bytes. What does this compile teach about that decision?",
        ["Make it less likely", "Make it more likely", "Nothing"],
        "Make it more likely",
        "It shares the module's reward with the other 299. Only other compiles, in which it was"
        " drawn the other way, can show that it was a mistake.",
    )
    onward("Tune", "Tune a whole network", "sample-size", lambda: choose_source(evolution.SOURCE))


def _tune(clang: Clang) -> None:
    page, place = this_tab().learn, st.container()
    start, run = page.start.value, None
    if start:
        inputs = {"the compiler": clang, "the start": start}
        run = unasked(page.training, inputs, lambda: evolution.train(clang, start))
    with place:  # Above the progress bar, so that the picture stays where it was clicked.
        show_picture(
            "training",
            training(start, run),
            page.start.set,
            "Click a point on the left to start tuning from there.",
        )
    st.markdown(
        "This policy has two weights, and inlines if `cost_estimate < limit + bonus /"
        f" callee_users`. In each of {GENERATIONS} generations, evolution strategies try"
        f" {2 * PAIRS} variations of them on `{evolution.SOURCE}`, with a real clang."
    )
    if run:
        _show_outcome(run)
    copied, agreement = evolution.imitation(sample_corpus("sample-inliner-logs").sample(1000))
    st.button(
        "Start from an imitation of -Oz",
        help=f"A limit of {copied.limit:g} repeats {agreement:.1%} of the heuristic's answers in a"
        " sample of its logs.",
        on_click=page.start.set,
        args=(copied,),
    )
    with st.expander(evolution.SOURCE):
        st.code(text_of(evolution.SOURCE), "c")


def _show_outcome(run: Training) -> None:
    (_, first), (weights, last) = run.path[0], run.path[-1]
    if run.is_stuck:
        st.warning(
            f"Every variation gave {first} bytes, so nothing pointed a way. It helps to"
            " start from an imitation of the heuristic, where small changes make a difference."
        )
        return
    st.info(
        f"From {first} bytes to **{last}**, which is {last / run.heuristic_size - 1:+z.1%} against"
        f" `-Oz`, at a limit of {weights.limit:.0f} and a bonus of {weights.bonus:.0f}. It took"
        f" {run.compiles} compiles, since variations that decide alike share one. These weights"
        " suit this one file; a real policy is judged on code that it never saw."
    )
