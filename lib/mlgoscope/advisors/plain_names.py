"""What people call LLVM's features, and how a sentence speaks of their values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlainName:
    """A feature's short name, and a clause for it where "the TITLE is 3" would read badly.

    In a clause, `{amount}` becomes "3 or more", `{s}` a plural's ending, and `{slot}` a candidate.
    """

    title: str
    clause: str = ""
    denial: str = ""
    """Only for a feature that is 0 or 1: the clause for 0. `clause` is then the one for 1."""
    ends: tuple[str, str] | None = None
    """Its lowest and highest values, where "the highest TITLE" would read badly."""


def _count(owner: str, thing: str) -> PlainName:
    return PlainName(f"{owner}'s {thing}s", f"the {owner} has {{amount}} {thing}{{s}}")


def _scaled_count(title: str, things: str) -> PlainName:
    return PlainName(title, ends=(f"the fewest {things}", f"the most {things}"))


def _flag(title: str, clause: str) -> PlainName:
    return PlainName(title, clause, clause.replace(" is ", " is not ", 1))


_LENGTH = PlainName("live range length", ends=("the shortest live range", "the longest live range"))
_EARLY, _LATE = "early in allocation", "late in allocation"

INLINER_NAMES = {
    "callee_basic_block_count": _count("callee", "block"),
    "callee_conditionally_executed_blocks": _count("callee", "conditional block"),
    "callee_users": _count("callee", "user"),
    "is_callee_avail_external": _flag(
        "callee is defined elsewhere", "the callee is defined elsewhere"
    ),
    "callee_embedding": PlainName("callee's embedding"),
    "caller_basic_block_count": _count("caller", "block"),
    "caller_conditionally_executed_blocks": _count("caller", "conditional block"),
    "caller_users": _count("caller", "user"),
    "is_caller_avail_external": _flag(
        "caller is defined elsewhere", "the caller is defined elsewhere"
    ),
    "caller_embedding": PlainName("caller's embedding"),
    "callsite_height": PlainName("height in the call graph"),
    "nr_ctant_params": _count("call", "constant argument"),
    "constant_args": _count("call", "known argument"),
    "constant_offset_ptr_args": _count("call", "fixed-offset pointer"),
    "callsite_cost": PlainName("negated cost of the call"),
    "last_call_to_static_bonus": _flag(
        "only call to a static callee", "it is the only call to a static callee"
    ),
    "cold_cc_penalty": _flag("callee is cold", "the callee is cold"),
    "inlining_default": PlainName(
        "heuristic's answer", "the heuristic would inline", "the heuristic would not inline"
    ),
    "cost_estimate": PlainName("estimated cost"),
    "threshold": PlainName("cost threshold"),
    "sroa_savings": PlainName("saving on stack variables"),
    "sroa_losses": PlainName("lost saving on stack variables"),
    "load_elimination": _count("callee", "repeated load"),
    "call_penalty": PlainName("cost of the callee's calls"),
    "call_argument_setup": PlainName("cost of indirect calls' arguments"),
    "load_relative_intrinsic": PlainName("cost of relative loads"),
    "lowered_call_arg_setup": PlainName("cost of inner calls' arguments"),
    "indirect_call_penalty": PlainName("cost of indirect calls"),
    "jump_table_penalty": PlainName("cost of jump tables"),
    "case_cluster_penalty": PlainName("cost of small switches"),
    "switch_default_dest_penalty": PlainName("cost of switches' range checks"),
    "switch_penalty": PlainName("cost of large switches"),
    "unsimplified_common_instructions": PlainName("cost of remaining instructions"),
    "num_loops": PlainName("cost of loops"),
    "dead_blocks": _count("callee", "dead block"),
    "simplified_instructions": _count("callee", "free instruction"),
    "is_multiple_blocks": PlainName(
        "callee branches", "the callee branches", "the callee does not branch"
    ),
    "nested_inlines": _count("call", "follow-on inline"),
    "nested_inline_cost_estimate": PlainName("cost of follow-on inlines"),
    "node_count": _count("module", "function"),
    "edge_count": _count("module", "call"),
}

EVICTION_NAMES = {
    "mask": _flag("slot is allowed", "{slot} is allowed"),
    "is_free": _flag("register is free", "{slot} is free"),
    "is_hint": _flag("register is preferred", "{slot} is the preferred register"),
    "is_local": PlainName(
        "one-block ranges",
        "{slot} has {amount} one-block range{s}",
        ends=("the fewest one-block ranges", "the most one-block ranges"),
    ),
    "max_stage": PlainName(
        "latest stage", ends=(f"ranges that are all {_EARLY}", f"a range {_LATE}")
    ),
    "min_stage": PlainName(
        "earliest stage", ends=(f"a range {_EARLY}", f"ranges that are all {_LATE}")
    ),
    "nr_urgent": _scaled_count("urgent eviction count", "urgent evictions"),
    "nr_broken_hints": _scaled_count("broken preference count", "broken preferences"),
    "nr_rematerializable": _scaled_count("recomputable range count", "recomputable ranges"),
    "nr_defs_and_uses": _scaled_count("definition and use count", "definitions and uses"),
    "weighed_reads_by_max": PlainName("read frequency"),
    "weighed_writes_by_max": PlainName("write frequency"),
    "weighed_read_writes_by_max": PlainName("read-and-write frequency"),
    "weighed_indvars_by_max": PlainName("loop counter frequency"),
    "hint_weights_by_max": PlainName("copy frequency"),
    "start_bb_freq_by_max": PlainName("first block's frequency"),
    "end_bb_freq_by_max": PlainName("last block's frequency"),
    "hottest_bb_freq_by_max": PlainName("hottest block's frequency"),
    "liverange_size": _LENGTH,
    "use_def_density": PlainName("spill weight"),
    "progress": PlainName("share of work left"),
}

PRIORITY_NAMES = {
    "li_size": _LENGTH,
    "stage": PlainName("allocation stage", ends=(f"a range {_EARLY}", f"a range {_LATE}")),
    "weight": PlainName("spill weight"),
}
