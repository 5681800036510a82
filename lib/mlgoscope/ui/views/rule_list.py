"""A policy's rules in words, each with the way to its rows on the Corpus page."""

from html import escape
from typing import Literal

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.core.numbers import share_text
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.gist import own_rules
from mlgoscope.plots.distillation_chart import distillation
from mlgoscope.rules.parser import labelled
from mlgoscope.rules.wording import in_words
from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.pages import Filters, RuleRows
from mlgoscope.ui.views.plain_words import conditions_html
from mlgoscope.ui.views.rules import offer_alone
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.elements import chart
from mlgoscope.ui.widgets.text import md

Part = Literal["rows", "exceptions", "departures"]

_NUMBER_PIXELS, _ANSWER_PIXELS, _COUNT_PIXELS = 18, 90, 72


def rule_list(found: Distillation, corpus: Corpus) -> None:
    advisor, is_only_rules = found.original.advisor, bool(found.rules and own_rules(found.original))
    headline = found.headline
    if is_only_rules:
        headline = f"{found.original.name} is {counted(len(found.rules), 'rule')}, with no network."
    st.html(f"{_in_short(found)}<p>{escape(headline)} {escape(found.departure)}</p>")
    with st.container(key="rules"):
        _table(found, corpus)
    st.caption(
        "The first rule that matches decides. In an exception, the policy does otherwise than the"
        f" rule. {md(advisor.primer)} Hover over a condition for its raw name and meaning, or click"
        f" a count to see those {advisor.subject}s."
    )
    left, right = st.columns([3, 2], gap="medium")
    with left:
        st.markdown(md(found.yardstick))
        if found.rules:
            with st.expander("The rules as text, to copy"):
                rules = [labelled(rule, found.original) for rule in found.rules]
                otherwise = f"otherwise {found.original.label(found.otherwise)}"
                st.code("\n".join([*rules, otherwise]), None)
        if found.rules and not is_only_rules:
            offer_alone(found, this_tab().model)
    with right:
        chart(distillation(found).update_layout(height=210), "agreement by rules")


def _in_short(found: Distillation) -> str:
    if found.main_rule is None:
        return ""
    policy, rule = found.original, found.fitted.rules[found.main_rule]
    usual, other = (escape(policy.label(each)) for each in (found.otherwise, rule.decision))
    return (
        f"<p>By default it answers <b>{usual}</b>. Its main reason to answer <b>{other}</b> is that"
        f" {conditions_html(rule.conditions, policy.advisor)}.</p>"
    )


def _table(found: Distillation, corpus: Corpus) -> None:
    advisor, rules = found.original.advisor, found.fitted.rules
    headings: dict[Part, str] = {
        "rows": f"{advisor.subject.capitalize()}s",
        "exceptions": "Exceptions",
        "departures": "Unlike the heuristic",
    }
    counts: dict[Part, list[int]] = {
        "rows": found.taken.tolist(),
        "exceptions": found.exceptions.tolist(),
    }
    if found.heuristic_agreement is not None:
        counts["departures"] = found.tally.counts(found.tally.is_departure).tolist()
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _words("", "<b>When</b>", "**Then**", "**Share**")
        for part in counts:
            st.markdown(f"**{headings[part]}**", width=_COUNT_PIXELS, text_alignment="center")
    for place, rule in enumerate(found.to_frame().to_dict("records")):
        number, when = "", "otherwise" if rules else "always"
        if place < len(rules):
            number, when = str(place + 1), conditions_html(rules[place].conditions, advisor)
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            _words(number, when, f"**{md(rule['then'])}**", share_text(rule["share"], 1))
            for part, by_place in counts.items():
                if st.button(
                    f"{by_place[place]:,}",
                    f"{part}-{place}-{found.original.digest}-{corpus.digest}",
                    type="tertiary",
                    disabled=not by_place[place],
                    width=_COUNT_PIXELS,
                ):
                    _open(found, corpus, place, part)


def _words(number: str, when_html: str, then: str, share: str) -> None:
    st.markdown(f":gray[{number}]" if number else "&nbsp;", width=_NUMBER_PIXELS)
    st.html(f'<p style="padding: .15rem 0">{when_html}</p>')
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
    then = found.original.label(found.fitted.answers[place])
    if place < len(found.rules):
        title, conditions = f"rule {place + 1}", found.fitted.rules[place].conditions
        when = in_words(conditions, found.original.advisor)
        words = f"The rows that {policy}'s {title} is the first to match: if {when}, {then}."
        features = tuple(each.feature for each in conditions)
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
