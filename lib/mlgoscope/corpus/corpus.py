"""A corpus: rows, with the ways in which users look at them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from mlgoscope.advisors import Advisor
from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.rows import Part, Rows
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.ir.specs import Columns


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(Rows, Reportable):
    """Logged decisions and their features. `load_corpus` makes one, and `len` counts its rows.

    Attributes:
        name: The files' or the sample's name.
        features: Each logged feature's type and shape, by its name.
        warnings: What was wrong with the files.
        skipped: The files in its folders that hold no rows.
    """

    def survey(self) -> Survey:
        """Aggregates of the logged decisions, as on the Corpus page."""
        return Survey(self)

    def read_as(self, advisor: Advisor) -> "Corpus":
        """The same rows in a user's advisor's terms: its decision, and its names for elements."""
        if not advisor.is_users or advisor == self.advisor:
            return self
        names = (*advisor.by_name, advisor.decision_name)
        spelled = {column: name for name in names if (column := self.column_for(name))}
        if self.advisor.is_generic and advisor.decision_name not in spelled.values():
            spelled.setdefault(self.advisor.decision_name, advisor.decision_name)
        specs = [replace(spec, name=spelled.get(name, name)) for name, spec in self.specs.items()]
        coverage: Counter[str] = Counter()
        for column, spec in zip(self.specs, specs, strict=True):
            elements = advisor.elements_of(spec.name)
            if elements and len(elements) != spec.size:
                raise MlgoscopeError(
                    f"{column} is {spec} in {self.name}, but the {advisor.name} advisor names"
                    f" {len(elements)} elements for it."
                )
            coverage.update(dict.fromkeys(elements or [spec.name], self.coverage[column]))

        def read(part: Part) -> Iterator[Columns]:
            for batch in part.batches(self.specs):
                yield advisor.unpacked({spelled.get(n, n): v for n, v in batch.items()})

        return replace(
            self,
            advisor=advisor,
            specs={spec.name: spec for spec in advisor.unpacked_specs(specs)},
            coverage=coverage,
            parts=tuple(Part(part.rows, partial(read, part)) for part in self.parts),
            digest=cache.digest(self.digest, advisor),
        )

    def _report(self) -> Iterator[Block]:
        yield Heading(f"{self.name}: {counted(len(self), f'{self.advisor.name} row')}")
        yield f"{counted(len(self.features), 'feature')}, from {counted(self.file_count, 'file')}."
        yield from self.warnings
