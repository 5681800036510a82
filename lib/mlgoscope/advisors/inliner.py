"""The inliner. Meanings follow InlineCost.cpp and MLInlineAdvisor.cpp."""

from mlgoscope.advisors.advisor import (
    FLOAT32,
    MODEL_SELECTOR,
    Advisor,
    Embedding,
    Feature,
    Heuristic,
    plainly_named,
)
from mlgoscope.advisors.decisions import Choice
from mlgoscope.advisors.plain_names import INLINER_NAMES

_MEANINGS = {
    "callee": {
        "callee_basic_block_count": "Basic blocks in the called function.",
        "callee_conditionally_executed_blocks": (
            "Blocks of the callee that a conditional branch or a switch leads to."
        ),
        "callee_users": (
            "Uses of the callee in this module, plus one if other modules can see it. At 1, "
            "inlining lets the callee be deleted."
        ),
        "is_callee_avail_external": (
            "1 if the callee is available_externally: its body is here only to be inlined."
        ),
    },
    "caller": {
        "caller_basic_block_count": "Basic blocks in the calling function, as it stands now.",
        "caller_conditionally_executed_blocks": (
            "Blocks of the caller that a conditional branch or a switch leads to."
        ),
        "caller_users": "Uses of the caller in this module, plus one if other modules can see it.",
        "is_caller_avail_external": (
            "1 if the caller is available_externally, and so will not be emitted."
        ),
    },
    "call site": {
        "callsite_height": "How far the caller stood above the call graph's leaves at the start.",
        "nr_ctant_params": "Arguments of this call that are constants.",
        "constant_args": "Arguments that the cost analysis could treat as constants.",
        "constant_offset_ptr_args": "Pointer arguments that are a base plus a constant offset.",
        "callsite_cost": "The cost of the call and its arguments, negated: inlining saves it.",
        "last_call_to_static_bonus": "1 if this is the only call to a function with local linkage.",
        "cold_cc_penalty": "1 if the callee has the cold calling convention.",
        "inlining_default": "What LLVM's heuristic would do here: 1 to inline. Sent on request.",
    },
    "cost analysis": {
        "cost_estimate": (
            "The heuristic's full estimate of the growth, at about 5 an instruction. The last "
            "call to a static function earns a bonus that takes it to about -15,000."
        ),
        "threshold": (
            "The feature analysis's own threshold. It starts small and falls with each block "
            "analysed; it is not the one that the heuristic compares with."
        ),
        "sroa_savings": "Cost of instructions that vanish if the caller's allocas can be split up.",
        "sroa_losses": "Such savings that were lost, because a use keeps the alloca in memory.",
        "load_elimination": (
            "Counts loads that repeat an earlier one; set to 1 when a write rules that out."
        ),
        "call_penalty": "A fixed penalty for each real call left in the callee's body.",
        "call_argument_setup": "Cost of the arguments of the callee's unresolved indirect calls.",
        "load_relative_intrinsic": "Cost of the callee's llvm.load.relative calls.",
        "lowered_call_arg_setup": "Cost of the arguments of the real calls in the callee's body.",
        "indirect_call_penalty": "Meant for indirect calls; the analysis never sets it.",
        "jump_table_penalty": "Cost of the callee's switches that become jump tables.",
        "case_cluster_penalty": "Cost of switches with up to three clusters of cases.",
        "switch_default_dest_penalty": "Cost of the range check that guards a jump table.",
        "switch_penalty": "Cost of larger switches that become trees of comparisons.",
        "unsimplified_common_instructions": (
            "Cost of the callee's instructions that this call's arguments do not simplify away."
        ),
        "num_loops": (
            "A fixed penalty for each live outermost loop in the callee, if the caller is minsize."
        ),
        "dead_blocks": "Blocks of the callee that this call's arguments make unreachable.",
        "simplified_instructions": "Instructions of the callee that fold away or are free here.",
        "is_multiple_blocks": "1 if a live block of the callee branches more than one way.",
        "nested_inlines": "Indirect calls in the callee that would become direct and inlinable.",
        "nested_inline_cost_estimate": "The summed cost of inlining those calls too.",
    },
    "module": {
        "node_count": "Functions now defined in the module.",
        "edge_count": "Direct calls now left between the module's defined functions.",
    },
}

INLINER = Advisor(
    name="inliner",
    task="which function calls LLVM inlines, to make a program smaller",
    subject="call",
    primer="A call goes from a caller to a callee, whose users are the places that refer to it.",
    changes=("no longer inlined", "now inlined"),
    purpose=(
        "Inlining for size. For each call site that may be inlined, and need not be, LLVM asks "
        "whether to replace the call by the callee's body."
    ),
    features=plainly_named(
        INLINER_NAMES,
        *(
            Feature(name, group, meaning)
            for group, meanings in _MEANINGS.items()
            for name, meaning in meanings.items()
        ),
        *(
            Feature(
                f"{side}_embedding",
                side,
                f"The {side}'s IR2Vec vector, if enabled.",
                FLOAT32,
                is_vector=True,
                enabling_flag="-ml-inliner-ir2vec-vocab-file=VOCABULARY.json",
            )
            for side in ("callee", "caller")
        ),
    ),
    decision_name="inlining_decision",
    decision_kind=Choice(("do not inline", "inline")),
    channel_flags=("-enable-ml-inliner=release", "-inliner-interactive-channel-base={base}"),
    heuristic=Heuristic(
        feature="inlining_default",
        flag="-inliner-interactive-include-default",
        uncapping_flag="-ml-advisor-size-increase-threshold=1e6",
        displaced_feature="callee_basic_block_count",
    ),
    call_site_remarks="inline-ml",
    embedding=Embedding("inliner", ("-enable-ml-inliner=release", "-mlgo-model={name}")),
    unfed=(MODEL_SELECTOR,),
)
