"""What a policy does, at the top of Overview: its rules, or the order that it puts things in."""

from functools import partial
from html import escape
from pathlib import Path

import pandas as pd
import streamlit as st

from mlgoscope.advisors.decisions import Slot
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.numbers import share_text
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.gist import gist_of, has_gist
from mlgoscope.distilling.ordering import Ordering
from mlgoscope.models.model import Model
from mlgoscope.ui.page import Sources
from mlgoscope.ui.views.plain_words import hoverable
from mlgoscope.ui.views.rule_list import rule_list
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.elements import prose_table
from mlgoscope.ui.widgets.sections import guarded
from mlgoscope.ui.widgets.tasks import on_request, unasked
from mlgoscope.ui.widgets.text import md, message

_READ_UNASKED_ROWS = 1_000_000
_MOSTLY = 0.75
"""An order that predicts less than this does not describe the policy."""


def gist(sources: Sources) -> None:
    model, corpus = sources.need_model(), sources.corpus
    # One container, so that what stands below keeps its place in Streamlit's tree.
    with st.container(key="gist"), guarded():
        st.subheader("What it mostly does", anchor=False)
        if not has_gist(model):
            st.info(
                "Its answers have no names, so there are no rules to show. “Your own advisor” in"
                " the sidebar can name them."
            )
        elif not corpus:
            st.info(
                "To see that, choose a corpus in the sidebar: logged decisions of the kind that"
                " this model makes."
            )
        else:
            match _found(sources, corpus):
                case Distillation() as rules:
                    rule_list(rules, corpus)
                case Ordering() as ordering:
                    _ordering(ordering, model)
                case str(why_not):
                    st.info(message(why_not))


def _found(sources: Sources, corpus: Corpus) -> Distillation | Ordering | str | None:
    task = this_tab().overview.gist
    compute = partial(_read, sources.need_model(), corpus, workspace().cache_home)
    if len(corpus) > _READ_UNASKED_ROWS:
        return on_request(f"Read it from {len(corpus):,} rows", task, sources.inputs, compute)
    return unasked(task, sources.inputs, compute)


def _read(model: Model, corpus: Corpus, cache_home: Path | None) -> Distillation | Ordering | str:
    """A task's cache is the visitor's own, but the samples' rules are the same for everyone."""
    try:
        with cache.kept_in(cache_home):
            return gist_of(model, corpus)
    except MlgoscopeError as error:
        return str(error)


def _ordering(found: Ordering, model: Model) -> None:
    advisor, baseline = model.advisor, share_text(found.agreements[0])
    if isinstance(model.decision_kind, Slot):
        target, plain = "its decisions", "Always taking the first allowed slot"
        ties = "the lowest slot"
    else:
        target = f"its choices between two {advisor.subject}s of a function"
        plain, ties = "Always taking the one that was logged first", "the one logged first"
    if not found.keys:
        st.markdown(
            f"{plain} predicts **{baseline}** of {target}. Sorting by a feature does no better."
        )
        return
    meanings = [advisor.feature(key.feature).meaning for key in found.keys]
    preferences = ", then ".join(
        f"<b>{hoverable(key.preference(advisor), key.feature, meaning)}</b>"
        for key, meaning in zip(found.keys, meanings, strict=True)
    )
    agreement = found.agreements[-1]
    opening = "It" if agreement >= _MOSTLY else "No simple order describes it well. The closest"
    st.html(
        f"<p>{opening} prefers {preferences}. That order predicts <b>{share_text(agreement)}</b> of"
        f" {escape(target)}, {found.kept_out.words()}. {plain} predicts {baseline}.</p>"
    )
    columns = {
        "step": [str(place + 1) for place in range(len(found.keys))],
        "prefer": [key.preference(advisor) for key in found.keys],
        "predicted so far": [share_text(share, 1) for share in found.agreements[1:]],
        "feature": [key.feature for key in found.keys],
        "meaning": meanings,
    }
    prose_table(pd.DataFrame(columns))
    st.caption(
        f"Each step breaks the ties of those above it. Any that remain go to {ties}."
        f" {md(advisor.primer)}"
    )
