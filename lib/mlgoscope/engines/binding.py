"""Feed a model's inputs by name, from a corpus or from values that someone typed."""

from collections.abc import Mapping

import numpy as np

from mlgoscope.core.errors import FeatureError, MlgoscopeError, listing, suggestion, warn_all
from mlgoscope.core.numbers import typed_number, ungrouped
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.readers.cells import CellError, exactly, numbers
from mlgoscope.ir.specs import Array, Columns, TensorSpec, row_count
from mlgoscope.models.model import Model

_MOST_AXES = 16
_MOST_DIGITS = 19


class Binding:
    """Which column feeds each input that the model uses."""

    def __init__(self, model: Model, corpus: Corpus) -> None:
        corpus = corpus.read_as(model.advisor)
        if not model.advisor.fits(corpus.advisor):
            raise MlgoscopeError(
                f"{model.name} is for the {model.advisor.name} advisor, but {corpus.name} holds "
                f"{corpus.advisor.name} rows. Choose a model and a corpus of one kind."
            )
        self.model, self.corpus = model, corpus
        found = {spec.name: corpus.column_for(spec.name) for spec in model.used_features}
        self.columns = {name: column for name, column in found.items() if column}
        if len(corpus) and found and not self.columns:
            if not corpus.advisor.is_generic:
                model.require_names()
            raise MlgoscopeError(
                f"{corpus.name} has none of the inputs that {model.name} uses ({listing(found)})."
                f" Its features are: {listing(corpus.features) or 'none'}. Choose rows that were"
                f" logged for this model, or name the columns after its inputs.{self._naming_hint}"
            )

    @property
    def missing(self) -> dict[str, int]:
        """The inputs that some rows lack, and how many rows do."""
        coverage = self.corpus.coverage
        lacking = {
            s.name: len(self.corpus) - coverage[self.columns.get(s.name, "")]
            for s in self.model.used_features
        }
        return {name: rows for name, rows in lacking.items() if rows}

    @property
    def warnings(self) -> list[str]:
        names = [
            name if rows == len(self.corpus) else f"{name} (in {rows:,} rows)"
            for name, rows in self.missing.items()
        ]
        if not names:
            return []
        lacking = f"{self.corpus.name} lacks {listing(names, 40)}"
        return [f"{lacking}: taken as 0, as LLVM would.{self._naming_hint}"]

    @property
    def _naming_hint(self) -> str:
        name = next((name for name in self.missing if f"{name}_0" in self.corpus.specs), None)
        return f" Name a tensor's columns {name}[0], {name}[1] and so on." if name else ""

    def feeds(self, batch: Columns, rows: Array | int = 0) -> Columns:
        """`rows` numbers the batch's rows, or its first, for messages."""
        count = row_count(batch)
        feeds = {}
        for spec in self.model.used_features:
            column = batch.get(self.columns.get(spec.name, ""))
            try:
                feeds[spec.name] = (
                    spec.zeros(count)
                    if column is None
                    else fitted(self.model, spec, column, self.corpus.name)
                )
            except CellError as error:
                row = rows + error.index if isinstance(rows, int) else rows[error.index]
                raise FeatureError(
                    spec.name, f"{self.corpus.name}, row {row}, column {spec.name} {error.problem}."
                ) from None
        return feeds

    def sample(self, most: int, seed: int = 0) -> tuple[Columns, Columns]:
        """Seeded rows: as logged, and as feeds."""
        batch = self.corpus.sample(most, seed)
        return batch, self.feeds(batch, batch["row"])


def fitted(model: Model, spec: TensorSpec, column: Array, giver: str) -> Array:
    """A column in the input's type and shape. Raises CellError for a value that does not fit."""
    if not spec.accepts(column.shape[1:]):
        raise FeatureError(
            spec.name,
            f"{spec.name} has the shape {list(spec.shape)} in the model, but"
            f" {list(column.shape[1:])} in {giver}.",
        )
    values = (numbers if column.dtype.kind in "OU" else exactly)(column, spec.dtype).reshape(
        len(column), *spec.shape
    )
    entries = model.index_limits.get(spec.name)
    if entries and (values.min(initial=0) < 0 or values.max(initial=0) >= entries):
        stray = tuple(np.argwhere((values < 0) | (values >= entries))[0])
        problem = (
            f"holds {values[stray]}, but the model looks it up in a table of 0 to {entries - 1}"
        )
        raise CellError(stray[0], problem)
    return values


def typed_value(model: Model, name: str, value: object) -> Array:
    """One feature's value, or a packed input's, as a single row. A lone number fills a tensor."""
    specs = {spec.name: spec for spec in (*model.features, *model.inputs)}
    if name not in specs:
        tensor = str(name).rpartition("[")[0]
        hint = (
            f"Give {tensor} whole, as a list or one number."
            if tensor in specs
            else suggestion(str(name), specs)
        )
        raise FeatureError(name, f"{model.name} has no input called {name}. {hint}")
    spec = specs[name]
    if isinstance(value, str):
        value = _cells_in(value, spec)
    cells = np.array(value, object if not isinstance(value, np.ndarray) else None)
    if cells.ndim > _MOST_AXES:
        raise FeatureError(name, f"{name} is given as lists nested more than {_MOST_AXES} deep.")
    try:
        values = numbers(cells.ravel(), spec.dtype).reshape(cells.shape)
        row = fitted(
            model,
            spec,
            np.full(spec.shape, values)[None] if not values.ndim else values[None],
            "the value given",
        )
    except CellError as error:
        raise FeatureError(name, f"{name} {error.problem}.") from None
    if spec == model.mask and not np.isin(row, (0, 1)).all():
        raise FeatureError(name, f"{name} is 1 for a legal candidate, or 0 for a masked one.")
    return row


def _cells_in(text: str, spec: TensorSpec) -> str | list[str]:
    """One number as a rule would read it, or a tensor's numbers with commas between them."""
    parts, joined = text.split(","), ungrouped(text)
    if len(parts) == 1 or (joined != text and len(parts) != spec.size):
        return _cell(text)
    if spec.size == 1:
        raise FeatureError(
            spec.name, f"{spec.name} takes one number, not {text}. Write a fraction with a point."
        )
    if joined != text:
        doubt = f"For {spec.name}, {text} may be one number or {len(parts)}."
        fix = f"Write {joined} for one, or put a space after each comma."
        if any(part.startswith("0") for part in parts):
            raise FeatureError(spec.name, f"{doubt} {fix}")
        warn_all([f"{doubt} It is taken as {len(parts)}. {fix}"])
    return list(map(_cell, parts))


def _cell(text: str) -> str:
    """The number in a form that no table's reader would doubt, as it would 1.000."""
    number = typed_number(text)
    if number is None or not number.is_finite():
        return text
    is_whole = number.adjusted() < _MOST_DIGITS and number == number.to_integral_value()
    return f"{number.to_integral_value():f}" if is_whole else str(number)


def typed_values(model: Model, values: Mapping[str, object]) -> Columns:
    """The given features as a single row. A named element overrides its packed input."""
    packed_first = sorted(values, key=lambda name: not model.advisor.elements_of(name))
    return model.advisor.unpacked({n: typed_value(model, n, values[n]) for n in packed_first})


def typed_row(model: Model, values: Mapping[str, object]) -> Columns:
    """Feeds for one row, in which omitted features are 0."""
    return {spec.name: spec.zeros(1) for spec in model.features} | typed_values(model, values)
