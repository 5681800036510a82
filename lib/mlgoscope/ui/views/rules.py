"""Turn rules into the current model. A `source` is where the original was chosen."""

import streamlit as st

from mlgoscope.distilling.distillation import Distillation
from mlgoscope.models.model import Model
from mlgoscope.patching.patch import Patch, patch
from mlgoscope.rules.parser import labelled
from mlgoscope.ui.state.sources import ModelSelection
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.sections import guarded
from mlgoscope.ui.widgets.text import md

_HELP = "The patched model becomes the current one, and Compare holds it against the original."


def can_patch(model: Model) -> bool:
    return model.kind == "chooser" and model.graph is not None


def offer(model: Model, source: ModelSelection, rule: str, note: str) -> None:
    """A rule that was found for the visitor, with its button."""
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(f"**{md(labelled(rule, model))}**  \n:small[{note}]", width="stretch")
        is_wanted = can_patch(model) and st.button(
            "Patch it in", f"patch {rule} {model.digest}", help=_HELP
        )
    if is_wanted:
        _apply(model, source, rule)


def offer_alone(found: Distillation, source: ModelSelection) -> None:
    """A button that puts a policy's rules in its place."""
    if st.button(
        "Make these rules the model",
        f"adopt {found.original.digest} {found.rules}",
        help="They decide with no network, and Compare holds them against the original.",
    ):
        _adopt(found, found.original, source, "The rules are now the current model.")


def typed_rule(model: Model, source: ModelSelection) -> None:
    if not can_patch(model):
        return
    feature = next((spec.name for spec in model.used_features), "feature")
    example = labelled(f"if {feature} > 10 then 0", model)
    with st.popover("Patch with a rule", key=f"rule for {model.digest}"):
        rule = bound(st.text_input, "Rule", this_tab().rule, placeholder=example, width=480)
        st.caption(f"Join conditions with `and`. A decision is its label or number. {_HELP}")
        if st.button("Patch the model", type="primary"):
            with guarded():
                _apply(model, source, rule)


def _apply(model: Model, source: ModelSelection, rule: str) -> None:
    with st.spinner("Patching…"):
        result = patch(model, rules=[rule])
    _adopt(result, model, source, "The patched model is now the current one.")


def _adopt(made: Patch | Distillation, original: Model, source: ModelSelection, news: str) -> None:
    this_tab().adopt(workspace().keep_model(made.model.name, made.tosa), original, source)
    st.toast(f"{news} Compare has {md(original.name)} beside it.")
    st.rerun()
