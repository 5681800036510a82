"""The lesson on whether a policy's gain carries over to other code."""

from html import escape

import streamlit as st

from mlgoscope.core.numbers import share_text
from mlgoscope.lessons.experiments.remembering import NETWORK, changed_in_disguise, contest
from mlgoscope.lessons.pictures.contest import contest_on
from mlgoscope.rules.parser import parse_rule
from mlgoscope.ui.lessons.teaching import onward, question
from mlgoscope.ui.state.sources import sample_corpus, sample_model
from mlgoscope.ui.views.plain_words import rule_html
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.picture import show_picture
from mlgoscope.ui.widgets.text import md


def learn_or_remember() -> None:
    page, measured, network = this_tab().learn, contest(), sample_model(NETWORK)
    show_picture(
        "contest",
        contest_on(measured, page.shows_seen.value),
        page.shows_seen.set,
        "The change in linked size against -Oz, in percent; lower is better. Guess who wins on"
        f" other code, then click to see. Measured with {md(measured.compiler)}.",
    )
    st.markdown(
        f"`{NETWORK}` is a network of 57,000 parameters that was tuned on eleven projects. Its"
        " rival is these few rules, which `distill` read from its decisions:"
    )
    rules = [rule_html(parse_rule(rule, network), network) for rule in measured.rules]
    lines = [*rules, f"Otherwise: {escape(network.label(measured.otherwise))}"]
    st.html(f"<ol>{''.join(f'<li>{line}</li>' for line in lines)}</ol>")
    st.markdown(
        "A network that large has room to **remember** which call in which file paid off. It needs"
        " only a way to tell the files apart, and `node_count` and `edge_count` give it one: they"
        " describe the whole module, and say nothing of the call. Try lying to it."
    )
    shares = page.disguises.of(
        None, lambda: changed_in_disguise(network, sample_corpus("sample-inliner-logs"))
    )
    module = one_of(st.selectbox, "Say that every call is in", page.disguise, list(shares))
    st.info(
        f"**{share_text(shares[module], 1)}** of the network's decisions change, though no call"
        " did. What it remembers is of no use in other code, where it may do harm."
    )
    question(
        "A policy takes 4% off the projects that it was trained on. What will it take off yours?",
        ["About 4%", "At least half of that", "That figure does not say"],
        "That figure does not say",
        "Only code that was kept out of the training can say. `sample-size` is a smaller network"
        " that is not shown those two counts.",
    )
    onward("Overview", "Read its rules, and its warning,", NETWORK)
