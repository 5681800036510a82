"""The pages' words and the advisors' features, with one search for both."""

import pandas as pd
import streamlit as st

from mlgoscope.advisors import ADVISORS
from mlgoscope.ui.lessons.terms import TERMS
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound
from mlgoscope.ui.widgets.elements import prose_table


def glossary() -> None:
    search = this_tab().learn.search
    typed = bound(
        st.text_input, "Search names and meanings", search, placeholder="for example: logit"
    )
    features = [
        (f.name, f.title, advisor.name, f.group, f.meaning)
        for advisor in ADVISORS
        for f in advisor.features
    ]
    tables = [
        _matching(pd.DataFrame(TERMS.items(), columns=["word", "meaning"]), typed),
        _matching(
            pd.DataFrame(
                features, columns=["feature", "plain name", "advisor", "group", "meaning"]
            ),
            typed,
        ),
    ]
    found = [table for table in tables if len(table)]
    for table in found:
        prose_table(table)
    if not found:
        st.info("Nothing matches. Try fewer words.")


def _matching(table: pd.DataFrame, typed: str) -> pd.DataFrame:
    texts = [" ".join(row).lower() for row in table.to_numpy()]
    return table[[all(word in text for word in typed.lower().split()) for text in texts]]
