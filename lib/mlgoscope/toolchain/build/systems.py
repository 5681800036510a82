"""Recognise the folder of a build system that knows its own links."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.toolchain.build import makefiles, ninja
from mlgoscope.toolchain.build.actions import Action, Generators

DATABASE = "compile_commands.json"
BITCODE_CORPUS = "corpus_description.json"


def build_folder(path: Path) -> Path | None:
    """The folder itself, or the one whose compile_commands.json this is, or is a link to."""
    for file in (path / DATABASE, path):
        folders = [file.parent.resolve(), file.resolve().parent] if file.name == DATABASE else []
        for folder in folders:
            if (folder / ninja.MANIFEST).is_file() or _has_makefiles(folder):
                return folder
    return None


def actions_in(folder: Path) -> list[Action]:
    with _reading(folder):
        if (folder / ninja.MANIFEST).is_file():
            return ninja.ninja_actions(folder)
        return list(makefiles.makefile_actions(folder))


@contextmanager
def generators_in(folder: Path) -> Iterator[Generators]:
    with _reading(folder):
        if (folder / ninja.MANIFEST).is_file():
            with ninja.ninja_generators(folder) as generators:
                yield generators
        else:
            yield makefiles.makefile_generators(folder)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        with reporting_os_errors(f"read the build in {folder}"):
            yield
    except ValueError as error:
        raise MlgoscopeError(f"Cannot read the build in {folder}: {first_line(error)}.") from error


def _has_makefiles(folder: Path) -> bool:
    return (folder / "Makefile").is_file() and (folder / makefiles.TARGET_LIST).is_file()


def source_folder(folder: Path) -> Path | None:
    """The project that a folder of CMake's or Meson's builds."""
    with suppress(OSError):
        cache = os.fsdecode((folder / "CMakeCache.txt").read_bytes())
        if found := re.search(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.+)$", cache, re.MULTILINE):
            return Path(found[1])
    with suppress(OSError, ValueError, KeyError):
        described = json.loads((folder / "meson-info/meson-info.json").read_bytes())
        return Path(described["directories"]["source"])
    return None


def describing_files(path: Path) -> Iterator[Path]:
    """Those that change when the build is configured anew, and not when it is built."""
    yield from (path / DATABASE, path / BITCODE_CORPUS) if path.is_dir() else (path,)
    if folder := build_folder(path):
        for pattern in ("*.ninja", "*/*.ninja", "build.ninja.stamp", makefiles.TARGET_LIST):
            yield from sorted(folder.glob(pattern))
        for home in makefiles.target_folders(folder):
            yield from (home / name for name in ("build.make", "flags.make", "link.txt"))
