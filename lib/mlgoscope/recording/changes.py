"""Tables of what a policy changed in a build: in each module, function and stack frame."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import pandas as pd

from mlgoscope.core.names import demangled
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.spill_cost import SpillCost

_BYTES = ("heuristic_bytes", "policy_bytes")


@dataclass(frozen=True)
class FrameChanges:
    """What became of the functions' stack frames."""

    grown: pd.DataFrame
    """Those that grew, most first."""
    largest: dict[str, object] | None
    """The policy's largest, beside the plain build's."""

    @classmethod
    def of(cls, compiled: CompiledBuild) -> "FrameChanges":
        rows = []
        for name, record in compiled.records.items():
            before, after = record.heuristic.frames, record.policy.frames
            in_both = [symbol in before and symbol in after for symbol in {**before, **after}]
            pairs = zip(_paired(name, before, after), in_both, strict=True)
            rows += [(*row, is_in_both) for row, is_in_both in pairs]
        table = _by_growth(pd.DataFrame(rows, columns=["module", "function", *_BYTES, "in_both"]))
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
    rows = [
        row
        for name, record in compiled.records.items()
        for row in _paired(name, record.heuristic.functions, record.policy.functions)
    ]
    sizes = _by_growth(pd.DataFrame(rows, columns=["module", "function", *_BYTES]))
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
    rows = [
        row
        for each in compiled.measurement.targets
        if each.before and each.after
        for row in _paired(each.name, each.before.functions, each.after.functions)
    ]
    return _by_growth(pd.DataFrame(rows, columns=["target", "function", *_BYTES]))


def _paired(
    place: str, before: Mapping[str, int], after: Mapping[str, int]
) -> Iterator[tuple[str, str, int, int]]:
    for name in {**before, **after}:
        yield place, demangled(name), before.get(name, 0), after.get(name, 0)


def _by_growth(frame: pd.DataFrame) -> pd.DataFrame:
    change = frame["policy_bytes"] - frame["heuristic_bytes"]
    frame.insert(list(frame).index("policy_bytes") + 1, "change", change)
    return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)
