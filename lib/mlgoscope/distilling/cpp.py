"""A list of rules as a C++ function."""

import json
import re

from mlgoscope.models.model import Model
from mlgoscope.rules.language import Condition
from mlgoscope.rules.lists import RuleList

_C_TYPES = {"float32": "float", "float64": "double"}


def cpp_function(original: Model, rules: RuleList) -> str:
    """Its parameters are the features that the rules read, under LLVM's names."""
    used = dict.fromkeys(each.feature for rule in rules.rules for each in rule.conditions)
    types = {spec.name: _C_TYPES.get(spec.dtype.name, "int64_t") for spec in original.features}
    names = {feature: _identifier(feature, number) for number, feature in enumerate(used)}

    def test(condition: Condition) -> str:
        value = f"{condition.value!r}{'f' * (types[condition.feature] == 'float')}"
        return f"{names[condition.feature]} {condition.sign} {value}"

    def returning(decision: int) -> str:
        return f"return {decision}; // {json.dumps(original.label(decision))}"

    parameters = ",".join(f"\n    {types[feature]} {names[feature]}" for feature in used)
    lines = ["#include <cstdint>", "", f"int64_t decide({parameters}) {{"]
    for rule in rules.rules:
        lines += [f"  if ({' && '.join(map(test, rule.conditions))})"]
        lines += [f"    {returning(rule.decision)}"]
    return "\n".join([*lines, f"  {returning(rules.otherwise)}", "}"])


def _identifier(feature: str, number: int) -> str:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Name

    is_name = next(iter(get_lexer_by_name("cpp").get_tokens(feature)))[0] is Name
    return feature if is_name and re.fullmatch(r"[a-z][a-z0-9_]*", feature) else f"Feature{number}"
