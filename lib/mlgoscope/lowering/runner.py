"""Run a pipeline's passes over one module. Runs in a worker, but for `read_journal`.

A pass may crash or hang, so what each one leaves goes to a file before the next one starts.
"""

import pickle
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mlgoscope.lowering.backends import MlirModule, opened
from mlgoscope.lowering.listing import Listing
from mlgoscope.lowering.pipelines import Pass
from mlgoscope.lowering.provenance import split_locations

Keep = Literal["stages", "outcome", "outline"]
"""Every stage; only the last; or that without its weights."""

GENERIC_OP = re.compile(r'^ *(?:%\S+ = )?"(\w+\.[\w.]+)"\(.*$', re.MULTILINE)
_WEIGHT_FIELDS = re.compile(
    r'(?:^ *"emitc\.field"\(\) <\{initial_value = dense.*\n)+', re.MULTILINE
)
_SYMBOL = re.compile(r'sym_name = "[^"]*"')


@dataclass(frozen=True)
class Snapshot:
    """The module after one pass, as the worker writes it to the journal."""

    listing: Listing
    origins: tuple[int, ...]
    ops: Counter[str]
    seconds: float = 0.0
    absent_anchor: str | None = None


def run_pipeline(
    text: str, passes: Sequence[Pass], mlir_opt: str | None, journal: Path, keep: Keep
) -> str:
    """The outcome, in generic form. The journal gets an entry for the input, and for each pass."""
    with journal.open("wb") as file, opened(text, mlir_opt) as module:
        # One pickler writes a constant once, however many snapshots hold it.
        pickler = pickle.Pickler(file)
        for entry in _snapshots(module, passes) if keep == "stages" else _progress(module, passes):
            pickler.dump(entry)
            file.flush()
        return module.outline() if keep == "outline" else module.generic()


def read_journal(journal: Path) -> list[Snapshot | None]:
    """The entries that were written whole."""
    entries = []
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), journal.open("rb") as file:
        unpickler = pickle.Unpickler(file)
        while True:
            entries.append(unpickler.load())
    return entries


def reprinted(text: str, generic: bool) -> str:
    """As the bundled MLIR prints it, without locations."""
    with opened(text) as module:
        return _unlocated(Listing.of(module.generic(), {}) if generic else module.pretty())[0].text


def _progress(module: MlirModule, passes: Sequence[Pass]) -> Iterator[None]:
    yield None
    for step in passes:
        _run(module, step)
        yield None


def _snapshots(module: MlirModule, passes: Sequence[Pass]) -> Iterator[Snapshot]:
    located, outline = module.pretty(), module.outline()
    snapshot = Snapshot(*_unlocated(located), _op_counts(outline))
    yield snapshot
    for step in passes:
        absent = _absent_anchor(step, outline)
        seconds = _run(module, step)
        before, located = located, module.pretty()
        if located != before:
            outline = module.outline()
            snapshot = Snapshot(*_unlocated(located), _op_counts(outline))
        yield replace(snapshot, seconds=seconds, absent_anchor=absent)


def _run(module: MlirModule, step: Pass) -> float:
    """The seconds that the pass took."""
    start = time.perf_counter()
    module.run(step)
    seconds = time.perf_counter() - start
    if step.name == "wrap-emitc-func-in-class":
        module.load(_with_sorted_weights(module.generic()))
    return seconds


def _with_sorted_weights(generic: str) -> str:
    """The pass lists them in the order of their addresses, which differs from run to run."""

    def in_order(fields: re.Match[str]) -> str:
        return "".join(sorted(fields[0].splitlines(keepends=True), key=_SYMBOL.findall))

    return _WEIGHT_FIELDS.sub(in_order, generic)


def _unlocated(located: Listing) -> tuple[Listing, tuple[int, ...]]:
    outline, origins = split_locations(located.outline)
    return replace(located, outline=outline), origins


def _op_counts(generic: str) -> Counter[str]:
    ops = Counter(GENERIC_OP.findall(generic))
    del ops["builtin.module"]
    return ops


def _absent_anchor(step: Pass, generic: str) -> str | None:
    """In generic text, an op is indented by two spaces for each op around it."""
    for depth, anchor in enumerate(step.anchors, 1):
        name = r"[\w.]+" if anchor == "any" else re.escape(anchor)
        if not re.search(rf'^ {{{2 * depth}}}(%\S+ = )?"{name}"\(.* \(\{{$', generic, re.MULTILINE):
            return anchor
    return None
