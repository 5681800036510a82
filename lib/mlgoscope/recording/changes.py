"""Tables of what a policy changed in a build: in each module, function and stack frame."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

import pandas as pd

from mlgoscope.core.names import demangled
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.spill_cost import SpillCost

_BYTES = ("heuristic_bytes", "policy_bytes")
_BySymbol = Mapping[str, int]


@dataclass(frozen=True)
class FrameChanges:
    """What became of the functions' stack frames."""

    grown: pd.DataFrame
    """Those that grew, most first."""
    largest: dict[str, object] | None
    """The policy's largest, beside the plain build's."""

    @classmethod
    def of(cls, compiled: CompiledBuild) -> "FrameChanges":
        records = compiled.records.items()
        table = _table("module", [(n, r.heuristic.frames, r.policy.frames) for n, r in records])
        grown = table[(table["change"] > 0) & table["in_both"]].drop(columns="in_both")
        if table.empty:
            return cls(grown, None)
        function = table["function"].iloc[table["policy_bytes"].argmax()]
        return cls(grown, {"function": function, **{n: int(table[n].max()) for n in _BYTES}})

    @property
    def sentence(self) -> str:
        assert self.largest
        return (
            "Largest stack frame: {heuristic_bytes:,} bytes in the plain build, {policy_bytes:,} as"
            " decided, in {function}".format_map(self.largest)
        )


def of_modules(compiled: CompiledBuild) -> pd.DataFrame:
    columns = ["module", "rows", *_BYTES, "heuristic_text", "policy_text"]
    states = [asdict(record.state) for record in compiled.records.values()]
    return _by_growth(pd.DataFrame(states, columns=columns))


def of_functions(compiled: CompiledBuild) -> pd.DataFrame:
    sides = [(n, r.heuristic.functions, r.policy.functions) for n, r in compiled.records.items()]
    sizes = _table("module", sides).drop(columns="in_both")
    cost = compiled.spill_cost
    return with_costs(sizes, cost, ["module", "function"]) if cost else sizes


def with_costs(sizes: pd.DataFrame, cost: SpillCost, place: list[str]) -> pd.DataFrame:
    """The spill costs of each module or function beside its bytes, those that lost most first.

    They are joined by name, since a constructor's code and its remark may go by different symbols.
    """
    costs = cost.to_frame().set_index(place).select_dtypes("number").reset_index()
    both = pd.concat([costs, sizes]).groupby(place, sort=False).sum().reset_index()
    whole = [name for name in both if name not in place and "cost" not in str(name)]
    return both.astype(dict.fromkeys(whole, int)).sort_values(
        "cost_change", ascending=False, kind="stable", ignore_index=True
    )


def of_linked_functions(compiled: CompiledBuild) -> pd.DataFrame:
    """Each function's code in each target, where one that modules share counts once."""
    measured = compiled.measurement.measured
    sides = [(target.name, old.functions, new.functions) for target, old, new in measured]
    return _table("target", sides).drop(columns="in_both")


def _table(place: str, sides: Iterable[tuple[str, _BySymbol, _BySymbol]]) -> pd.DataFrame:
    """A row for each function of each module or target, given its bytes before and after."""
    rows = [
        (name, demangled(s), before.get(s, 0), after.get(s, 0), s in before and s in after)
        for name, before, after in sides
        for s in {**before, **after}
    ]
    return _by_growth(pd.DataFrame(rows, columns=[place, "function", *_BYTES, "in_both"]))


def _by_growth(frame: pd.DataFrame) -> pd.DataFrame:
    change = frame["policy_bytes"] - frame["heuristic_bytes"]
    frame.insert(list(frame).index("policy_bytes") + 1, "change", change)
    return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)
