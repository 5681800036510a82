"""A rule's conditions in plain words, as in "the callee has 3 or more users"."""

from collections.abc import Sequence
from typing import NamedTuple

from mlgoscope.advisors import Advisor
from mlgoscope.core.numbers import number_text, told_apart
from mlgoscope.rules.language import CHOSEN, SIGNS, Condition, Conditions, Element, conjunction

_AMOUNTS = {
    "<=": "at most {}",
    ">=": "{} or more",
    "==": "{}",
    "!=": "other than {}",
    "<": "less than {}",
    ">": "more than {}",
}
_SLOTS: dict[Element, str] = {None: "that slot", CHOSEN: "the chosen slot"}


class Clause(NamedTuple):
    """What a rule asks of one feature: in words, and as `patch` takes it."""

    words: str
    raw: str
    feature: str


def in_words(conditions: Conditions, advisor: Advisor) -> str:
    return all_of([clause.words for clause in clauses(conditions, advisor)])


def all_of(parts: Sequence[str]) -> str:
    return ", and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else "".join(parts)


def clauses(conditions: Conditions, advisor: Advisor) -> list[Clause]:
    """One for each feature, so that two bounds read as a range."""
    by_feature: dict[tuple[str, Element], Conditions] = {}
    for each in conditions:
        key = each.feature, each.element
        by_feature[key] = (*by_feature.get(key, ()), each)
    return [
        Clause(_words(bounds, advisor), conjunction(bounds), bounds[0].feature)
        for bounds in by_feature.values()
    ]


def _words(bounds: Conditions, advisor: Advisor) -> str:
    feature, element = advisor.feature(bounds[0].feature), bounds[0].element
    name, amount = feature.plain_name, _amount(bounds)
    is_of_slot = feature.is_vector and advisor.decision_kind.mask
    if name is None or (feature.is_vector and not is_of_slot):
        return f"{bounds[0].subject} is {amount}"
    slot = _SLOTS.get(element, f"slot {element}")
    if name.denial:
        if _allows(bounds, 0) == _allows(bounds, 1):
            return f"{bounds[0].subject} is {amount}"
        return (name.clause if _allows(bounds, 1) else name.denial).format(slot=slot)
    if name.clause:
        count = "no" if amount in ("0", "at most 0") else amount
        plural = "" if count.split()[-1] == "1" else "s"
        return name.clause.format(amount=count, s=plural, slot=slot)
    owner = f"{slot}'s" if is_of_slot else "the"
    return f"{owner} {name.title} is {amount}"


def _amount(bounds: Conditions) -> str:
    by_sign = {each.sign: each.value for each in bounds}
    if len(bounds) == 2 and by_sign.keys() == {">=", "<="}:
        return " to ".join(told_apart(by_sign[">="], by_sign["<="]))
    return " and ".join(map(_bound, bounds))


def _bound(condition: Condition) -> str:
    return _AMOUNTS[condition.sign].format(number_text(condition.value))


def _allows(bounds: Conditions, value: int) -> bool:
    return all(SIGNS[each.sign](value, each.value) for each in bounds)
