"""The query that ranks modules, functions or callees."""

from mlgoscope.core.errors import MlgoscopeError, suggestion
from mlgoscope.corpus.survey.filters import disagrees

ENOUGH_ROWS = 20
"""A share of fewer rows than this is mostly luck, and is ranked after the others."""

_KEYS = {"module": "module", "function": 'module, "function"', "callee": "callee"}
_MEASURES = ("count", "share", "reward", "loss")


def ranking_query(
    by: str, reference: str | None, measure: str, idle: int | None, most: int
) -> tuple[str, str]:
    """What to select, and what follows the filter. `idle` is the outcome that does not act."""
    if by not in _KEYS:
        raise MlgoscopeError(f"Rows cannot be ranked by {by}. {suggestion(by, _KEYS)}")
    if measure not in _MEASURES:
        raise MlgoscopeError(
            f"A ranking cannot measure {measure}. {suggestion(measure, _MEASURES)}"
        )
    keys, differs = _KEYS[by], disagrees(reference) if reference else "false"
    selected = f"{keys}, count(*) AS rows, count(*) FILTER ({differs}) AS disagreeing"
    if measure == "count":
        order = "disagreeing DESC"
    elif measure == "reward":
        selected += f", {reward_lost(differs)} AS reward"
        order = f"{reward_lost(differs)} DESC"
    elif measure == "loss":
        selected += ", -avg(reward) AS loss"
        order = "loss DESC NULLS LAST"
    elif reference:
        order = _by_share("disagreeing")
    elif idle is not None:
        selected += f", count(*) FILTER (outcome <> {idle}) AS acting"
        order = _by_share("acting")
    else:
        raise MlgoscopeError('Scores have no share to rank by. Use the measure "count".')
    return selected, f"GROUP BY {keys} ORDER BY {order}, rows DESC, {keys} LIMIT {int(most)}"


def reward_lost(differs: str) -> str:
    return f"coalesce(sum(reward) FILTER ({differs} AND isfinite(reward)), 0)"


def _by_share(part: str) -> str:
    return f"{part} > 0 AND count(*) >= {ENOUGH_ROWS} DESC, {part} / count(*) DESC"
