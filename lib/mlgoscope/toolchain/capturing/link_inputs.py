"""The files that a link reads, found as its linker finds them.

Asking the linker would add a flag to the user's own command, and not every linker has one.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from mlgoscope.toolchain.build.link_commands import LinkCommand, library_files
from mlgoscope.toolchain.build.shell import located

_STATIC = ("-Bstatic", "-dn", "-non_shared")
_DYNAMIC = ("-Bdynamic", "-dy", "-call_shared")
_LARGEST_SCRIPT = 1 << 20
_NAMED_BY_SCRIPT = re.compile(rb"\b(?:INPUT|GROUP|STARTUP)\s*\(((?:[^()]|\([^()]*\))*)\)")


def files_read_by(link: LinkCommand, library_path: str) -> list[Path]:
    """Those that exist, but for the libraries that it finds in the system's folders."""
    folders = [*link.library_folders, *filter(None, library_path.split(os.pathsep))]
    words = [*(word.text for word in link.words), *link.coff_libraries]
    return list(dict.fromkeys(_found(words, link.directory, folders, set())))


def _found(
    words: Sequence[str], directory: Path, folders: Sequence[str], scripts: set[Path]
) -> Iterator[Path]:
    is_static = "-static" in words
    for before, word in pairwise(["", *words]):
        is_static = word in _STATIC or (is_static and word not in _DYNAMIC)
        if before in ("-soname", "--soname", "-h", "-install_name"):
            continue
        if library := re.fullmatch(r"(?:-l ?|--library[= ])(.+)", _joined(before, word)):
            names = [
                f"{d}/{file}" for d in folders for file in library_files(library[1], is_static)
            ]
        else:
            name = re.sub(r"^(-T|--script=)", "", word)
            names = [name, *(f"{folder}/{name}" for folder in folders)]
        paths = (located(directory, name) for name in names)
        if path := next(filter(os.path.isfile, paths), None):
            yield path
            if path not in scripts:
                scripts.add(path)
                yield from _found(_named_in_script(path), directory, folders, scripts)


def _joined(before: str, word: str) -> str:
    return f"{before} {word}" if before in ("-l", "--library") else word


def _named_in_script(path: Path) -> list[str]:
    with path.open("rb") as file:
        text = b"" if b"\0" in (head := file.read(512)) else head + file.read(_LARGEST_SCRIPT)
    listed = os.fsdecode(b" ".join(_NAMED_BY_SCRIPT.findall(text)))
    return re.findall(r'[^\s,()"]+', listed)
