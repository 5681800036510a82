"""Along one variable, the value nearest to the present one at which the decision flips."""

from collections.abc import Callable

import numpy as np

from mlgoscope.ir.specs import Array, DType

Probe = Callable[[Array], tuple[Array, Array]]
"""For each value, whether it flips the decision, and how far the old winner still leads."""

_PARTS = 32
_DIPS = 4
_DIP_ROUNDS = 4


def nearest_flip(probe: Probe, start: Array, values: Array, has_gaps: bool) -> Array | None:
    """`values` ascend. `has_gaps` says that the model can turn and turn back between two."""
    best = None
    for outward in (values[values >= start], values[values <= start][::-1]):
        if best is not None:
            # One value more, since the flip may lie between it and the one before.
            reach = np.count_nonzero(_distances(outward, start) < _distances(best, start))
            outward = outward[: reach + 1]
        hit = _first_flip(probe, outward, _DIP_ROUNDS if has_gaps else 0)
        if hit is not None and (best is None or _distances(hit, start) < _distances(best, start)):
            best = hit
    return best


def spread(start: Array, end: Array, steps: int, dtype: DType) -> Array:
    """Even steps from `start` to `end`, and finer ones near `start`. Few integers all appear."""
    span = float(end) - float(start)
    if dtype.kind != "f" and abs(span) <= steps:
        return np.arange(min(int(start), int(end)), max(int(start), int(end)) + 1).astype(dtype)
    shares = np.concatenate([np.arange(1, steps) / steps, np.geomspace(1e-9, 1, steps // 4)])
    values = float(start) * (1 - shares) + float(end) * shares
    return np.asarray(values[(values > min(start, end)) & (values < max(start, end))].astype(dtype))


def _distances(values: Array, start: Array) -> Array:
    return np.asarray(np.abs(np.asarray(values, np.float64) - float(start)))


def _first_flip(probe: Probe, line: Array, dip_rounds: int) -> Array | None:
    """Try the whole line, then divide the gaps that matter until they hold no more values."""
    if not len(line):
        return None
    descends = line[0] > line[-1]
    flips, leads = probe(line)
    while True:
        end = int(flips.argmax()) + 1 if flips.any() else len(line)
        line, flips, leads = line[:end], flips[:end], leads[:end]
        gaps = _beside_dips(leads) if dip_rounds > 0 else []
        if flips[-1] and end > 1:
            gaps.append(end - 2)
        fresh = np.setdiff1d(
            np.array([v for gap in gaps for v in _between(line[gap], line[gap + 1])], line.dtype),
            line[[*gaps, *(gap + 1 for gap in gaps)]],
        )
        if not len(fresh):
            return line[-1] if flips[-1] else None
        tried = zip((line, flips, leads), (fresh, *probe(fresh)), strict=True)
        line, flips, leads = map(np.concatenate, tried)
        order = np.argsort(line, kind="stable")[:: -1 if descends else 1]
        line, flips, leads = line[order], flips[order], leads[order]
        dip_rounds -= 1


def _beside_dips(leads: Array) -> list[int]:
    """Where the lead falls and rises again, a narrow flip may lie between the values tried."""
    dips = 1 + np.flatnonzero((leads[1:-1] < leads[:-2]) & (leads[1:-1] <= leads[2:]))
    deepest = dips[np.argsort(leads[dips], kind="stable")[:_DIPS]]
    return [*(deepest - 1), *deepest]


def _between(near: Array, far: Array) -> list[float]:
    """Includes the neighbour of `far`, which settles a bucket's edge at once."""
    if near.dtype.kind == "f":
        shares = np.arange(1, _PARTS) / _PARTS
        return [*(float(near) * (1 - shares) + float(far) * shares), np.nextafter(far, near).item()]
    first, last = int(near), int(far)
    parts = [first + (last - first) * part // _PARTS for part in range(1, _PARTS)]
    return [*parts, last - 1 if last > first else last + 1]
