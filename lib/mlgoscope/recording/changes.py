"""Tables of what a policy changed in a recording: in each module, function and stack frame."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict

import pandas as pd

from mlgoscope.core.names import demangled
from mlgoscope.corpus.recording_format import Compiled, ModuleRecord
from mlgoscope.recording.spill_cost import SpillCost
from mlgoscope.recording.targets import LinkedTarget

_BYTES = ("heuristic_bytes", "policy_bytes")


def of_modules(modules: Iterable[Compiled]) -> pd.DataFrame:
    columns = ["module", "rows", *_BYTES, "heuristic_text", "policy_text"]
    return _by_growth(pd.DataFrame(map(asdict, modules), columns=columns))


def of_functions(records: Iterable[ModuleRecord]) -> pd.DataFrame:
    rows = [
        row for r in records for row in _paired(r.module, r.heuristic.functions, r.policy.functions)
    ]
    return _by_growth(pd.DataFrame(rows, columns=["module", "function", *_BYTES]))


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


def of_linked_functions(targets: Iterable[LinkedTarget]) -> pd.DataFrame:
    rows = [
        row
        for each in targets
        if each.heuristic and each.policy
        for row in _paired(each.target.name, each.heuristic.functions, each.policy.functions)
    ]
    return _by_growth(pd.DataFrame(rows, columns=["target", "function", *_BYTES]))


def of_frames(records: Iterable[ModuleRecord]) -> pd.DataFrame:
    rows = []
    for record in records:
        before, after = record.heuristic.frames, record.policy.frames
        for name, row in zip(
            {**before, **after}, _paired(record.module, before, after), strict=True
        ):
            rows.append((*row, name in before and name in after))
    return _by_growth(pd.DataFrame(rows, columns=["module", "function", *_BYTES, "is_in_both"]))


def _paired(
    place: str, before: Mapping[str, int], after: Mapping[str, int]
) -> Iterator[tuple[str, str, int, int]]:
    for name in {**before, **after}:
        yield place, demangled(name), before.get(name, 0), after.get(name, 0)


def _by_growth(frame: pd.DataFrame) -> pd.DataFrame:
    change = frame["policy_bytes"] - frame["heuristic_bytes"]
    frame.insert(list(frame).index("policy_bytes") + 1, "change", change)
    return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)
