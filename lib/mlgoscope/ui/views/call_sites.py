"""A recording's inlining decisions, in the source, and what reversing one costs."""

import os
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from mlgoscope.advisors import Advisor
from mlgoscope.core.names import short_name
from mlgoscope.corpus.recording_format import is_link
from mlgoscope.models.model import Model
from mlgoscope.plots.style import colour_of
from mlgoscope.recording.recording import Recording
from mlgoscope.ui.page import open_row
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import bound, one_of
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.sections import NotYet
from mlgoscope.ui.widgets.tasks import result_of, start_button
from mlgoscope.ui.widgets.text import reworded

Site = dict[Hashable, Any]


def call_sites(recording: Recording, model: Model | None) -> None:
    state, sizes = this_tab().compile, recording.sizes()
    modules = list(sizes.loc[sizes["rows"] > 0, "module"])
    module = modules[0]
    if len(modules) > 1:
        module = one_of(st.selectbox, "File to show", state.module, modules)
    listed = sites = state.call_sites.of((recording, module), partial(recording.call_sites, module))
    label = "Only where the policy departs from the heuristic"
    if bound(st.toggle, label, state.only_departures, disabled=model is None) and model:
        listed = sites[sites["decision"] != sites["heuristic"]]
    if listed.empty:
        raise NotYet("The policy follows the heuristic throughout this file.")
    site = _chosen_site(recording, model, module, listed)
    if not is_link(module):
        _marked_source(recording, module, sites, site)
    st.caption(
        "A call that was itself inlined is asked about again in each caller, so a line may have"
        " several decisions."
    )
    columns = ["observation", "caller", "callee", "file", "line", "decision", "heuristic"]
    table(
        listed[[*columns, "outcome"]],
        height=250,
        column_config={"outcome": st.column_config.TextColumn(width=190)},
    )


def _marked_source(recording: Recording, module: str, sites: pd.DataFrame, site: Site) -> None:
    compiled = recording.job_of(module).module
    # Remarks name a file as the compiler was given it, which for a header is seldom the module.
    path = Path(os.path.normpath(compiled.directory / (site["file"] or compiled.source)))
    if path.suffix != ".bc" and path.is_file():
        badges = _badges(recording.advisor, sites[sites["file"] == site["file"]])
        text = path.read_text(errors="replace")
        pane = Pane(site["file"] or module, text, badges=badges, focus=int(site["line"]))
        show_code("source", [pane], height=420)


def use_as_corpus(recording: Recording) -> None:
    tab, policy = this_tab(), recording.manifest.policy
    name = f"{reworded(recording.build.name)} by {policy.name if policy else 'the heuristic'}"
    tab.corpus.use(workspace().corpora.link(name, recording.folder.path))


def open_site(recording: Recording, model: Model, row: int) -> None:
    use_as_corpus(recording)
    open_row(model, recording.corpus, row)


def _chosen_site(
    recording: Recording, model: Model | None, module: str, sites: pd.DataFrame
) -> Site:
    """Pick a call site, to open it or to reverse its decision."""
    state = this_tab().compile
    by_observation = {site["observation"]: site for site in sites.to_dict("records")}

    def describe(observation: int) -> str:
        site = by_observation[observation]
        caller, callee = short_name(site["caller"]), short_name(site["callee"])
        place = f"{Path(site['file']).name}:{site['line']}"
        return f"{observation}: {caller} calls {callee}, {place} ({site['decision']})"

    with st.container(horizontal=True, vertical_alignment="bottom"):
        observation = one_of(
            st.selectbox, "Call site", state.site, list(by_observation), format_func=describe
        )
        if st.button("Open in What if", disabled=model is None) and model:
            open_site(recording, model, by_observation[observation]["row"])
        inputs = {"the recording": recording, "the call site": (module, observation)}
        reverse = partial(recording.override, module, observation)
        if not (is_link(module) or recording.job_of(module).module.is_lto):  # Bitcode has no size.
            start_button("Reverse it and recompile", state.override, inputs, reverse, primary=False)
    if (cost := result_of(state.override, inputs)) is not None:
        st.success(
            f"Reversing this decision changes the object by **{cost:+,} bytes**. Later decisions"
            " were taken afresh."
        )
    return by_observation[observation]


def _badges(advisor: Advisor, sites: pd.DataFrame) -> dict[int, list[tuple[str, str]]]:
    badges: dict[int, list[tuple[str, str]]] = {}
    kind = advisor.decision_kind
    colours = {kind.label(choice): colour_of(kind, choice) for choice in range(kind.choices)}
    counts = sites.groupby(["line", "callee", "decision", "heuristic"], sort=False).size()
    for line, callee, decision, heuristic, count in counts.reset_index().itertuples(index=False):
        label = f"{short_name(callee)}: {decision}"
        if count > 1:
            label += f" ×{count}"
        if decision != heuristic:
            label += ", unlike the heuristic"
        badges.setdefault(int(line), []).append((label, colours[decision]))
    return badges
