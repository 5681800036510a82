"""Try a policy in a real clang."""

import json
import shlex
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from mlgoscope import plots
from mlgoscope.advisors import Advisor
from mlgoscope.compiler.blaming import DEFAULT_BUDGET, ORDER_CAVEAT, blame_recording
from mlgoscope.compiler.executors import Workers
from mlgoscope.compiler.recorder import record
from mlgoscope.compiler.recording import Recording
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.names import short_name
from mlgoscope.core.tools import SAMPLES
from mlgoscope.models.model import Model
from mlgoscope.plots.style import colour_of
from mlgoscope.ui import sources
from mlgoscope.ui.access import permits
from mlgoscope.ui.page import go_to
from mlgoscope.ui.scenarios import open_row
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.elements import (
    chart,
    lazy_tabs,
    md,
    on_demand,
    private_folder,
    remembered,
    table,
    warn,
)

_SOURCES = ("emitter.c", "constants.c", "layers.cpp", "pressure.c")


@dataclass(frozen=True)
class _Request:
    name: str
    text: str | None
    """The source, or None where `name` is the path of a build."""
    flags: str

    def record(self, model: Model | None) -> Recording:
        folder = private_folder()
        try:
            flags = shlex.split(self.flags)
        except ValueError as error:
            raise MlgoscopeError(f"The flags cannot be split: {error}.") from error
        if self.text is None:
            return record(Path(self.name).expanduser(), folder / "recording", model, flags=flags)
        limits.SOURCE_BYTES.enforce(len(self.text), "This source")
        (folder / self.name).write_text(self.text, encoding="utf-8")
        # A database of its own runs clang in the folder, so that messages name no other path.
        entry = {"directory": ".", "file": self.name, "arguments": ["cc", self.name]}
        (folder / "compile_commands.json").write_text(json.dumps([entry]))
        return record(folder, folder / "recording", model, flags=flags)


def chosen_recording(model: Model | None) -> Recording | None:
    inlines = model is None or model.advisor.default is not None
    left, middle, right = st.columns([3, 2, 2], vertical_alignment="bottom")
    kind = left.radio(
        "Source",
        ["Sample", "Paste", "Build"],
        horizontal=True,
        key="source kind",
        persist_state="session",
    )
    text: str | None = None
    if kind == "Sample":
        name = middle.selectbox(
            "File", _SOURCES, 0 if inlines else 3, key=f"source {inlines}", persist_state="session"
        )
        text = (SAMPLES / "sources" / name).read_text()
    elif kind == "Paste":
        name = {"C": "pasted.c", "C++": "pasted.cpp"}[middle.selectbox("Language", ["C", "C++"])]
        text = st.text_area("Code", key="pasted", height=220, persist_state="session")
    elif permits("paths"):
        name = middle.text_input(
            "Path",
            key="build",
            placeholder="compile_commands.json, or a bitcode corpus",
            persist_state="session",
        )
    else:
        return None
    default = "" if kind == "Build" else "-Oz" if inlines else "-O2"
    request = _Request(
        name.strip(),
        text,
        right.text_input("Extra flags", default, key=f"flags {default}", persist_state="session"),
    )
    if not (request.name if text is None else text.strip()):
        st.info(
            "Give the build's path." if text is None else "Paste some code, then press Ctrl+Enter."
        )
        return None
    label = f"Compile with {md(model.name) if model else 'the heuristic'} deciding"
    return on_demand(
        label,
        "recording",
        (request, model and model.digest),
        partial(request.record, model),
        primary=True,
    )


def results(recording: Recording, model: Model | None) -> None:
    warn(recording.warnings)
    columns = st.columns(4)
    columns[0].metric("Decisions", f"{recording.rows:,}")
    columns[1].metric("Plain build", f"{recording.heuristic_bytes:,} bytes")
    for column, label, kind in (
        (columns[2], "As decided", "bytes"),
        (columns[3], "Of which .text", "text"),
    ):
        before, after = (
            recording.manifest.totals[f"{side}_{kind}"] for side in ("heuristic", "policy")
        )
        change = (
            f"{after - before:+,} ({(after - before) / max(1, before):+.1%})"
            if after != before
            else None
        )
        column.metric(label, f"{after:,} bytes", change, "inverse")
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open this recording as the corpus", disabled=not recording.rows):
            sources.use_corpus(recording.folder.path)
            go_to("Corpus")
        st.caption(md(recording.manifest.compiler))
    inlines = recording.advisor.call_site_remarks and recording.rows
    views = {"Call sites": partial(_call_sites, recording, model)} if inlines else {}
    views["Sizes"] = partial(_sizes, recording)
    if inlines and model:
        views["Blame"] = partial(_blame, recording)
    lazy_tabs(f"recording {' '.join(views)}", dict(views))


