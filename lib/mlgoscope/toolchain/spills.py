"""The cost of a function's spills, reloads and copies, as the register allocator reports it."""

import re
from collections import defaultdict
from collections.abc import Iterator

# A loop has a remark of its own, under another name, and is also part of its function's.
_REMARK = re.compile(r"^Name: +SpillReloadCopies\n(?:.*\n)*?Function: +'?(.*?)'?$", re.MULTILINE)
_COST = re.compile(r"- Total\w+Cost: +'([^']+)'")
_HOTNESS = re.compile(r"^Hotness: +(\d+)$", re.MULTILINE)


def spill_costs(remarks: bytes) -> dict[str, float]:
    """For one call of each function."""
    costs: dict[str, float] = defaultdict(float)
    for function, document in _by_function(remarks):
        costs[function] += sum(map(float, _COST.findall(document)))
    return dict(costs)


def call_counts(remarks: bytes) -> dict[str, int]:
    """How often the build's profile, if it has one, says that those functions were called."""
    return {
        function: int(found[1])
        for function, document in _by_function(remarks)
        if (found := _HOTNESS.search(document))
    }


def source_symbol(symbol: str) -> str:
    """Without the suffix by which ThinLTO makes a static function's name unique."""
    return symbol.partition(".llvm.")[0]


def _by_function(remarks: bytes) -> Iterator[tuple[str, str]]:
    for document in remarks.decode(errors="replace").split("\n--- !"):
        if found := _REMARK.search(document):
            yield source_symbol(found[1]), document
