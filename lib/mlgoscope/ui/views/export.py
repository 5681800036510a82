"""Optimise a model, and pack it for LLVM."""

from pathlib import Path

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.deploy.embedding import require_embeddable, require_name
from mlgoscope.deploy.exporting import export
from mlgoscope.deploy.optimizer import Optimization, optimize
from mlgoscope.models.model import Model
from mlgoscope.ui.access import require
from mlgoscope.ui.page import Sources
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound, showing
from mlgoscope.ui.widgets.elements import download_button, metrics, prose_table
from mlgoscope.ui.widgets.sections import guarded
from mlgoscope.ui.widgets.tasks import on_request, unasked
from mlgoscope.ui.widgets.text import md, reworded, warn

_NOISE = 1.15
"""Two times whose ratio is below this are not told apart."""
_REPAIR_HELP = (
    "Converting a model can change how it treats NaN and fractions, and so some of its decisions."
    " This restores them, and needs the TFLite or ONNX file to check against. It also turns a lone"
    " probability into a yes or a no."
)


def chosen_optimization(sources: Sources) -> Optimization | None:
    state, model, corpus = this_tab().export, sources.need_model(), sources.corpus
    model.require_graph("Exporting")
    st.markdown(
        f"**Optimise** makes {md(model.name)} ready to ship in a compiler. It rewrites the model so"
        " that LLVM's build makes faster C++ of it, checks that it still decides the same, and"
        " packs it in a zip. An inliner also gets a plugin, which an ordinary clang can load."
    )
    can_repair = model.source is not None or model.lacks_threshold
    repair = can_repair and state.repair.value
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        name = bound(
            st.text_input,
            "Name in LLVM",
            state.name,
            width=240,
            help="It names the files, and selects the policy on clang's command line.",
            live=True,
        )
        st.checkbox(
            "Repair the differences from the trained model",
            repair,
            disabled=not can_repair,
            help=_REPAIR_HELP,
            **showing(state.repair.key, repair, state.repair.set),
        )
    # Faster TOSA is of use even where LLVM could not embed it, so a refusal leaves the button.
    with st.container(), guarded():
        require_name(name, model)
        if not (repair and model.lacks_threshold):
            state.fit.of(model, lambda: require_embeddable(model))
    return on_request(
        "Optimise",
        state.optimization,
        {**sources.inputs, "the choice to repair": repair},
        lambda: optimize(model, corpus, repair=repair),
    )


def outcome(optimization: Optimization) -> None:
    done = md(f"{optimization.headline} {optimization.original.name}")
    st.success(f"**{done}.** {md(optimization.verification)}")
    warn(optimization.notes)


def download(optimization: Optimization) -> None:
    state = this_tab().export
    suffix = "-repaired" if optimization.is_repaired else ""

    name, exceptions = state.name.value, _chosen_exceptions(optimization.original)
    with st.container(horizontal=True):
        download_button(
            "Download the TOSA alone",
            optimization.tosa,
            f"optimised{suffix}.tosa.mlir",
            help="The optimised model, in the format that LLVM's build reads.",
        )
        result = state.packed.of(
            (optimization, name, exceptions),
            lambda: export({name: optimization}, exceptions=exceptions),
        )
        download_button(
            "Download the zip",
            result.to_zip,
            f"{name}{suffix}.zip",
            type="primary",
        )
    st.caption(f"It holds {md(', '.join(result.files))}.")
    for plugin in result.plugins:
        st.markdown(
            "**In a stock clang, as a plugin.** In the unpacked folder, with LLVM's development"
            " files installed:"
        )
        build = "cmake -S . -B build && cmake --build build"
        st.code(f"{build}\nclang -Oz -fpass-plugin=build/{plugin} -c file.c", "bash")
    if result.cmake_line:
        st.markdown(
            "**Built into LLVM.** In the unpacked folder, configure LLVM with the first line;"
            " select the model with the second."
        )
        selections = [f"clang {flags}" for flags in result.clang_flags.values()]
        st.code("\n".join([result.cmake_line, *selections]), "bash")


def _chosen_exceptions(model: Model) -> Path | None:
    """Those of Compile's last search are on offer, if it corrected this policy."""
    run = this_tab().compile.headroom.finished
    found = run.value if run else None
    if not (found and found.best_bytes < found.policy_bytes):
        return None
    if not (isinstance(policy := found.compiled.policy, Model) and policy.digest == model.digest):
        return None
    label = (
        f"Build the corrections for {md(reworded(found.compiled.build.name))} into the plugin. They"
        f" saved {counted(found.policy_bytes - found.best_bytes, 'byte')}"
    )
    hint = "The plugin answers the calls in the search's exceptions.csv as that file says."
    is_wanted = bound(st.checkbox, label, this_tab().export.with_exceptions, help=hint)
    return found.folder.exceptions if is_wanted else None


def measurements(optimization: Optimization) -> None:
    with st.container(), guarded():
        _timings(optimization)
    prose_table(optimization.rewrites)


def _timings(optimization: Optimization) -> None:
    require("compilers")
    inputs = {"the optimised model": optimization.model.digest}
    frame = unasked(this_tab().export.timing, inputs, optimization.measure)
    if frame is None:
        return
    # Two timings of the same code would differ only by noise.
    is_changed = optimization.is_optimised or optimization.is_repaired
    frame = frame.set_index("model").head(2 if is_changed else 1)
    for column, (name, figures) in zip(st.columns(2), frame.iterrows(), strict=False):
        with column.container(border=True):
            st.markdown(f"**{str(name).capitalize()}**")
            metrics(
                {
                    "Per decision": _time_text(figures["µs per decision"]),
                    "Allocations": f"{figures['heap allocations']:,.0f}",
                    "C++": f"{figures['bytes of C++'] / 1000:,.1f} kB",
                }
            )
            speedup = frame["µs per decision"].iloc[0] / figures["µs per decision"]
            gain = f"; **{_speed_text(speedup)}**" if name == "optimised" else ""
            st.caption(
                f"{figures['lines of C++']:,.0f} lines, {figures['weight bytes']:,.0f} bytes of"
                f" weights{gain}"
            )


def _time_text(microseconds: float) -> str:
    for unit, size in (("ms", 1000), ("µs", 1)):
        if microseconds >= size:
            return f"{microseconds / size:,.1f} {unit}"
    return f"{microseconds * 1000:,.0f} ns"


def _speed_text(speedup: float) -> str:
    if speedup >= _NOISE:
        return f"{speedup:,.1f} times as fast"
    return f"{1 / speedup:,.1f} times as slow" if speedup <= 1 / _NOISE else "about as fast"
