"""What a policy is, and what is wrong with it."""

import streamlit as st

from mlgoscope import plots
from mlgoscope.checks.checking import Findings, check
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.widgets.elements import (
    chart,
    md,
    message,
    on_demand,
    prose_table,
    remembered,
    table,
    warn,
)

_CHECKED_UNASKED_ROWS = 200_000
_KINDS = {"chooser": "{choices} logits", "scorer": "a score", "opaque": "no logits"}


def facts(model: Model) -> None:
    sample = SAMPLE_MODELS.get(model.name)
    st.markdown(
        f"**{md(model.name)}**."
        f" {md(sample.description) if sample else ''}\n\n{md(model.advisor.purpose)}"
    )
    warn(model.notes)
    figures = {
        "Advisor": model.advisor.name,
        "Inputs used": f"{len(model.used_inputs)} of {len(model.inputs)}",
        "Output": _KINDS[model.kind].format(choices=model.choices),
        "Parameters": f"{int(model.layers()['parameters'].sum()):,}" if model.graph else "unknown",
        "File": f"{model.file_bytes / 1000:,.1f} kB",
    }
    for column, (label, value) in zip(st.columns(len(figures)), figures.items(), strict=True):
        column.metric(label, value)


def network(model: Model) -> None:
    st.subheader("Network", anchor=False)
    if model.graph:
        chart(plots.network(model), "network")
        st.caption(f"{len(model.graph.ops):,} TOSA ops; the Lowering page shows each.")
    else:
        st.caption("There is no picture, because the model does not convert to TOSA.")


def findings(model: Model, corpus: Corpus | None) -> None:
    st.subheader("Checks", anchor=False)
    key = (model.digest, corpus and corpus.digest)
    found: Findings | None
    if corpus and len(corpus) > _CHECKED_UNASKED_ROWS:
        found = on_demand(
            f"Check on {len(corpus):,} rows", "check", key, lambda: check(model, corpus)
        )
    else:
        with st.spinner("Checking…"):
            found = remembered("check", key, lambda: check(model, corpus))
    if found is None:
        return
    (st.success if found.ok else st.error)(f"{found.summary}. {message(found.scope)}")
    for finding in found:
        with st.expander(
            f"{finding.severity}: **{finding.code}**", expanded=finding.severity == "error"
        ):
            st.markdown(message(finding.message))
            if finding.evidence is not None:
                table(finding.evidence)


def inputs(model: Model) -> None:
    st.subheader("Inputs", anchor=False)
    frame = model.to_frame()
    prose_table(frame.assign(used=frame["used"].map({True: "yes", False: "no"})))
