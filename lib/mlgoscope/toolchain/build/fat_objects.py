"""Fat LTO objects, which hold both machine code and bitcode. Each link chooses which to use."""

import re
from collections.abc import Sequence

_LTO = re.compile(r"-flto(=.*)?|-fno-lto")
_FAT = re.compile(r"(-f|-Wl,--|--)(no-)?fat-lto-objects")
_LLD = re.compile(r"(-fuse-ld|--ld-path)=.*lld.*")


def is_fat(flags: Sequence[str]) -> bool:
    """Whether a compile writes such objects, or a link is told to read their bitcode."""
    return "no-" not in _last(_FAT, flags, "no-")


def takes_their_bitcode(link: Sequence[str], is_clang: bool) -> bool:
    """GCC's links do unless they are told not to. clang's need -flto, and lld one flag more."""
    lto = _last(_LTO, link, "")
    if not is_clang:
        return lto != "-fno-lto"
    if lto.startswith("-flto"):
        return is_fat(link) or not _last(_LLD, link, "")
    return is_fat([word for word in link if not word.startswith("-f")])


def _last(pattern: re.Pattern[str], words: Sequence[str], otherwise: str) -> str:
    return next((word for word in reversed(words) if pattern.fullmatch(word)), otherwise)
