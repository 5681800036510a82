"""The lesson in which the student is the policy."""

from functools import cache

import pandas as pd
import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.lessons.experiments.game import SOURCE, Game, Play, solve
from mlgoscope.lessons.experiments.samples import text_of
from mlgoscope.lessons.pictures.call_graph import call_graph
from mlgoscope.toolchain.clang import Clang
from mlgoscope.ui.lessons.teaching import (
    choose_source,
    compiler_for,
    onward,
    question,
    show_inlining,
)
from mlgoscope.ui.state.sources import sample_model
from mlgoscope.ui.views.headroom import HEADROOM
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.elements import metrics, prose_table
from mlgoscope.ui.widgets.picture import show_picture
from mlgoscope.ui.widgets.tasks import unasked

_RIVAL = "sample-size"


def beat_the_compiler() -> None:
    page, game, line = this_tab().learn, None, 0
    if clang := compiler_for("Playing"):
        game = unasked(page.game, {"the compiler": clang}, lambda: _solved(clang))
    if clang and game:
        moves = page.moves.value
        show_picture(
            "calls",
            call_graph(game, moves),
            page.moves.set,
            "Answer each of clang's questions, and make the program as small as you can.",
        )
        play = game.after(moves)
        if len(moves) < len(play.asked):
            line = play.asked[len(moves)].line
        else:
            _score(game, play)
        if moves:
            call = play.asked[len(moves) - 1]
            did = "You inlined" if moves[-1] else "You declined to inline"
            st.caption(f"{did} `{call.callee}` into `{call.caller}`. The assembly, either way:")
            show_inlining(clang, SOURCE, moves[:-1], call.caller)
    st.markdown(
        "Inlining saves a call and lets constant arguments fold, but it copies"
        " the callee's body, with any calls in it. A `static` function is deleted when its last"
        " call goes, which `cost_estimate` marks with a discount of 15,000. A total is that of the"
        " object that clang makes: the functions, and an unwind entry for each.\n\nThis program is"
        " so small that every sequence of answers can be compiled, which gives the true"
        " **optimum**. Each further call about doubles their number; a real module has hundreds."
    )
    show_code("game source", [Pane(SOURCE, text_of(SOURCE), focus=line)], height=470)
    question(
        "A static function of 30 bytes has two calls, of 5 bytes each. Nothing folds, and its"
        " unwind entry takes 24 bytes. Which is smallest?",
        ["Inline neither call", "Inline one", "Inline both"],
        "Inline both",
        "Inlining one adds 25 bytes. So does the other, but it also frees the 54 of the function"
        " and its entry. An advisor that judges each call alone never takes the first step.",
    )
    onward("Compile", "Watch the policy play", _RIVAL, lambda: choose_source(SOURCE))
    onward("Compile", "Search for its mistakes", _RIVAL, _choose_the_search)


def _choose_the_search() -> None:
    choose_source(SOURCE)
    this_tab().compile.tab.set(HEADROOM)


@cache
def _solved(clang: Clang) -> Game:
    """A whole class plays the same game."""
    return solve(clang, sample_model(_RIVAL))


def _score(game: Game, play: Play) -> None:
    players = {"You": play, "-Oz": game.heuristic, _RIVAL: game.policy, "The optimum": game.best}
    metrics({name: f"{each.size} bytes" for name, each in players.items()})
    lead, ways = game.heuristic.size - play.size, len(game.plays)
    if play.size == game.best.size:
        st.success(f"That is the optimum: none of the {ways} ways to answer is smaller.")
    else:
        verdict = (
            f"You beat `-Oz` by {counted(lead, 'byte')}." if lead > 0 else "You did not beat `-Oz`."
        )
        st.info(
            f"{verdict} Smaller than yours: {game.smaller_than(play)} of the {ways} ways to answer."
        )
    with st.expander("What each one inlined"):
        rows = [(name, _inlined(each)) for name, each in players.items()]
        prose_table(pd.DataFrame(rows, columns=["player", "inlined"]))


def _inlined(play: Play) -> str:
    calls = [call for call, answer in zip(play.asked, play.answers, strict=True) if answer]
    return ", ".join(f"{call.callee} into {call.caller}" for call in calls) or "nothing"
