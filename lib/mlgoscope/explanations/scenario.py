"""A what-if row as a starting point and changes to it, for files and URLs."""

import base64
import json
import re
import zlib
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
import pandas as pd

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import require_known_version
from mlgoscope.core.numbers import plain, told_apart
from mlgoscope.engines.binding import typed_row, typed_values
from mlgoscope.explanations.population import Variable
from mlgoscope.ir.specs import Array, Columns
from mlgoscope.models.model import Model

FORMAT = "mlgoscope scenario"
VERSION = 2


@dataclass(frozen=True, eq=False)
class Scenario:
    """A what-if row: starting values and changes. It holds them all, so it needs no corpus."""

    start: Columns
    changes: Columns = field(default_factory=dict)
    row: int | None = None

    @property
    def features(self) -> Columns:
        return self.start | self.changes

    def changed(self, name: str, value: Array) -> "Scenario":
        changes = {other: values for other, values in self.changes.items() if other != name}
        if not np.array_equal(value, self.start[name], equal_nan=True):
            changes[name] = value
        return replace(self, changes=changes)

    def to_json(self, model: Model) -> str:
        return json.dumps(
            {
                "format": FORMAT,
                "version": VERSION,
                "model": model.name,
                "digest": model.digest,
                "row": self.row,
                "start": {spec.name: plain(self.start[spec.name]) for spec in model.used_features},
                "changes": {name: plain(value) for name, value in self.changes.items()},
            }
        )

    def to_token(self, model: Model) -> str:
        packed = zlib.compress(self.to_json(model).encode())
        return base64.urlsafe_b64encode(packed).decode().rstrip("=")


class StoredScenario(msgspec.Struct, frozen=True):
    """A scenario as read from a file or a link, before its values are typed for a model."""

    model: str
    row: int | None
    start: dict[str, object]
    changes: dict[str, object]
    digest: str | None = None
    """The model's. Version 1 has none."""

    @classmethod
    def from_json(cls, data: bytes) -> "StoredScenario":
        limits.SCENARIO_BYTES.enforce(len(data), "This scenario")
        try:
            fields = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise MlgoscopeError("This is not a saved scenario: it is not whole JSON.") from error
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise MlgoscopeError(f"This is not a saved scenario: its format is not “{FORMAT}”.")
        try:
            require_known_version(fields, VERSION, "This scenario")
            return msgspec.convert(fields, cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            named = re.search(r"(\w+)`$", str(error))  # msgspec names the field last.
            what = f"“{named[1]}”" if named else "a field"
            raise MlgoscopeError(
                f"This is not a saved scenario: it lacks or misstates {what}."
            ) from error

    @classmethod
    def from_token(cls, token: str) -> "StoredScenario":
        damaged = MlgoscopeError("The scenario in this link is damaged; was it copied whole?")
        unpacker, most = zlib.decompressobj(), limits.SCENARIO_BYTES.most
        try:
            data = unpacker.decompress(base64.urlsafe_b64decode(token + "=="), most + 1)
        except (ValueError, zlib.error) as error:
            raise damaged from error
        if not unpacker.eof and len(data) <= most:
            raise damaged
        return cls.from_json(data)

    def was_made_with(self, model: Model) -> bool:
        """Whether it was saved with this model: by its digest, or lacking one by its name."""
        return self.digest == model.digest if self.digest else self.model == model.name

    def columns_for(self, model: Model) -> tuple[str, ...]:
        """The names of this model's packed columns, if the scenario was saved with them."""
        names = tuple(self.start)  # It has a value for each column, in order.
        return names if self.digest == model.digest_with(names) else ()

    def for_model(self, model: Model) -> tuple[Scenario, list[str]]:
        """The scenario, and the names in it that this model does not have."""
        known = {spec.name for spec in (*model.features, *model.inputs)}
        unknown = sorted({*self.start, *self.changes} - known)
        if unknown and not known & self.start.keys():
            raise MlgoscopeError(
                f"This scenario is for {self.model}, and shares no input with {model.name}."
            )
        start, changes = (
            {
                n: _as_mask(v) if n == model.decision_kind.mask else v
                for n, v in values.items()
                if n in known
            }
            for values in (self.start, self.changes)
        )
        return Scenario(typed_row(model, start), typed_values(model, changes), self.row), unknown


def _as_mask(stored: object) -> object:
    """A table's row, or an earlier release, may have other numbers than 1 for “legal”."""
    if not isinstance(stored, list):
        return stored
    return [int(each != 0) if isinstance(each, int | float) else each for each in stored]


def differences(model: Model, before: Columns, after: Columns) -> pd.DataFrame:
    """Each number that differs between two rows."""
    found = []
    for spec in model.used_features:
        old, new = before[spec.name].ravel(), after[spec.name].ravel()
        for element in np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new))):
            name = str(Variable(spec, int(element)))
            found.append((name, *told_apart(old[element], new[element])))
    return pd.DataFrame(found, columns=["feature", "before", "now"])
