"""A recording's inlining decisions: find one in the source, see its reasons, and reverse it."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from mlgoscope.core.names import short_name
from mlgoscope.core.numbers import number_text, share_text
from mlgoscope.corpus.recording_format import is_link
from mlgoscope.explanations.explanation import Explanation, logged_row
from mlgoscope.explanations.population import Population
from mlgoscope.models.model import Model
from mlgoscope.recording.modules import RecordedModule
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.reversal import reverse
from mlgoscope.recording.versions import NO_CODE_UNDER_LTO
from mlgoscope.ui.page import open_row
from mlgoscope.ui.state.results import Inputs
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.views.code import chosen_module, show_reversal
from mlgoscope.ui.views.marked_source import marked_source
from mlgoscope.ui.views.what_if import BRISK_ROWS
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import bound, one_of
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.sections import NotYet, brought_into_view
from mlgoscope.ui.widgets.tasks import result_of, start_button
from mlgoscope.ui.widgets.text import md, reworded

Site = dict[Hashable, Any]

_ANY = ""
_STRONGEST = 3


def call_sites(recording: Recording, model: Model | None) -> None:
    state, sizes = this_tab().compile, recording.sizes()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = chosen_module(list(sizes.loc[sizes["rows"] > 0, "module"]))
        sites = state.call_sites.of((recording, name), partial(recording.call_sites, name))
        module = None if is_link(name) else recording.compiled.module(name)
        place_for_file = st.container()
        listed = _filtered(sites, can_depart=model is not None)
    if listed.empty:
        raise NotYet("No decision in this module passes these filters.")
    is_whole = len(listed) == len(sites)
    with place_for_file:
        file = _chosen_file(module, listed, is_whole)
    in_file = listed[listed["file"] == file]
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            site = _chosen_site(in_file)
            if site:
                _actions(recording, model, name, site)
        with st.container(gap=None):
            if site and model:
                _reasons(recording, model, site)
            if site and recording.manifest.lto:
                st.caption(NO_CODE_UNDER_LTO)
        if module:
            marked_source(module, file, in_file, site["observation"] if site else None, is_whole)
        st.caption("Click a mark to choose its call. ≠ means that the heuristic decides otherwise.")
    if site and state.reversal.is_for(_inputs(recording, name, site)):
        _reversal(recording, name, site)
    _listing(listed)


def use_as_corpus(recording: Recording) -> None:
    tab, policy = this_tab(), recording.manifest.policy
    name = (
        f"{reworded(recording.compiled.build.name)} by {policy.name if policy else 'the heuristic'}"
    )
    tab.corpus.use(workspace().corpora.link(name, recording.folder.path))


def open_site(recording: Recording, model: Model, row: int) -> None:
    use_as_corpus(recording)
    open_row(model, recording.corpus, row)


def _filtered(sites: pd.DataFrame, can_depart: bool) -> pd.DataFrame:
    state = this_tab().compile

    def by(label: str, setting: Setting[str | None], column: str) -> "pd.Series[bool]":
        names = sites[column].map({name: short_name(name) for name in set(sites[column])})
        offered = [_ANY, *sorted(set(names) - {_ANY})]
        name = one_of(st.selectbox, label, setting, offered, format_func=lambda n: n or "Any")
        return (names == name) | (name == _ANY)

    passes = by("In function", state.caller, "caller") & by("Callee", state.callee, "callee")
    label = "Differs from the heuristic"
    if bound(st.toggle, label, state.only_departures, disabled=not can_depart) and can_depart:
        passes &= sites["decision"] != sites["heuristic"]
    return sites[passes]


def _chosen_file(module: RecordedModule | None, listed: pd.DataFrame, is_whole: bool) -> str:
    """The module's own source comes first, then the project's headers, then the system's."""
    counts = listed["file"].value_counts(sort=False).to_dict()
    files = sorted(map(str, counts), key=lambda file: (file.startswith("/usr/"), file))
    if module:
        source = module.source_file(module.job.module.source)
        own = [file for file in files if source and module.source_file(file) == source]
        if source and is_whole and not own:
            own = [module.job.module.source]
        files = list(dict.fromkeys([*own, *files]))

    def describe(file: str) -> str:
        return f"{Path(file).name or 'Unknown'} ({counts.get(file, 0):,})"

    return one_of(st.selectbox, "Written in", this_tab().compile.file, files, format_func=describe)


