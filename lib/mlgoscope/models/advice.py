"""The commands that turn a file which mlgoscope cannot read into one that it can."""

import shlex
from dataclasses import dataclass
from pathlib import Path

_UNPACKED = "unpacked"


@dataclass(frozen=True)
class Unpacked:
    """An archive, and the temporary folder that holds its files for now."""

    archive: Path
    kind: str
    folder: Path


def for_unparsed_tosa(path: Path, within: Unpacked | None) -> str:
    commands, place = _reaching(path, within)
    commands.append(
        shlex.join(["iree-opt", "--mlir-print-op-generic", place, "-o", "generic.mlir"])
    )
    return (
        f"If it is whole and comes from a newer MLIR, run `{' && '.join(commands)}` and load"
        " generic.mlir. iree-opt is in PyPI's iree-base-compiler; the mlir-opt that wrote the file"
        " takes the same arguments."
    )


def _reaching(path: Path, within: Unpacked | None) -> tuple[list[str], str]:
    """The commands after which the file exists, and where it then is."""
    if within is None:
        return [], str(path)
    command = ["python", "-m", f"{within.kind}file", "-e", str(within.archive), _UNPACKED]
    return [shlex.join(command)], str(_UNPACKED / path.relative_to(within.folder))
