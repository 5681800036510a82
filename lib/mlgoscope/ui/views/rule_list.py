"""A policy's rules in words, each with the way to its rows on the Corpus page."""

from typing import Literal

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.gist import own_rules
from mlgoscope.plots.distillation_chart import distillation
from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.pages import Filters, RuleRows
from mlgoscope.ui.views.rules import offer_alone
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.elements import chart
from mlgoscope.ui.widgets.text import md

Part = Literal["rows", "exceptions", "departures"]

_HEADINGS: dict[Part, str] = {
    "rows": "Rows",
    "exceptions": "Exceptions",
    "departures": "≠ heuristic",
}
_NUMBER_PIXELS, _ANSWER_PIXELS, _COUNT_PIXELS = 18, 90, 72


def rule_list(found: Distillation, corpus: Corpus) -> None:
    left, right = st.columns([3, 2], gap="medium")
    with left:
        st.markdown(f"{_agreement(found)} {_departures(found)}")
        if found.rules and not own_rules(found.original):
            offer_alone(found, this_tab().model)
    with right:
        chart(distillation(found).update_layout(height=190), "agreement by rules")
    with st.container(key="rules"):
        _table(found, corpus)
    st.caption(
        "The first rule that matches decides. Its exceptions are the rows in which the policy"
        " decides otherwise. Click a figure to see its rows in Corpus."
    )


def _agreement(found: Distillation) -> str:
    rules = counted(len(found.rules), "rule")
    if found.heuristic_agreement is None:
        beside = (
            "These rows lack the heuristic's answer; one constant answer gives"
            f" **{found.agreement_by_length[0]:.1%}**."
        )
    else:
        beside = f"The heuristic alone gives **{found.heuristic_agreement:.1%}**."
    return (
        f"With {rules}, **{found.agreement:.1%}** of the decisions in {found.kept_out} are the"
        f" policy's. {beside}"
    )


def _departures(found: Distillation) -> str:
    if found.heuristic_agreement is None:
        return ""
    departures = found.tally.counts(found.tally.is_departure)
    if not departures.any():
        return "The policy never departs from it."
    most = int(departures.argmax())
    where = f"under rule {most + 1}" if most < len(found.rules) else "where no rule matches"
    return (
        f"The policy departs from it in {departures.sum():,} of all"
        f" {counted(found.taken.sum(), 'row')}, most often {where}."
    )


def _table(found: Distillation, corpus: Corpus) -> None:
    counts: dict[Part, list[int]] = {
        "rows": found.taken.tolist(),
        "exceptions": found.exceptions.tolist(),
    }
    if found.heuristic_agreement is not None:
        counts["departures"] = found.tally.counts(found.tally.is_departure).tolist()
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _words("", "**When**", "**Then**", "**Share**")
        for part in counts:
            st.markdown(f"**{_HEADINGS[part]}**", width=_COUNT_PIXELS, text_alignment="center")
    for place, rule in enumerate(found.to_frame().to_dict("records")):
        number = str(place + 1) if place < len(found.rules) else ""
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            _words(number, md(rule["when"]), f"**{md(rule['then'])}**", f"{rule['share']:.1%}")
            for part, by_place in counts.items():
                if st.button(
                    f"{by_place[place]:,}",
                    f"{part}-{place}-{found.original.digest}-{corpus.digest}",
                    type="tertiary",
                    disabled=not by_place[place],
                    width=_COUNT_PIXELS,
                ):
                    _open(found, corpus, place, part)


def _words(number: str, when: str, then: str, share: str) -> None:
    st.markdown(f":gray[{number}]" if number else "&nbsp;", width=_NUMBER_PIXELS)
    st.markdown(when, width="stretch")
    st.markdown(then, width=_ANSWER_PIXELS)
    st.markdown(share, width=48, text_alignment="right")


def _open(found: Distillation, corpus: Corpus, place: int, part: Part) -> None:
    """Earlier filters go, so that Corpus counts what was clicked."""
    filters = Filters()
    filters.rule.set(_rule_rows(found, place, only_exceptions=part == "exceptions"))
    if part == "departures":
        filters.disagreeing_with.set("heuristic")
    this_tab().corpus_page.filters[corpus.read_as(found.original.advisor).digest] = filters
    go_to("Corpus")


def _rule_rows(found: Distillation, place: int, only_exceptions: bool) -> RuleRows:
    rows, policy = found.tally.deciding == place, found.original.name
    when, then = found.to_frame().loc[place, ["when", "then"]]
    if place < len(found.rules):
        title = f"rule {place + 1}"
        words = f"The rows that {policy}'s {title} is the first to match: {when} then {then}."
        features = tuple(each.feature for each in found.fitted.rules[place].conditions)
    else:
        title, features = "no rule", ()
        words = f"The rows that none of {policy}'s rules matches, and so: {then}."
    if only_exceptions:
        rows &= found.tally.is_exception
        title, words = (
            f"{title}: exceptions",
            f"{words} Of those, only where the policy decides otherwise.",
        )
    return RuleRows(title, words, rows, features)
