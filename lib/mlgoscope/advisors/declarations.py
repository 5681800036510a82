"""Read a user's advisor from a TOML file, and hold it against a model."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from mlgoscope.advisors.advisor import Advisor, Feature
from mlgoscope.advisors.decisions import Choice, DecisionKind, Score, Slot
from mlgoscope.advisors.reserved import DERIVED, NOT_FEATURES
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line, listing
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.ir.specs import TensorSpec, bare_name, loose_name

T = TypeVar("T")
_Text = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    """The `decision` table of an advisor's file."""

    name: _Text
    labels: Annotated[list[_Text], msgspec.Meta(min_length=2)] | None = None
    mask: _Text | None = None


class _Feature(msgspec.Struct, forbid_unknown_fields=True):
    """One entry in the `features` table of an advisor's file."""

    meaning: str = ""
    elements: Annotated[list[_Text], msgspec.Meta(min_length=1)] = []
    module_wide: bool = False


class _Declaration(msgspec.Struct, forbid_unknown_fields=True):
    """A whole advisor's file, as it is written."""

    name: _Text
    decision: _Decision
    purpose: str = ""
    features: dict[str, Any] = {}
    channel_flags: list[str] = []


class _Mistake(Exception):
    """An error in an advisor's file. Its message starts with the key at fault."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)


def read_advisor(path: Path) -> Advisor:
    with reporting_os_errors(f"read {path}"):
        limits.ADVISOR_BYTES.enforce(path.stat().st_size, path.name)
        try:
            return _advisor(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (ValueError, RecursionError) as error:
            raise MlgoscopeError(
                f"{path.name} is not TOML in UTF-8: {first_line(error)}."
            ) from None
        except _Mistake as mistake:
            raise MlgoscopeError(f"{path.name}: {mistake}.") from None


def mismatches(advisor: Advisor, inputs: Sequence[TensorSpec], choices: int) -> Iterator[str]:
    """Where a user's file contradicts a model of these inputs and so many logits."""
    names = [spec.name for spec in inputs]
    if advisor.features and not advisor.by_name.keys() & names:
        yield f"{_key(advisor.features[0].name)} is none of the model's inputs ({listing(names)})"
    for spec in inputs:
        if (elements := advisor.elements_of(spec.name)) and len(elements) != spec.size:
            yield f"{_key(spec.name)}.elements has {len(elements)} names, but the input is {spec}"
        if elements and (taken := sorted(set(elements) & set(names))):
            yield f"{_key(spec.name)}.elements has {taken[0]}, which is another input's name"
    labels, mask = advisor.decision_kind.choices, advisor.decision_kind.mask
    if labels and choices not in (0, labels):
        yield f"decision.labels has {labels} labels, but there are {choices} logits"
    if mask and mask not in (*names, *advisor.by_name):
        yield f"decision.mask is {mask}, which is neither an input nor a feature"


def _advisor(fields: dict[str, Any]) -> Advisor:
    declared = _typed(fields, _Declaration, "")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9 _.-]*", declared.name):
        raise _Mistake(
            "name", "start with a letter, and use only letters, digits, spaces and _ . -"
        )
    if declared.channel_flags and not any("{base}" in flag for flag in declared.channel_flags):
        raise _Mistake("channel_flags", "one flag must hold {base}, where the pipes' path goes")
    if not all(flag.isprintable() for flag in declared.channel_flags):
        raise _Mistake("channel_flags", "a flag holds a control character")
    features = [_feature(name, table) for name, table in declared.features.items()]
    _refuse_clashes(features, declared.decision.name)
    return Advisor(
        declared.name,
        declared.purpose,
        declared.decision.name,
        _kind(declared.decision),
        tuple(features),
        tuple(declared.channel_flags),
        is_users=True,
    )


def _kind(decision: _Decision) -> DecisionKind:
    if decision.labels and decision.mask:
        raise _Mistake("decision", "give labels or mask, not both")
    if decision.labels:
        label, count = Counter(decision.labels).most_common(1)[0]
        if count > 1:
            raise _Mistake("decision.labels", f"{label} stands there {count} times")
        return Choice(tuple(decision.labels))
    return Slot(decision.mask) if decision.mask else Score()


def _feature(name: str, table: Any) -> Feature:
    if isinstance(table, dict) and any(isinstance(value, dict) for value in table.values()):
        raise _Mistake(_key(name), 'a name with a dot needs quotes, as in [features."input.1"]')
    declared = _typed(table, _Feature, _key(name))
    elements = tuple(declared.elements)
    if elements and declared.module_wide:
        raise _Mistake(
            f"{_key(name)}.module_wide",
            f"a packed input takes it element by element, as in [{_key(elements[0])}]",
        )
    group = "module" if declared.module_wide else "features"
    if elements:
        group = name
    return Feature(bare_name(name), group, declared.meaning, None, bool(elements), elements)


def _refuse_clashes(features: Sequence[Feature], decision: str) -> None:
    """Each element and the decision get a column, and a header's case does not count."""
    taken = {*NOT_FEATURES, *DERIVED, *(loose_name(f.name) for f in features if f.elements)}
    columns = [("decision.name", decision)]
    columns += [(f"{_key(f.name)}.elements", name) for f in features for name in f.elements]
    for key, name in columns:
        if not name.isprintable():
            raise _Mistake(key, f"{name!r} holds a control character")
        if loose_name(name) in taken:
            raise _Mistake(key, f"{name} already names another column; choose another name")
        taken.add(loose_name(name))


def _typed(fields: Any, kind: type[T], key: str) -> T:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        raise _Mistake((key + place.removesuffix("`")).lstrip("."), problem) from None


def _key(feature: str) -> str:
    is_bare = re.fullmatch(r"[\w-]+", feature)
    return f"features.{feature if is_bare else json.dumps(feature, ensure_ascii=False)}"