def _chosen_site(sites: pd.DataFrame) -> Site | None:
    by_observation = {site["observation"]: site for site in sites.to_dict("records")}
    if not by_observation:
        st.info("The policy was asked about no call in this file. Choose one of its headers.")
        return None
    departures = [n for n, site in by_observation.items() if site["decision"] != site["heuristic"]]

    def describe(observation: int) -> str:
        site = by_observation[observation]
        caller, callee = short_name(site["caller"]), short_name(site["callee"])
        return f"{observation}: {site['decision']} {callee} in {caller}, line {site['line']}"

    return by_observation[
        one_of(
            st.selectbox,
            "Call site",
            this_tab().compile.site,
            list(by_observation),
            next(iter(departures), None),
            format_func=describe,
            label_visibility="collapsed",
        )
    ]


def _actions(recording: Recording, model: Model | None, module: str, site: Site) -> None:
    state = this_tab().compile
    inputs, task = _inputs(recording, module, site), state.reversal
    this_call = partial(reverse, recording.compiled, module, site["observation"])
    if not recording.manifest.lto:
        one = partial(this_call, form=state.reversed_code.form.value)
        start_button("Reverse it", task, {**inputs, "the calls": "one"}, one)
        every = partial(this_call, whole_callee=True)
        label = "Reverse for every caller"
        start_button(label, task, {**inputs, "the calls": "all"}, every, primary=False)
    if st.button("Open in What if", disabled=model is None) and model:
        open_site(recording, model, site["row"])


def _reasons(recording: Recording, model: Model, site: Site) -> None:
    state, row = this_tab().compile, site["row"]
    population = state.population.of(recording, lambda: Population.of(model, recording.corpus, 0))
    why = state.explanation.of(
        (population, row),
        lambda: Explanation(population, logged_row(model, recording.corpus, row), row, BRISK_ROWS),
    )
    confidence = why.outcome.confidence
    sure = "" if confidence is None else f", {share_text(confidence)} sure"
    heuristic = "agrees" if site["decision"] == site["heuristic"] else f"says {site['heuristic']}"
    strongest = [(name, pull) for name, pull in why.attributions.items() if pull][:_STRONGEST]
    sides = {
        side: [
            f"{model.advisor.title_of(name)} = {number_text(why.features[name].flat[0])}"
            for name, pull in strongest
            if (pull > 0) == is_for
        ]
        for side, is_for in (("For", True), ("Against", False))
    }
    reasons = " ".join(f"{side}: {', '.join(own)}." for side, own in sides.items() if own)
    st.markdown(f"The policy says **{site['decision']}**{sure}. The heuristic {heuristic}.")
    raw_names = md(f"In LLVM: {', '.join(name for name, _ in strongest)}")
    st.caption(md(reasons) or "No feature sways this model.", help=raw_names if reasons else None)


def _inputs(recording: Recording, module: str, site: Site) -> Inputs:
    return {"the recording": recording, "the call site": (module, site["observation"])}


def _reversal(recording: Recording, module: str, site: Site) -> None:
    task = this_tab().compile.reversal
    with brought_into_view("reversing", id(task.run) if task.is_running else None):
        reversal = result_of(task, _inputs(recording, module, site))
    if reversal:
        sites = recording.compiled.records[module].call_sites
        caller = sites.caller[site["observation"]] if sites else ""
        show_reversal(recording, reversal, module, caller)


def _listing(sites: pd.DataFrame) -> None:
    columns = ["observation", "decision", "heuristic", "outcome", "line", "file"]
    with st.expander("These decisions as a table"):
        st.caption(
            "A call that was itself inlined is asked about again in each caller, so a line may have"
            " several decisions."
        )
        table(sites[[*columns, "caller", "callee"]], height=250)
