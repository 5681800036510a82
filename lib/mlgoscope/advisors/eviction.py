"""Register eviction. Meanings follow MLRegAllocEvictAdvisor.cpp."""

from mlgoscope.advisors.advisor import (
    FLOAT32,
    INT64,
    MODEL_SELECTOR,
    Advisor,
    Embedding,
    Feature,
    Width,
    plainly_named,
)
from mlgoscope.advisors.decisions import Slot
from mlgoscope.advisors.plain_names import EVICTION_NAMES

_COUNTS = {
    "mask": "1 if this slot may be chosen. Every feature of a masked slot is 0.",
    "is_free": "1 if no live range would have to leave this register.",
    "is_hint": "1 if the range being allocated would prefer this register.",
    "is_local": (
        "How many of the ranges to evict lie within one block, when the range being allocated "
        "does too."
    ),
    "max_stage": "The latest allocation stage (new, assign, split, …) among the ranges to evict.",
    "min_stage": "The earliest allocation stage among the ranges to evict.",
}

_SCALED = {
    "nr_urgent": "Ranges that may be evicted only because the one being allocated cannot spill.",
    "nr_broken_hints": "Ranges to evict that sit in the register they prefer.",
    "nr_rematerializable": "Ranges to evict whose values can be recomputed instead of reloaded.",
    "nr_defs_and_uses": "Definitions and uses in the ranges to evict.",
    "weighed_reads_by_max": "Instructions that only read them, weighted by block frequency.",
    "weighed_writes_by_max": "Instructions that only write them, weighted by block frequency.",
    "weighed_read_writes_by_max": "Instructions that read and write them, weighted likewise.",
    "weighed_indvars_by_max": "Writes that look like a loop counter's update, weighted likewise.",
    "hint_weights_by_max": "Copies that hint at a register for them, weighted likewise.",
    "start_bb_freq_by_max": "Frequency of the block where the first of the ranges starts.",
    "end_bb_freq_by_max": "Frequency of the block where the last of the ranges ends.",
    "hottest_bb_freq_by_max": "Frequency of the hottest block that touches the ranges.",
    "liverange_size": "Distance from the ranges' first start to their last end.",
    "use_def_density": (
        "The largest spill weight among the ranges. It is infinite for one that cannot spill, "
        "which scaling turns into NaN."
    ),
}

EVICTION = Advisor(
    name="eviction",
    task="which register LLVM clears when a value needs one and none is free",
    subject="eviction",
    primer=(
        "A slot is a register that could be cleared, or the choice to clear none. A live range is "
        "the stretch of code in which a value is needed. Its spill weight says how costly it would "
        "be to keep that value in memory."
    ),
    purpose=(
        "Register eviction. When the greedy allocator finds no free register for a live range, it "
        "asks which register to clear. Each slot is a register, except the last, which is the "
        "live range being allocated; choosing it evicts nothing."
    ),
    features=plainly_named(
        EVICTION_NAMES,
        *(Feature(name, "candidate", text, INT64, True) for name, text in _COUNTS.items()),
        *(
            Feature(name, "candidate", f"{text} Divided by the largest slot's.", FLOAT32, True)
            for name, text in _SCALED.items()
        ),
        Feature(
            "progress",
            "function",
            "The allocator's queue length over its initial length. It falls as work is done.",
            FLOAT32,
        ),
    ),
    decision_name="index_to_evict",
    decision_kind=Slot("mask", verb="evict", can_decline=True),
    cost_remarks="regalloc",
    channel_flags=(
        "-regalloc-enable-advisor=release",
        "-regalloc-evict-interactive-channel-base={base}",
    ),
    embedding=Embedding(
        "regalloc", ("-regalloc-enable-advisor=release", "-regalloc-mlgo-model={name}")
    ),
    width=Width(33, "-mlregalloc-num-allocatable-regs={registers}"),
    unfed=(MODEL_SELECTOR,),
)
