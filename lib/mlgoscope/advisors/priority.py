"""Live range priority. Meanings follow MLRegAllocPriorityAdvisor.cpp."""

from mlgoscope.advisors.advisor import FLOAT32, MODEL_SELECTOR, Advisor, Feature, plainly_named
from mlgoscope.advisors.decisions import Score
from mlgoscope.advisors.plain_names import PRIORITY_NAMES

PRIORITY = Advisor(
    name="priority",
    task="in which order LLVM gives registers to a function's values",
    subject="live range",
    primer="A live range is the stretch of code in which a value is needed.",
    purpose=(
        "Allocation order. The greedy register allocator asks for a score for each live range, "
        "truncates it to an unsigned integer, and takes the highest from its queue first."
    ),
    features=plainly_named(
        PRIORITY_NAMES,
        Feature("li_size", "live range", "The summed length of the range's segments."),
        Feature("stage", "live range", "How far allocation has taken it: new, assign, split, …"),
        Feature("weight", "live range", "Its spill weight; infinite if it cannot spill.", FLOAT32),
    ),
    decision_name="priority",
    decision_kind=Score(unsigned=True),
    cost_remarks="regalloc",
    channel_flags=(
        "-regalloc-enable-priority-advisor=release",
        "-regalloc-priority-interactive-channel-base={base}",
    ),
    unfed=(MODEL_SELECTOR,),
)
