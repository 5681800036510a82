"""Optimise a model, and pack it for LLVM."""

from functools import partial

import streamlit as st

from mlgoscope.corpus.corpus import Corpus
from mlgoscope.deploy.exporting import export
from mlgoscope.deploy.optimizer import Optimization, optimize
from mlgoscope.models.model import Model
from mlgoscope.ui.access import permits
from mlgoscope.ui.widgets.elements import md, on_demand, prose_table, remembered, warn

_REPAIR_HELP = (
    "Bucket NaN and fractional boundaries as the trained model does. It needs the TFLite or ONNX"
    " file, to verify against."
)


def chosen_optimization(model: Model, corpus: Corpus | None) -> Optimization | None:
    model.require_graph("Exporting")
    st.markdown(
        "Rewrites the TOSA so that LLVM's unmodified pipeline makes faster C++ of it, verifies that"
        " it decides the same, and packs what embedding it takes."
    )
    repair = st.checkbox(
        "Repair the differences from the trained model",
        disabled=model.source is None,
        help=_REPAIR_HELP,
    ) and bool(model.source)
    key = (model.digest, corpus and corpus.digest, repair)
    return on_demand(
        "Optimise",
        "optimization",
        key,
        partial(optimize, model, corpus, repair=repair),
        primary=True,
    )


def outcome(optimization: Optimization) -> None:
    st.success(md(optimization.verification))
    warn(optimization.notes)
    prose_table(optimization.rewrites)


def measurements(optimization: Optimization) -> None:
    if not permits("compilers"):
        return
    with st.spinner("Compiling and timing both…", show_time=True):
        frame = remembered("measurements", optimization, optimization.measure).set_index("model")
    for column, (name, figures) in zip(st.columns(2), frame.iterrows(), strict=True):
        with column.container(border=True):
            st.markdown(f"**{str(name).capitalize()}**")
            left, middle, right = st.columns(3)
            speedup = frame["µs per decision"].iloc[0] / figures["µs per decision"]
            left.metric("Per decision", f"{figures['µs per decision']:.3g} µs")
            middle.metric("Allocations", f"{figures['heap allocations']:.0f}")
            right.metric("C++", f"{figures['bytes of C++'] / 1000:,.0f} kB")
            gain = f"; **{speedup:.1f} times as fast**" if name == "optimised" else ""
            st.caption(
                f"{figures['lines of C++']:,.0f} lines, {figures['weight bytes']:,.0f} bytes of"
                f" weights{gain}"
            )


def download(optimization: Optimization) -> None:
    st.subheader("Download", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name in LLVM", "my-policy", width=240)
        st.download_button(
            "Download the TOSA alone", optimization.tosa, "optimised.tosa.mlir", on_click="ignore"
        )
        packed = remembered("export", (optimization, name), partial(export, {name: optimization}))
        st.download_button(
            "Download the zip", packed.to_zip, f"{name}.zip", type="primary", on_click="ignore"
        )
    st.caption(f"It holds {md(', '.join(packed.files))}.")
    if packed.cmake_line:
        st.markdown(
            "In the unpacked folder, configure LLVM with the first line; select the model with the"
            " second."
        )
        st.code(
            "\n".join(
                [packed.cmake_line, *(f"clang {flags}" for flags in packed.clang_flags.values())]
            ),
            "bash",
        )
