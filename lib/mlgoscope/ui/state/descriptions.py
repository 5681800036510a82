"""What a build on the server says of itself, before anything is compiled."""

import os
from collections.abc import Iterator
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.corpus.files import stamp
from mlgoscope.toolchain.build.adjustments import Adjustments
from mlgoscope.toolchain.build.databases import described
from mlgoscope.toolchain.build.makefiles import TARGET_LIST
from mlgoscope.toolchain.build.systems import DATABASE, build_folder

_MANIFESTS = ("*.ninja", "CMakeFiles/*.ninja", "build.ninja.stamp", "Makefile", TARGET_LIST)


def description_digest(path: Path) -> str:
    """A digest that changes when the build is configured anew, and not when it is built."""
    with reporting_os_errors(f"read {path}"):
        return cache.digest([(str(file), stamp(file)) for file in _describing_files(path)])


def declared_names(path: Path) -> list[str]:
    """The names of the files that ship, which leaves out the libraries that others hold."""
    try:
        targets = described(path, Adjustments())[1] if build_folder(path) else []
    except MlgoscopeError:  # Compiling says why, unless a link command makes it moot.
        return []
    read = {need.output for target in targets for need in target.recipe.needs}
    return [
        target.name
        for target in targets
        if not (target.kind in ("static library", "image") and target.recipe.output in read)
    ]


def _describing_files(path: Path) -> Iterator[Path]:
    yield from (path / DATABASE, path / "corpus_description.json") if path.is_dir() else (path,)
    if folder := build_folder(path):
        for pattern in _MANIFESTS:
            yield from sorted(folder.glob(pattern))
        if (folder / TARGET_LIST).is_file():
            for home in os.fsdecode((folder / TARGET_LIST).read_bytes()).splitlines():
                yield from (Path(home, name) for name in ("build.make", "flags.make", "link.txt"))
