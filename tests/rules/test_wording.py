from xml.etree import ElementTree

import pytest

from mlgoscope.advisors import EVICTION, GENERIC, INLINER
from mlgoscope.rules.language import CHOSEN, Condition
from mlgoscope.rules.wording import in_words
from mlgoscope.ui.views.plain_words import conditions_html

USERS, COST = "callee_users", "cost_estimate"


@pytest.mark.parametrize(
    ("advisor", "conditions", "words"),
    [
        (INLINER, [(USERS, ">=", 3)], "the callee has 3 or more users"),
        (INLINER, [(USERS, "<=", 1)], "the callee has at most 1 user"),
        (INLINER, [("dead_blocks", "<=", 0)], "the callee has no dead blocks"),
        (INLINER, [(COST, "<=", 50), (COST, ">=", -15000)], "the estimated cost is -15,000 to 50"),
        (
            INLINER,
            [(COST, ">", 5), (USERS, "==", 2), (COST, "!=", 10)],
            "the estimated cost is more than 5 and other than 10, and the callee has 2 users",
        ),
        (INLINER, [("cold_cc_penalty", "<=", 0)], "the callee is not cold"),
        (INLINER, [("cold_cc_penalty", "!=", 0)], "the callee is cold"),
        (INLINER, [("cold_cc_penalty", ">=", 0)], "cold_cc_penalty is 0 or more"),
        (INLINER, [("callee_embedding", "<", 0.5, 3)], "callee_embedding[3] is less than 0.5"),
        (EVICTION, [("is_free", ">=", 1, CHOSEN)], "the chosen slot is free"),
        (EVICTION, [("use_def_density", "<=", 0.25, 4)], "slot 4's spill weight is at most 0.25"),
        (EVICTION, [("progress", ">=", 0.5)], "the share of work left is 0.5 or more"),
        (GENERIC, [("{trips}", ">=", 8)], "{trips} is 8 or more"),
    ],
)
def test_conditions_read_as_plain_words(advisor, conditions, words):
    assert in_words(tuple(Condition(*each) for each in conditions), advisor) == words


def test_a_name_stays_text_in_the_words_and_in_their_hover():
    name = '"><img src=x>&'
    span = ElementTree.fromstring(conditions_html((Condition(name, ">=", 8),), GENERIC))
    assert span.text == f"{name} is 8 or more" and not len(span)
    assert span.get("title").startswith(f"{name} >= 8")
