"""Register allocation in a recording: each function's cost, its assembly, and its evictions."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import pandas as pd
import streamlit as st

from mlgoscope.core.names import short_name
from mlgoscope.core.numbers import number_text, percent_text, told_apart
from mlgoscope.models.model import Model
from mlgoscope.recording.diffs import CodeDiff
from mlgoscope.recording.evictions import answered_otherwise, evictions_in
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.reversal import Reversal
from mlgoscope.recording.spill_cost import CAVEAT, SpillCost
from mlgoscope.recording.target_change import growth
from mlgoscope.recording.versions import NO_CODE_UNDER_LTO
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.views.call_sites import open_site
from mlgoscope.ui.views.code import caution_if_unconfirmed
from mlgoscope.ui.views.code_diff import show_function
from mlgoscope.ui.views.targets import readable
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.elements import ticked_row
from mlgoscope.ui.widgets.sections import NotYet, brought_into_view, lazy_tabs
from mlgoscope.ui.widgets.tasks import result_of, start_button, unasked
from mlgoscope.ui.widgets.text import md, message

_SHOWN_FUNCTIONS = 1000
_LIST_ROWS, _LIST_PIXELS = 4, 178


class Function(NamedTuple):
    """The function that is open."""

    module: str
    symbol: str
    name: str


def spills(recording: Recording, model: Model | None) -> None:
    state, cost = this_tab().compile, recording.spill_cost
    assert cost, "only register allocation has this tab"
    frame = state.functions.of((recording, "spills"), lambda: _listed(cost))
    if frame.empty:
        raise NotYet("No function asked the policy anything.")
    before, after = frame["heuristic_cost"], frame["policy_cost"]
    listed = frame[["function", "module"]].assign(change=list(map(_change, before, after)))
    listed = listed.join(frame.drop(columns=["function", "module", "symbol"]))
    place = _ticked(listed.set_index([frame["module"], frame["symbol"]]), state.ticked_function)
    ticked = frame.iloc[place]
    function = Function(ticked["module"], ticked["symbol"], short_name(ticked["function"]))
    old, new = before.iloc[place], after.iloc[place]
    costs = "from {} to {}".format(*told_apart(old, new))
    moved = "is unchanged" if old == new else f"goes {costs} ({_change(old, new)})"
    st.markdown(f"The spill cost of **{md(function.name)}** {moved}.", help=CAVEAT)
    views = {"Assembly": partial(_assembly, recording, function)}
    if model and model.slots:
        views["Evictions"] = partial(_evictions, recording, model, function)
    # The first opens unasked, and must not push the totals out of view.
    occasion = (function, id(state.policys_code.diff.finished)) if place else None
    with brought_into_view("allocation", occasion):
        lazy_tabs(state.allocation_tab, views)


def _change(before: float, after: float) -> str:
    return "new" if after and not before else percent_text(growth(before, after))


def _ticked(frame: pd.DataFrame, selection: Setting[Hashable]) -> int:
    shown, formats = readable(frame)
    height = _LIST_PIXELS if len(frame) > _LIST_ROWS else "auto"
    return ticked_row(shown, selection, column_config=formats, height=height)


def _listed(cost: SpillCost) -> pd.DataFrame:
    """Those that lost most first. Of very many, those that moved most either way."""
    frame = cost.to_frame().query("decisions > 0")
    return frame.loc[frame["cost_change"].abs().nlargest(_SHOWN_FUNCTIONS).index.sort_values()]


def _assembly(recording: Recording, function: Function) -> None:
    if recording.manifest.lto:
        raise NotYet(NO_CODE_UNDER_LTO)
    inputs = {"the recording": recording, "the module": function.module, "the form": "asm"}
    task = this_tab().compile.policys_code.diff
    if (diff := unasked(task, inputs, partial(recording.diff, function.module))) is not None:
        _code(recording, diff, function, "is the heuristic's")


def _code(recording: Recording, diff: CodeDiff, function: Function, if_same: str) -> None:
    for each in diff.functions:
        if each.before.key == function.symbol:
            show_function(
                "code", diff, each, recording.compiled.module(function.module).source_file
            )
            return
    st.info(f"The assembly of {md(function.name)} {if_same}.")


def _evictions(recording: Recording, model: Model, function: Function) -> None:
    state, place = this_tab().compile, (recording, function.module, function.symbol)
    evictions = state.evictions.of(place, partial(evictions_in, *place))
    st.markdown(
        f"The evictions in **{md(function.name)}**, in order. At each, no register was free, and"
        " the policy chose whose to take."
    )
    left, right = st.columns([3, 2])
    with left:
        listed = {
            "eviction": evictions.index + 1,
            "answer": evictions["answer"].map(model.label),
            "legal answers": evictions["legal"].map(len),
        }
        frame = pd.DataFrame(listed).set_index(evictions["row"])
        chosen = evictions.iloc[_ticked(frame, state.ticked_eviction)]
    decision, others = (
        int(chosen["decision"]),
        [s for s in chosen["legal"] if s != chosen["answer"]],
    )
    inputs: dict[str, object] = {"the recording": recording, "the eviction": (*place, decision)}
    with right:
        if others and not recording.manifest.lto:
            slot = one_of(st.selectbox, "Instead", state.slot, others, format_func=model.label)
            inputs["the answer"] = slot
        with st.container(horizontal=True):
            if "the answer" in inputs:
                again = partial(answered_otherwise, *place, decision, slot)
                start_button("Compile with that answer", state.reversal, inputs, again)
            if st.button("Open in What if"):
                open_site(recording, model, chosen["row"])
    if state.reversal.is_for(inputs):
        with brought_into_view("other_answer", (id(state.reversal.run), state.reversal.is_running)):
            if reversal := result_of(state.reversal, inputs):
                _outcome(recording, reversal, function)


def _outcome(recording: Recording, reversal: Reversal, function: Function) -> None:
    again = reversal.modules[function.module]
    record = again.recorded.record
    plain, before, after = (
        size.spill_costs.get(function.symbol, 0)
        for size in (record.heuristic, record.policy, again.size)
    )
    say = st.warning if after > before else st.success if after < before else st.info
    say(
        f"One call of {md(function.name)} then costs **{number_text(after)}**"
        f" ({_change(before, after)}), against {number_text(before)} with the policy's answer and"
        f" {number_text(plain)} under the heuristic. The object changes by"
        f" {reversal.object_bytes:+,} bytes."
    )
    caution_if_unconfirmed(recording)
    for problem in reversal.problems if reversal.targets else ():
        st.error(message(problem))
    _code(recording, again.diff("asm"), function, "comes out the same")
