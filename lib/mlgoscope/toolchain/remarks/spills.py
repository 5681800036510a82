"""The cost of a function's spills, reloads and copies, as the register allocator reports it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

# A loop has a remark of its own, under another name, and is also part of its function's.
_IS_COST = re.compile(r"^Name: +SpillReloadCopies$", re.MULTILINE)
_FUNCTION = re.compile(r"^Function: +'?(.*?)'?$", re.MULTILINE)
_COST = re.compile(r"- Total\w+Cost: +'([^']+)'")
_HOTNESS = re.compile(r"^Hotness: +(\d+)$", re.MULTILINE)
_NAMESAKE = ".namesake."


def spill_costs(remarks: bytes) -> dict[str, float]:
    """For one call of each function."""
    return {
        function: sum(map(float, _COST.findall(remark)))
        for function, remark in _by_function(remarks).items()
    }


def call_counts(remarks: bytes) -> dict[str, int]:
    """How often the build's profile, if it has one, says that those functions were called."""
    return {
        function: int(found[1])
        for function, remark in _by_function(remarks).items()
        if (found := _HOTNESS.search(remark))
    }


def source_symbol(symbol: str) -> str:
    """Without the suffix by which ThinLTO, or `told_apart`, makes a static function unique."""
    return symbol.partition(".llvm.")[0].partition(_NAMESAKE)[0]


def told_apart(symbols: Iterable[str]) -> Iterator[str]:
    """A name for each mention of a function, given in the order of code generation.

    Mentions in a row are of one function. A name that comes back later is a static function of
    another module in the same ThinLTO link, and gets a number.
    """
    seen: Counter[str] = Counter()
    for symbol, mentions in groupby(symbols):
        name = source_symbol(symbol)
        seen[name] += 1
        yield from (name if seen[name] == 1 else f"{name}{_NAMESAKE}{seen[name]}" for _ in mentions)


def _by_function(remarks: bytes) -> dict[str, str]:
    """Where the allocator runs twice, as for RISC-V's vectors, its last remark covers both runs."""
    if b"SpillReloadCopies" not in remarks:
        return {}
    documents = remarks.decode(errors="replace").split("\n--- !")
    named = [(found[1], each) for each in documents if (found := _FUNCTION.search(each))]
    names = told_apart(symbol for symbol, _ in named)
    return {
        name: each for name, (_, each) in zip(names, named, strict=True) if _IS_COST.search(each)
    }
