"""Turn rules into the current model. A `source` is where the original was chosen."""

from html import escape

import streamlit as st

from mlgoscope.comparisons.changes import Change
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.models.model import Model
from mlgoscope.patching.patch import Patch, patch
from mlgoscope.rules.parser import labelled, parse_rule
from mlgoscope.ui.state.sources import ModelSelection
from mlgoscope.ui.views.plain_words import conditions_html, rule_html
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.sections import guarded
from mlgoscope.ui.widgets.text import md

_HELP = "The patched model becomes the current one, and Compare holds it against the original."


def can_patch(model: Model) -> bool:
    return model.kind == "chooser" and model.graph is not None


def offer(model: Model, source: ModelSelection, rule: str, note: str) -> None:
    """A rule that was found for the visitor, with its button."""
    with st.container(border=True, gap="xsmall"):
        if can_patch(model):
            st.html(f"<b>{rule_html(parse_rule(rule, model), model)}</b>")
        st.caption(note)
        _with_button(model, source, rule, "Patch it in")


def offer_undoing(change: Change, all_changes: int, source: ModelSelection) -> None:
    """What changed, and the rule that would change it back."""
    with st.container(border=True, gap="xsmall"):
        when = conditions_html(change.conditions, change.model.advisor)
        st.html(f"<b>{escape(change.lead)} {when}</b>")
        st.markdown(md(change.extent(all_changes)))
        if change.undo:
            _with_button(change.model, source, str(change.undo), "Undo: patch it in")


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


def _with_button(model: Model, source: ModelSelection, rule: str, label: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        is_wanted = can_patch(model) and st.button(
            label, f"patch {rule} {model.digest}", help=_HELP
        )
        st.code(labelled(rule, model), None, wrap_lines=True)
    if is_wanted:
        _apply(model, source, rule)


def _apply(model: Model, source: ModelSelection, rule: str) -> None:
    with st.spinner("Patching…"):
        result = patch(model, rules=[rule])
    _adopt(result, model, source, "The patched model is now the current one.")


def _adopt(made: Patch | Distillation, original: Model, source: ModelSelection, news: str) -> None:
    this_tab().adopt(workspace().keep_model(made.model.name, made.tosa), original, source)
    st.toast(f"{news} Compare has {md(original.name)} beside it.")
    st.rerun()