def _call_sites(recording: Recording, model: Model | None) -> None:
    sizes = recording.sizes()
    modules = list(sizes.loc[sizes["rows"] > 0, "module"])
    module = st.selectbox("File to show", modules) if len(modules) > 1 else modules[0]
    sites = remembered("call sites", (recording, module), partial(recording.call_sites, module))
    listed = sites
    if st.toggle("Only where the policy departs from the heuristic", disabled=model is None):
        listed = sites[sites["decision"] != sites["heuristic"]]
    if listed.empty:
        st.info("The policy follows the heuristic throughout this file.")
        return
    site = _chosen_site(recording, model, module, listed)
    unit = next(job.unit for job in recording.jobs if job.unit.module == module)
    source = unit.directory / unit.source
    if source.suffix != ".bc" and source.is_file():
        line = int(site["line"]) if Path(site["file"]).name == source.name else 0
        text, badges = (
            source.read_text(errors="replace"),
            _badges(recording.advisor, sites, source.name),
        )
        show_code("source", [Pane(module, text, badges=badges, focus=line)], height=420)
    st.caption(
        "A call that was itself inlined is asked about again in each caller, so a line may have"
        " several decisions."
    )
    table(
        listed[["observation", "caller", "callee", "line", "decision", "heuristic", "outcome"]],
        height=250,
        column_config={"outcome": st.column_config.TextColumn(width=190)},
    )


def _chosen_site(
    recording: Recording, model: Model | None, module: str, sites: pd.DataFrame
) -> dict[Hashable, Any]:
    """Pick a call site, to open it or to reverse its decision."""
    by_observation = {site["observation"]: site for site in sites.to_dict("records")}

    def describe(observation: int) -> str:
        site = by_observation[observation]
        caller, callee = short_name(site["caller"]), short_name(site["callee"])
        return f"{observation}: {caller} calls {callee}, line {site['line']} ({site['decision']})"

    with st.container(horizontal=True, vertical_alignment="bottom"):
        observation = st.selectbox("Call site", list(by_observation), format_func=describe)
        if st.button("Open in What if", disabled=model is None):
            _open(recording, by_observation[observation]["row"])
        key, reverse = (
            (recording, module, observation),
            partial(recording.override, module, observation),
        )
        cost = on_demand("Reverse it and recompile", "override", key, reverse)
    if cost is not None:
        st.success(
            f"Reversing this decision changes the object by **{cost:+,} bytes**. Later decisions"
            " were taken afresh."
        )
    return by_observation[observation]


def _open(recording: Recording, row: int) -> None:
    sources.use_corpus(recording.folder.path)
    open_row(int(row))


def _badges(
    advisor: Advisor, sites: pd.DataFrame, file_name: str
) -> dict[int, list[tuple[str, str]]]:
    badges: dict[int, list[tuple[str, str]]] = {}
    kind = advisor.decision_kind
    colours = {kind.label(choice): colour_of(kind, choice) for choice in range(kind.choices)}
    own = sites[sites["file"].map(lambda file: Path(file).name) == file_name]
    counts = (
        own.groupby(["line", "callee", "decision", "heuristic"], sort=False).size().reset_index()
    )
    for line, callee, decision, heuristic, count in counts.itertuples(index=False):
        label = f"{short_name(callee)}: {decision}"
        if count > 1:
            label += f" ×{count}"
        if decision != heuristic:
            label += ", unlike the heuristic"
        badges.setdefault(int(line), []).append((label, colours[decision]))
    return badges


def _sizes(recording: Recording) -> None:
    for frame in (
        recording.sizes(),
        remembered("functions", recording, recording.functions).head(1000),
    ):
        table(
            frame.rename(
                columns=lambda name: name.replace("heuristic_", "plain ").replace(
                    "policy_", "decided "
                )
            )
        )


def _blame(recording: Recording) -> None:
    budget = st.number_input("Compiles to spend", 0, 100_000, DEFAULT_BUDGET, 50, width=200)
    result = on_demand(
        "Find the callees that cost the bytes",
        "blame",
        (recording, budget),
        partial(blame_recording, recording, budget, Workers().count),
        True,
    )
    if result:
        chart(plots.blame(result), "blame")
        st.caption(ORDER_CAVEAT)
        picked = table(
            result.to_frame(), on_select="rerun", selection_mode="single-row"
        ).selection.rows
        part = result.callees[picked[0] if picked else 0] if result.callees else None
        if part and st.button(f"Open a call of {md(short_name(part.callee))} in What if"):
            sites = recording.call_sites(part.module).replace({"callee": {"": "(unnamed)"}})
            own = (sites["callee"] == part.callee) & (sites["decision"] != sites["heuristic"])
            _open(recording, sites["row"][own].iloc[0])
