"""One eviction: the live ranges that hold the registers, and the one that wants one."""

from collections.abc import Sequence

from mlgoscope.explanations.explanation import Explanation
from mlgoscope.lessons.pictures.canvas import INK, Box, Picture
from mlgoscope.plots.style import BLUE, ORANGE, SKY

_LANE, _TOP = 40, 46
_MOMENT, _LONGEST = 350, 400


def live_ranges(explanation: Explanation, slots: Sequence[int]) -> Picture[frozenset[int]]:
    """`slots` are the ones to draw, masked or not. A click gives the new set of masked ones.

    A log holds each range's length and not its place, so all are centred on the conflict.
    """
    candidates, own = explanation.candidates().to_dict("records"), explanation.model.slots - 1
    masked = frozenset(slot for slot in slots if candidates[slot]["status"] == "masked")
    bottom = _TOP + _LANE * len(slots)
    picture: Picture[frozenset[int]] = Picture("Live ranges compete for registers", bottom + 4)
    picture.text((_MOMENT, 12), "Live ranges, along the function's instructions", is_bold=True)
    picture.text((_MOMENT, 32), "here they all need a register", is_faint=True)
    picture.line((_MOMENT, 42), (_MOMENT, bottom), is_dashed=True)
    for x, heading in ((630, "spill weight"), (710, "score")):
        picture.text((x, 32), heading, "end", is_faint=True)
    for index, slot in enumerate(slots):
        lane, row = Box(2, _TOP + _LANE * index, 896, _LANE - 5), candidates[slot]
        y, is_chosen = lane.at(0, 0.5)[1], row["status"] == "chosen"
        toggled = masked ^ {slot}
        # The compiler never asks without a legal slot.
        with picture.clickable(
            f"Mask slot {slot}, or undo that", toggled if len(toggled) < len(slots) else masked
        ):
            picture.box(lane, BLUE if is_chosen else INK, is_lit=is_chosen)
            name = "the new range" if slot == own else f"register in slot {slot}"
            picture.text(
                (12, y), name, "start", is_bold=slot not in masked, is_faint=slot in masked
            )
            half = max(4, _LONGEST * row["liverange_size"] / 2)
            colour = INK if slot in masked else ORANGE if slot == own else SKY
            picture.line((_MOMENT - half, y), (_MOMENT + half, y), colour=colour, width=14)
            picture.text((630, y), f"{row['use_def_density']:.3f}", "end")
            score = "lowest" if slot in masked else f"{row['score after masking']:.1f}"
            picture.text((710, y), score, "end")
            if slot in masked:
                picture.text((735, y), "masked", "start", is_faint=True)
            elif is_chosen:
                verdict = "wins: evict nothing" if slot == own else "wins: its range leaves"
                picture.text((735, y), verdict, "start", is_bold=True)
    return picture
