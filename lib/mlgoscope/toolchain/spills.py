"""The cost of a function's spills, reloads and copies, as the register allocator reports it."""

import re
from collections import defaultdict

CAVEAT = (
    "The cost counts spills, reloads and copies, each weighted by how often its block is expected"
    " to run. It estimates run time, and does not measure it."
)

# A loop has a remark of its own, under another name, and is also part of its function's.
_REMARK = re.compile(r"^Name: +SpillReloadCopies\n(?:.*\n)*?Function: +'?(.*?)'?$", re.MULTILINE)
_COST = re.compile(r"- Total\w+Cost: +'([^']+)'")


def spill_costs(remarks: bytes) -> dict[str, float]:
    costs: dict[str, float] = defaultdict(float)
    for document in remarks.decode(errors="replace").split("\n--- !"):
        if found := _REMARK.search(document):
            costs[found[1].partition(".llvm.")[0]] += sum(map(float, _COST.findall(document)))
    return dict(costs)
