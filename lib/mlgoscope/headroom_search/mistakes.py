"""The policy's mistakes: the calls where the best answer found is another, and what each costs."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.advisors.reserved import REWARD
from mlgoscope.core.names import demangled
from mlgoscope.core.numbers import share_text
from mlgoscope.headroom_search.search import Position
from mlgoscope.headroom_search.trials import Correction
from mlgoscope.models.model import Model
from mlgoscope.pricing.credit import CallGraph
from mlgoscope.pricing.rollouts import OF_THE_MODULE, Call, Rollout
from mlgoscope.rules.language import Conditions, matches
from mlgoscope.rules.search import RuleSearch
from mlgoscope.rules.wording import in_words

_FEWEST_FOR_A_RULE = 5
"""Any rule fits fewer mistakes than these."""


@dataclass(frozen=True)
class Mistake:
    """A call that the policy answers wrongly, or several that pay only together.

    Attributes:
        module, caller, callee, file, line: Where it is. Of several calls, the first.
        decision: The better answer: 1 to inline, 0 not to.
        bytes: What the better answer saves in the linked targets.
        calls: How many calls have to change for that.
        features: What the policy was told about the call, as `decide` and `explain` take it.
    """

    module: str
    caller: str
    callee: str
    file: str
    line: int
    decision: int
    bytes: int
    calls: int
    features: Mapping[str, int] = field(repr=False)
    rows: Mapping[str, Sequence[int]] = field(repr=False)
    """By module, its calls' rows in the best compile."""

    def to_dict(self) -> dict[str, object]:
        return {name: v for name, v in vars(self).items() if name not in ("features", "rows")}


def mistakes_in(best: Position, policy: Model, sources: Mapping[str, str]) -> list[Mistake]:
    """The costliest first. A correction that was undone, or that saved nothing, is none.

    `sources` names each module's. The modules of one source share their answers, and mistakes.
    """
    wrong = {
        name: {rollout.calls[row]: row for row in rollout.overridden}
        for name, rollout in best.rollouts.items()
    }
    graphs = {name: CallGraph(rollout) for name, rollout in best.rollouts.items()}
    corrections = [_with_cause(x, wrong[x.module], graphs[x.module]) for x in best.corrections]
    found = []
    for group in _paying_together(corrections, sources):
        rows: dict[str, set[int]] = defaultdict(set)
        for each in group:
            for call in wrong[each.module].keys() & each.calls:
                rows[each.module].add(wrong[each.module][call])
        if rows and (saved := round(sum(each.bytes for each in group))) > 0:
            ordered = {name: sorted(rows[name]) for name in sorted(rows)}
            found.append(_mistake(best.rollouts, ordered, saved, policy))
    return sorted(found, key=lambda each: (-each.bytes, each.module, each.line, each.callee))


def what_they_share(mistakes: Sequence[Mistake], rollouts: Mapping[str, Rollout]) -> str | None:
    """The conditions that set the costlier kind of mistake apart from the right answers."""
    if not mistakes:
        return None
    rows = _priced_rows(mistakes, rollouts)
    inlines = rows["lost"][rows["advised"]].sum() > rows["lost"].sum() / 2
    is_alike, lost = (rows["advised"] == inlines).to_numpy(), rows["lost"].to_numpy()
    conditions: Conditions = ()
    if np.count_nonzero(lost[is_alike]) >= _FEWEST_FOR_A_RULE:
        columns = {name: rows[name].to_numpy() for name in _features_among(rows)}
        conditions = RuleSearch(columns).grow(
            lost / lost[is_alike].sum(),
            is_alike,
            lambda share, count: share - count / is_alike.sum(),
            most=2,
        )
    chosen = is_alike & matches(conditions, columns) if conditions else is_alike
    share = lost[chosen].sum() / lost.sum()
    opening = f"{share_text(share)} of the lost bytes"
    if share > 0.5:
        opening = "All the lost bytes" if share == 1 else f"Most lost bytes ({share_text(share)})"
    kind = "were inlined" if inlines else "were not inlined"
    if not conditions:
        return f"{opening} are calls that {kind}."
    return (
        f"{opening} are calls that {kind} although {in_words(conditions, INLINER)}. That describes"
        f" {share_text(chosen.sum() / is_alike.sum())} of all the calls that {kind}."
    )


def unwinnable_bytes(
    mistakes: Sequence[Mistake], rollouts: Mapping[str, Rollout], priced: pd.DataFrame
) -> int:
    """Those that a policy could win only by losing as many at other calls with equal features.

    The module's two counts are left out. They tell calls apart, but say nothing about them.
    """
    if not (mistakes and len(priced)):
        return 0
    rows = _priced_rows(mistakes, rollouts).query("lost > 0")
    keys = [*_features_among(rows), "advised"]
    right = priced.assign(advised=priced[INLINER.decision_name] > 0).groupby(keys)[REWARD].sum()
    both = pd.concat([rows.groupby(keys)["lost"].sum(), right], axis=1, join="inner")
    return round(float(both.min(axis=1).sum()))


def _with_cause(correction: Correction, wrong: Collection[Call], graph: CallGraph) -> Correction:
    """Once another call is corrected, the policy may give these answers by itself, as it does when
    their callee has shrunk. Their bytes are then that call's."""
    if any(call in wrong for call in correction.calls):
        return correction
    callees = {call.callee for call in correction.calls}
    for functions in (callees, {call.caller for call in correction.calls}):
        for call in wrong:
            if call.callee in callees or functions & graph.holders([call.caller]):
                return replace(correction, calls=[call])
    return correction


def _paying_together(
    corrections: Iterable[Correction], sources: Mapping[str, str]
) -> Iterator[list[Correction]]:
    """Those that changed the same call, or the fate of the same inline function, are one."""
    group_of: dict[Hashable, list[Correction]] = {}
    for each in corrections:
        joined = {id(group_of[key]): group_of[key] for key in each.keys(sources) if key in group_of}
        group = [*(other for own in joined.values() for other in own), each]
        group_of |= {key: group for member in group for key in member.keys(sources)}
    yield from {id(group): group for group in group_of.values()}.values()


def _mistake(
    rollouts: Mapping[str, Rollout], rows: Mapping[str, list[int]], saved: int, policy: Model
) -> Mistake:
    module = next(iter(rows))
    first = rollouts[module].rows.iloc[rows[module][0]]
    return Mistake(
        module,
        demangled(first["caller"]),
        demangled(first["callee"]),
        first["file"],
        int(first["line"]),
        int(rollouts[module].decisions[rows[module][0]]),
        saved,
        sum(map(len, rows.values())),
        {spec.name: int(first[spec.name]) for spec in policy.features if spec.name in first},
        rows,
    )


def _priced_rows(mistakes: Sequence[Mistake], rollouts: Mapping[str, Rollout]) -> pd.DataFrame:
    """Every decision, with what the policy `advised`, and the bytes that it `lost` by that."""
    lost = {name: np.zeros(len(each.rows)) for name, each in rollouts.items()}
    for mistake in mistakes:
        for module, rows in mistake.rows.items():
            lost[module][rows] += mistake.bytes / mistake.calls
    return pd.concat(
        each.rows.assign(advised=each.margins > 0, lost=lost[name])
        for name, each in rollouts.items()
        if len(each.rows)
    )


def features_of_a_call(names: Iterable[str]) -> list[str]:
    return [name for name in names if name in INLINER.by_name and name not in OF_THE_MODULE]


def _features_among(rows: pd.DataFrame) -> list[str]:
    return [name for name in features_of_a_call(rows.columns) if name != INLINER.default]
