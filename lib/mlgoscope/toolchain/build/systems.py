"""Recognise the folder of a build system that knows its own links."""

from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.toolchain.build import makefiles, ninja
from mlgoscope.toolchain.build.actions import Action

DATABASE = "compile_commands.json"


def build_folder(path: Path) -> Path | None:
    """The folder itself, or the one whose compile_commands.json this is, or is a link to."""
    for file in (path / DATABASE, path):
        folders = [file.parent.resolve(), file.resolve().parent] if file.name == DATABASE else []
        for folder in folders:
            if (folder / ninja.MANIFEST).is_file() or _has_makefiles(folder):
                return folder
    return None


def actions_in(folder: Path) -> list[Action]:
    try:
        with reporting_os_errors(f"read the build in {folder}"):
            if (folder / ninja.MANIFEST).is_file():
                return ninja.ninja_actions(folder)
            return list(makefiles.makefile_actions(folder))
    except ValueError as error:
        raise MlgoscopeError(f"Cannot read the build in {folder}: {first_line(error)}.") from error


def _has_makefiles(folder: Path) -> bool:
    return (folder / "Makefile").is_file() and (folder / makefiles.TARGET_LIST).is_file()
