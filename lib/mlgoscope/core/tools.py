"""Find the programs and files that mlgoscope relies on."""

import importlib.util
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.limits import Limit

_PACKAGE = Path(__file__).resolve().parents[1]

HOME = _PACKAGE / "_home" if (_PACKAGE / "_home").is_dir() else _PACKAGE.parents[1]
"""Holds app.py, pages/ and sample_models/: inside the package in a wheel, else the checkout."""

SAMPLES = HOME / "sample_models"

OPENING_CHOICE = "_MLGOSCOPE_OPENING_CHOICE"
"""The variable through which `mlgoscope app MODEL CORPUS` tells the pages what to open."""

CLANG_VERSIONS = range(30, 16, -1)


def configured(setting: str) -> str | None:
    """The program that an environment variable names."""
    name = os.environ.get(setting)
    if not name:
        return None
    path = shutil.which(name)
    if path is None:
        raise MlgoscopeError(f"{setting} is set to {name}, which is not a program that can be run.")
    return path


def zig() -> str | None:
    """The ziglang wheel's binary, whose `cc` and `c++` are clang."""
    package = importlib.util.find_spec("ziglang")
    return (
        shutil.which("zig", path=Path(package.origin).parent)
        if package and package.origin
        else None
    )


def cxx() -> tuple[str, ...]:
    """A C++ compiler for generated headers."""
    names = ["clang++", *(f"clang++-{version}" for version in CLANG_VERSIONS), "g++", "c++"]
    if path := configured("MLGOSCOPE_CXX") or next(filter(None, map(shutil.which, names)), None):
        return (path,)
    if path := zig():
        return (path, "c++")
    raise MlgoscopeError(
        "This needs a C++ compiler. Install clang++ or g++, run `pip install ziglang`, or name "
        "one in MLGOSCOPE_CXX."
    )


def run_tool(
    command: Sequence[str], limit: Limit, text: str = "", directory: Path | None = None
) -> subprocess.CompletedProcess[str]:
    with reporting_os_errors(f"run {command[0]}"):
        try:
            return subprocess.run(
                command,
                input=text,
                cwd=directory,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=limit.most,
            )
        except subprocess.TimeoutExpired:
            raise MlgoscopeError(f"{command[0]} was stopped at {limit}.") from None
