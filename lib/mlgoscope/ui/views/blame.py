"""Which callees cost a recording's bytes."""

from dataclasses import replace
from functools import partial

import streamlit as st

from mlgoscope import plots
from mlgoscope.blaming.blame import LTO_CAVEAT, ORDER_CAVEAT, Blame, BlamedCallee, blamed
from mlgoscope.blaming.remedies import Remedy, best_remedy, departures_at
from mlgoscope.core.errors import counted
from mlgoscope.core.names import short_name
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.target_change import size_change
from mlgoscope.ui.views.call_sites import open_site
from mlgoscope.ui.views.code import caution_if_unconfirmed, show_reversal
from mlgoscope.ui.views.rules import offer
from mlgoscope.ui.views.targets import readable
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.elements import chart, ticked_row
from mlgoscope.ui.widgets.sections import brought_into_view
from mlgoscope.ui.widgets.tasks import result_of, start_button
from mlgoscope.ui.widgets.text import md, message

_LIST_ROWS, _LIST_PIXELS = 5, 213


def blame(recording: Recording, model: Model | None) -> None:
    assert model, "only a policy has this tab"
    state = this_tab().compile
    st.markdown("Traces the change in size to the callees: the functions whose calls were decided.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        place_for_button = st.container(width="content")
        budget = bound(
            st.number_input, "Compiles to spend", state.budget, 0, 100_000, step=50, width=200
        )
    inputs = {"the recording": recording, "the budget": budget}
    with place_for_button:
        find = partial(_blamed, recording, budget)
        start_button("Find the callees that cost the bytes", state.blame, inputs, find)
    run = state.blame.run
    with brought_into_view("blame_outcome", run and (id(run), run.is_running)):
        result = result_of(state.blame, inputs)
        if result is None:
            return
        _notices(result)
        if result.callees:
            _callees(recording, model, result)
    _proposals(recording, model, result)


def _notices(result: Blame) -> None:
    if result.lto:
        st.info(LTO_CAVEAT)
    if result.exhausted:
        _spent(result)
    elif not (result.callees or result.lto or result.harms):
        st.info("There is nothing to blame: the policy decides as the heuristic does throughout.")
    elif not result.callees:
        st.info("No callee was found in the modules that could be searched.")


def _callees(recording: Recording, model: Model, result: Blame) -> None:
    parts = sorted(result.callees, key=lambda part: -_cost(part))
    if _cost(worst := parts[0]) > 0:
        name, module = md(short_name(worst.callee)), md(worst.module)
        st.markdown(f"**The calls of {name} in {module} cost most: {_cost(worst):+,} bytes.**")
    else:
        st.markdown("**No callee costs more than it does under the heuristic.**")
    caution_if_unconfirmed(recording)
    titles = {"bytes": "object bytes", "decisions": "calls unlike the heuristic"}
    frame = replace(result, callees=tuple(parts)).to_frame().rename(columns=titles)
    frame = frame.set_index(["module", "callee"], drop=False)
    shown, formats = readable(frame[["callee", *frame.columns.drop("callee")]])
    height = _LIST_PIXELS if len(shown) > _LIST_ROWS else "auto"
    ticked = this_tab().compile.ticked_callee
    part = parts[ticked_row(shown, ticked, column_config=formats, height=height)]
    if not result.lto:  # There the callees' decisions are another compile's, and have no rows here.
        _callee(recording, model, part)
    chart(plots.blame(result), "blame")
    objects = f"Objects: {size_change(result.heuristic_bytes, result.policy_bytes)}."
    has_both = result.linked and not result.lto
    notes = [f"{result.headline}.", objects if has_both else "", result.coverage, ORDER_CAVEAT]
    st.caption(message(" ".join(filter(None, notes))))


def _cost(part: BlamedCallee) -> int:
    return part.bytes if part.linked_bytes is None else part.linked_bytes


def _callee(recording: Recording, model: Model, part: BlamedCallee) -> None:
    task, name = this_tab().compile.remedy, md(short_name(part.callee))
    compiled, module = recording.compiled, part.module
    inputs = {"the recording": recording, "the callee": (module, part.callee)}
    buttons = st.container(horizontal=True)
    with buttons:
        find = partial(best_remedy, compiled, module, part.callee)
        start_button(f"Show the best change for {name}", task, inputs, find)
    with st.container():
        if task.is_for(inputs) and (remedy := result_of(task, inputs)):
            st.markdown(_saving(remedy, name))
            module, observation = show_reversal(recording, remedy.reversal, module)
        else:
            observation = departures_at(compiled, module, part.callee)[0]
    sites = this_tab().compile.call_sites.of(
        (recording, module), partial(recording.call_sites, module)
    )
    site = sites[sites["observation"] == observation].iloc[0]
    place = md(f"{short_name(site['caller'])}, line {site['line']}")
    if buttons.button(f"Open its call in {place}, in What if", key="blamed call"):
        open_site(recording, model, site["row"])


def _saving(remedy: Remedy, name: str) -> str:
    if remedy.saved_bytes > 0:
        return f"**{name}: {remedy.change.lower()} saves {counted(remedy.saved_bytes, 'byte')}.**"
    return (
        f"**No change to the calls of {name} alone saves bytes,** since the policy's later"
        f" decisions count too. {remedy.change} comes closest."
    )


def _proposals(recording: Recording, model: Model, result: Blame) -> None:
    size = "linked bytes" if result.linked else "bytes of the objects"
    if result.proposals:
        st.markdown("**Rules that would make this policy's code smaller**")
        caution_if_unconfirmed(recording)
    for proposal in result.proposals:
        note = f"Saves {proposal.saved_bytes:,} {size}, measured by compiling again."
        offer(model, this_tab().model, proposal.rule, note)


def _spent(result: Blame) -> None:
    left = f"{result.unattributed_bytes:+,} bytes of the objects"
    if result.unattributed_linked_bytes is not None:
        left = f"{result.unattributed_linked_bytes:+,} linked bytes ({left})"
    st.warning(
        f"The budget of {counted(result.compiles, 'compile')} was spent before every decision had"
        f" been traced to its callee, so {left} are unattributed. A larger one would place them."
    )


def _blamed(recording: Recording, budget: int) -> Blame:
    with Workers() as workers:
        return blamed(recording.compiled, budget, workers)
