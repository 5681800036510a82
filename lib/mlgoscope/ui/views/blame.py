"""Which callees cost a recording's bytes."""

from functools import partial

import streamlit as st

from mlgoscope import plots
from mlgoscope.blaming.blame import LTO_CAVEAT, ORDER_CAVEAT, Blame, BlamedCallee, blamed
from mlgoscope.blaming.costliest import costliest_reversal
from mlgoscope.core.errors import counted
from mlgoscope.core.names import short_name
from mlgoscope.models.model import Model
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.target_change import size_change
from mlgoscope.ui.views.call_sites import open_site
from mlgoscope.ui.views.code import show_reversal
from mlgoscope.ui.views.rules import offer
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.elements import chart, ticked_row
from mlgoscope.ui.widgets.sections import brought_into_view
from mlgoscope.ui.widgets.tasks import result_of, start_button
from mlgoscope.ui.widgets.text import md, message


def blame(recording: Recording, model: Model | None) -> None:
    state = this_tab().compile
    with st.container(horizontal=True, vertical_alignment="bottom"):
        budget = bound(
            st.number_input, "Compiles to spend", state.budget, 0, 100_000, step=50, width=200
        )
        inputs = {"the recording": recording, "the budget": budget}
        find = partial(_blamed, recording, budget)
        start_button("Find the callees that cost the bytes", state.blame, inputs, find)
    run = state.blame.run
    with brought_into_view("blame_outcome", run and (id(run), run.is_running)):
        result = result_of(state.blame, inputs)
        if result and model:
            _proposals(result, model)
    if result is None:
        return
    if result.lto:
        st.info(LTO_CAVEAT)
    if result.exhausted:
        _spent(result)
    elif not (result.callees or result.lto or result.harms):
        st.info("There is nothing to blame: the policy decides as the heuristic does throughout.")
    elif not result.callees:
        st.info("No callee was found in the modules that could be searched.")
    if not result.callees:
        return
    st.markdown(f"**{md(result.headline)}.**")
    if result.linked and not result.lto:
        st.caption(f"Objects: {size_change(result.heuristic_bytes, result.policy_bytes)}.")
    if result.coverage:
        st.caption(message(result.coverage))
    chart(plots.blame(result), "blame")
    st.caption(ORDER_CAVEAT)
    titles = {"linked_bytes": "linked bytes", "bytes": "object bytes"}
    part = result.callees[ticked_row(result.to_frame().rename(columns=titles))]
    if result.lto:  # The callees' decisions are another compile's, and have no rows here.
        return
    _callee(recording, model, part)


def _callee(recording: Recording, model: Model | None, part: BlamedCallee) -> None:
    task, name = this_tab().compile.costliest, md(short_name(part.callee))
    inputs = {"the recording": recording, "the callee": (part.module, part.callee)}
    with st.container(horizontal=True):
        find = partial(costliest_reversal, recording.compiled, part.module, part.callee)
        start_button(f"Show the code of {name}'s costliest decision", task, inputs, find, False)
        if model and st.button(f"Open a call of {name} in What if"):
            sites = recording.call_sites(part.module).replace({"callee": {"": "(unnamed)"}})
            own = (sites["callee"] == part.callee) & (sites["decision"] != sites["heuristic"])
            open_site(recording, model, sites["row"][own].iloc[0])
    if task.is_for(inputs) and (found := result_of(task, inputs)):
        observation, reversal = found
        sites = recording.call_sites(part.module)
        site = sites[sites["observation"] == observation].iloc[0]
        place = f"{short_name(site['caller'])}, at {site['file']}:{site['line']}"
        st.caption(f"The decision: {site['decision']} {name} in {md(place)}")
        show_reversal(reversal, part.module, observation)


def _proposals(result: Blame, model: Model) -> None:
    size = "linked bytes" if result.linked else "bytes of the objects"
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
