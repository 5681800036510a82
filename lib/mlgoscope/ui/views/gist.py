"""What a policy does, at the top of Overview: its rules, or the order that it puts things in."""

from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from mlgoscope.advisors.decisions import Slot
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.gist import gist_of, has_gist
from mlgoscope.distilling.ordering import Ordering
from mlgoscope.models.model import Model
from mlgoscope.ui.page import Sources
from mlgoscope.ui.views.rule_list import rule_list
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.elements import prose_table
from mlgoscope.ui.widgets.sections import guarded
from mlgoscope.ui.widgets.tasks import on_request, unasked
from mlgoscope.ui.widgets.text import md, message

_READ_UNASKED_ROWS = 1_000_000


def gist(sources: Sources) -> None:
    model, corpus = sources.need_model(), sources.corpus
    # One container, so that what stands below keeps its place in Streamlit's tree.
    with st.container(key="gist"), guarded():
        st.subheader(f"What {md(model.name)} does", anchor=False)
        if not has_gist(model):
            st.info(
                "Its answers have no names, so there are no rules to show. “Your own advisor” in"
                " the sidebar can name them."
            )
        elif not corpus:
            st.info("To see that, choose a corpus in the sidebar whose rows fit this model.")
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
    baseline, agreement = found.agreements[0], found.agreements[-1]
    if isinstance(model.decision_kind, Slot):
        claim = "Sorting the legal slots like this, and taking the first, gives the policy's answer"
        contests = counted(found.contests, "decision")
        plain, ties = "Taking the first legal slot", "the lowest slot"
    else:
        claim = "Sorting like this tells which of two rows of a function gets the higher score"
        contests = f"{counted(found.contests, 'pair')} with different scores"
        plain, ties = "Taking the row that was logged first", "the earlier row"
    measured = f"of {contests}, in {found.kept_out}"
    if not found.keys:
        st.markdown(
            f"{plain} gives the policy's answer in **{baseline:.1%}** {measured}. Sorting by a"
            " feature adds nothing to that."
        )
        return
    st.markdown(f"{claim} in **{agreement:.1%}** {measured}. {plain} does in **{baseline:.1%}**.")
    rows = [
        (
            "then by" if place else "by",
            key.feature,
            key.direction,
            f"{found.agreements[place + 1]:.1%}",
            model.advisor.feature(key.feature).meaning,
        )
        for place, key in enumerate(found.keys)
    ]
    prose_table(
        pd.DataFrame(rows, columns=["sort", "feature", "direction", "agreement so far", "meaning"])
    )
    st.caption(f"Each feature breaks the ties of those above it. Any that remain go to {ties}.")
