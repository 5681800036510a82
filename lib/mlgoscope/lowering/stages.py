"""The result of lowering a model."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import pandas as pd

from mlgoscope.core.files import SIGNATURE, StrPath, is_ours, write_texts
from mlgoscope.core.line_diff import hunks, runs
from mlgoscope.core.report import Block, Code, Heading, Reportable, shorten_literals
from mlgoscope.lowering.header import CppHeader, Footprint
from mlgoscope.lowering.listing import Listing
from mlgoscope.lowering.pass_notes import PASS_NOTES, UNKNOWN_PASS
from mlgoscope.lowering.pipelines import Pass
from mlgoscope.lowering.provenance import UNTRACED


@dataclass(frozen=True, repr=False)
class Stage(Reportable):
    """The module as one pass left it."""

    index: int
    step: Pass
    listing: Listing
    origins: tuple[int, ...]
    """For each line, the index of the TOSA op that it came from, or -1."""
    ops: Counter[str]
    seconds: float
    changed: bool
    absent_anchor: str | None = None
    """The op that the pass is nested in, if the module has none. MLIR then skips it silently."""

    @property
    def name(self) -> str:
        return self.step.name

    @property
    def text(self) -> str:
        """The whole module, weights included. It is put together on each use."""
        return self.listing.text

    @property
    def description(self) -> str:
        return PASS_NOTES.get(self.name, UNKNOWN_PASS)

    @property
    def title(self) -> str:
        return f"{self.index:02d}-{self.name}"

    @property
    def skipped(self) -> str | None:
        """Why the pass never ran, if so."""
        if self.absent_anchor is None:
            return None
        return (
            f"{self.name} (line {self.step.line} of the pipeline) never ran: it is nested in"
            f" {self.absent_anchor}, and the module has no such op there."
        )

    @property
    def facts(self) -> str:
        if self.skipped or not self.index:
            return self.skipped or ""
        outcome = "changed the IR" if self.changed else "changed nothing"
        return f"It runs on {self.step.scope}, took {self.seconds * 1000:.1f} ms, and {outcome}."

    @property
    def dialects(self) -> Counter[str]:
        return Counter(op.partition(".")[0] for op in self.ops.elements())

    def _report(self) -> Iterator[Block]:
        yield Heading(f"Stage {self.index}: {self.name}")
        yield f"{self.description} {self.facts}"
        yield Code(self.text, "mlir")


@dataclass(frozen=True, repr=False)
class Lowering(Reportable):
    """A model on its way to C++. `lower` makes one.

    Attributes:
        stages: The input, and the module after each pass.
        cpp: The header, or None, in which case `failure` says why.
        footprint: The bytes of weights and stack, and the heap allocations of one decision.
    """

    pipeline: str
    """A pipeline's name, or "edited"."""
    mlir: str
    """Which MLIR produced the stages."""
    stages: tuple[Stage, ...]
    header: CppHeader | None = None
    failure: str | None = None
    """Why there is no C++."""
    failed_step: Pass | None = None
    notes: tuple[str, ...] = ()

    @property
    def cpp(self) -> str | None:
        return self.header.text if self.header else None

    @property
    def failed_line(self) -> int | None:
        """The line of the pipeline at which a pass failed."""
        return self.failed_step.line if self.failed_step else None

    @property
    def footprint(self) -> Footprint | None:
        return self.header.footprint if self.header else None

    @property
    def llvm_objection(self) -> str | None:
        """Why LLVM could not use the outcome, if it could not."""
        if self.cpp is None:
            return self.failure
        if "reflectionMap" not in self.cpp:
            return (
                "The class has no reflectionMap, because the inputs lack tf_saved_model.index_path."
            )
        return None

    @property
    def traced_share(self) -> float:
        """Of the lines of operator(), the share whose TOSA op is known."""
        if self.header is None:
            return 0.0
        lines = self.header.text.split("\n")
        start = next((number for number, line in enumerate(lines) if "operator()" in line), 0)
        body = self.header.origins[start:]
        return sum(origin != UNTRACED for origin in body) / len(body)

    @property
    def stops_early(self) -> bool:
        """Whether an edited pipeline ran to its end without aiming for C++."""
        return (
            self.pipeline == "edited"
            and not self.failed_line
            and "emitc" not in self.stages[-1].dialects
        )

    def diff(self, index: int) -> str:
        """What the pass before stage `index` changed, ignoring how values are numbered."""
        before, after = (
            shorten_literals(self.stages[i].text).splitlines() for i in (max(0, index - 1), index)
        )
        old, new = ([re.sub(r"%[\w#]+", "%", line) for line in lines] for lines in (before, after))
        signed = []
        for run in runs(old, new):
            signed += [f"-{line}" for line in before[run.before] if not run.is_equal]
            signed += [f"{' ' if run.is_equal else '+'}{line}" for line in after[run.after]]
        numbers = list(accumulate((line[0] != "-" for line in signed), initial=1))
        lines = []
        for hunk in hunks([line[0] != " " for line in signed]):
            lines += [f"// line {numbers[hunk.start]}", *signed[hunk]]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            [
                (s.index, s.name, s.step.scope, s.changed, s.ops.total(), s.seconds * 1000)
                for s in self.stages
            ],
            columns=["stage", "pass", "runs on", "changed", "ops", "ms"],
        )

    def files(self) -> Mapping[str, str]:
        return _Joined(self._pieces())

    def save(self, folder: StrPath) -> None:
        """Write each stage and model.h, and remove what an earlier lowering left there."""
        folder, files = Path(folder), self._pieces()
        write_texts(folder, files)
        for path in (*folder.glob("[0-9][0-9]*-*.mlir"), *folder.glob("model.h")):
            if path.name not in files and path.stat().st_size and is_ours(path):
                path.unlink()

    def _pieces(self) -> dict[str, list[str]]:
        files = {
            f"{stage.title}.mlir": [f"// {SIGNATURE}: after {stage.step}\n", *stage.listing.pieces]
            for stage in self.stages
        }
        return files | ({"model.h": [self.header.text]} if self.header else {})

    def _report(self) -> Iterator[Block]:
        yield Heading(f"The {self.pipeline} pipeline, on {self.mlir}")
        yield from self.notes
        yield self.to_frame()
        if self.failure:
            yield self.failure
        elif self.footprint:
            yield f"The C++ has {self.footprint}"


class _Joined(Mapping[str, str]):
    """Files' texts by name, each made on request, since every one holds all the weights."""

    def __init__(self, pieces: dict[str, list[str]]) -> None:
        self._pieces = pieces

    def __getitem__(self, name: str) -> str:
        return "".join(self._pieces[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._pieces)

    def __len__(self) -> int:
        return len(self._pieces)
