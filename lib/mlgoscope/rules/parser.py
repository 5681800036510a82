"""Read a rule. It is parsed, and never evaluated."""

import math
import re

import numpy as np

from mlgoscope.core.errors import MlgoscopeError, suggestion, warn_all
from mlgoscope.core.numbers import typed_number
from mlgoscope.ir.specs import TensorSpec
from mlgoscope.models.model import Model
from mlgoscope.rules.language import CHOSEN, SIGNS, Condition, Element, Rule
from mlgoscope.rules.patching import decisions_of, readable_features

_FORM = "A rule reads `if cost_estimate > 10 and callee_users >= 2 then 0`."
_LONGEST = 2000
_TYPESET = str.maketrans({"≥": ">=", "≤": "<="})
"""Pages show these signs, and a rule may be copied from one."""
_QUOTES = "\"'“”"


def parse_rule(text: str, model: Model) -> Rule:
    words = " ".join(text.translate(_TYPESET).split())
    try:
        found = len(words) < _LONGEST and re.fullmatch(r"if (.+?) then (.+)", words, re.IGNORECASE)
        if not found:
            raise MlgoscopeError(_FORM)
        if re.search(" or ", found[1], re.IGNORECASE):
            raise MlgoscopeError("There is no `or`. Write a rule for each side of it.")
        parts = re.split(" and ", found[1], flags=re.IGNORECASE)
        return Rule(tuple(_condition(part, model) for part in parts), _decision(found[2], model))
    except MlgoscopeError as error:
        raise MlgoscopeError(f"The rule “{words[:200]}” cannot be used. {error}") from None


def labelled(rule: str, model: Model) -> str:
    """A rule that was found, with its decision's label wherever that reads back as the number."""
    conditions, _, number = rule.rpartition(" then ")
    try:
        labels = {str(decision): model.label(decision) for decision in decisions_of(model)}
    except MlgoscopeError:  # No rule can be patched into this model.
        return rule
    label = labels.get(number, number)
    spellings = [*labels, *(each.lower() for each in labels.values())]
    is_plain = label == " ".join(label.strip(_QUOTES).split())
    is_readable = is_plain and spellings.count(label.lower()) == 1
    return f"{conditions} then {label}" if conditions and label and is_readable else rule


def _condition(text: str, model: Model) -> Condition:
    found = re.fullmatch(rf"(.+?)(?:\[(\d{{1,9}}|{CHOSEN})\])? ?({'|'.join(SIGNS)}|=) ?(\S+)", text)
    if not found:
        raise MlgoscopeError(f"“{text}” does not compare a feature with a number. {_FORM}")
    name, sign, features = found[1], "==" if found[3] == "=" else found[3], readable_features(model)
    if name not in features:
        raise MlgoscopeError(f"There is no feature called {name}. {suggestion(name, features)}")
    spec = features[name]
    element: Element = CHOSEN if found[2] == CHOSEN else int(found[2]) if found[2] else None
    is_one_number = (
        element < spec.size if isinstance(element, int) else spec.size in (1, model.slots)
    )
    if not is_one_number:
        raise MlgoscopeError(
            f"Name an element of {name}, from {name}[0] to {name}[{spec.size - 1}]."
        )
    return Condition(name, sign, _bound(found[4], sign, spec), element if spec.size > 1 else None)


def _bound(text: str, sign: str, spec: TensorSpec) -> float:
    """The number, in the feature's own type, for which the comparison means the same."""
    number = typed_number(text)
    if number is None or number.is_nan():
        raise MlgoscopeError(f"{text} is not a number.")
    if not spec.is_integer:
        if number.is_finite() and number.copy_abs() > float(np.finfo(spec.dtype).max):
            raise MlgoscopeError(f"{text} does not fit {spec.name}, which is {spec.dtype.name}.")
        return float(number)
    extremes = np.iinfo(np.int32 if spec.dtype == bool else spec.dtype)
    if not extremes.min <= number <= extremes.max:
        raise MlgoscopeError(f"{text} does not fit {spec.name}, which is {spec.dtype.name}.")
    if sign in ("==", "!=") and number != math.floor(number):
        raise MlgoscopeError(f"{spec.name} is an integer, and so is never {text}.")
    return math.ceil(number) if sign in (">=", "<") else math.floor(number)


def _decision(text: str, model: Model) -> int:
    decisions = decisions_of(model)
    labels, numbers = {model.label(d).lower(): d for d in decisions}, {str(d): d for d in decisions}
    word = text.strip(_QUOTES).lower()
    named = labels | numbers if word == text else numbers | labels
    if word not in named:
        raise MlgoscopeError(f"{text} is none of the model's decisions. {suggestion(word, named)}")
    if labels.get(word, named[word]) != named[word]:
        meaning = f"`then {word}` is the decision labelled “{model.label(named[word])}”"
        warn_all([f'{meaning}. For the one labelled {word}, write `then "{word}"`.'])
    return named[word]
