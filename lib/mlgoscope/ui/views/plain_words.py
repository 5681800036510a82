"""Sentences that call features by their plain names, with the raw ones a hover away.

They are HTML, since Markdown has no hover for part of a line.
"""

from html import escape

from mlgoscope.advisors import Advisor
from mlgoscope.models.model import Model
from mlgoscope.rules.language import Conditions, Rule
from mlgoscope.rules.wording import all_of, clauses

_HINT = "cursor: help; text-decoration: underline dotted #8888; text-underline-offset: .2em"


def hoverable(words: str, raw: str, meaning: str) -> str:
    hover = escape(f"{raw}\n{meaning}".strip())
    return f'<span style="{_HINT}" title="{hover}">{escape(words)}</span>'


def rule_html(rule: Rule, model: Model) -> str:
    when = conditions_html(rule.conditions, model.advisor)
    return f"If {when}: {escape(model.label(rule.decision))}"


def conditions_html(conditions: Conditions, advisor: Advisor) -> str:
    return all_of(
        [
            hoverable(clause.words, clause.raw, advisor.feature(clause.feature).meaning)
            for clause in clauses(conditions, advisor)
        ]
    )
