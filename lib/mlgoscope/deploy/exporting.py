"""Write everything that embedding a set of models takes."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mlgoscope.advisors import ADVISORS, Advisor
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.core.errors import MlgoscopeError, listing, warn_all
from mlgoscope.core.files import SIGNATURE, StrPath, is_ours, require_writable, write_texts, zipped
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.log_format import C_TYPES
from mlgoscope.deploy.embedding import Embedded, embedded, identifier
from mlgoscope.deploy.exception_lists import entry_count, lines_of, read_exceptions
from mlgoscope.deploy.optimizer import Optimization
from mlgoscope.engines.drawn_rows import drawn_rows
from mlgoscope.engines.engine import engine_for
from mlgoscope.ir.specs import Array, DType
from mlgoscope.models.loading import ModelSource, load_one_of_several, require_features_used
from mlgoscope.models.model import Model
from mlgoscope.toolchain.build.flags import PLUGIN_MARK

_SAMPLE_ROWS = 6
_CLEAR_GAP = 1e-3
_SHARED_FILES = ("mlgo_runner.h", "registry.h", "example.cpp", "CMakeLists.txt", "README.md")


@dataclass(frozen=True, eq=False, repr=False)
class Export(Reportable):
    """What embedding some models takes: `files` by name, LLVM's `cmake_line` and `clang_flags`."""

    files: dict[str, str]
    cmake_line: str
    """The option for LLVM's own build; empty if it has no slot for any of the models."""
    clang_flags: dict[str, str]
    """For each model that LLVM's build can hold, the flags that select it."""
    plugins: tuple[str, ...] = ()
    """The pass plugins that CMake builds from the files, one for each inliner."""

    def to_zip(self) -> bytes:
        return zipped(self.files)

    def to_dict(self) -> dict[str, object]:
        return {
            "files": list(self.files),
            "cmake_line": self.cmake_line,
            "clang_flags": self.clang_flags,
            "plugins": list(self.plugins),
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(f"Exported {', '.join(self.files)}")
        if not self.cmake_line:
            yield (
                "LLVM_MLGO_MODELS has no slot for this advisor; use the header with"
                " ReleaseModeModelRunner."
            )
            return
        if self.plugins:
            yield (
                "For a stock clang, run this in the folder:\n"
                "  cmake -S . -B build && cmake --build build\nand compile with:"
            ) + "".join(f"\n  clang -Oz -fpass-plugin=build/{name}" for name in self.plugins)
        yield f"Configure LLVM with:\n  {self.cmake_line}"
        yield "With NAME.inc in place of NAME.tosa.mlir, that build needs no MLIR."
        yield "\n".join(
            f"Select {name} with:\n  clang {flags}" for name, flags in self.clang_flags.items()
        )


def export(
    models: Mapping[str, ModelSource],
    output: StrPath | None = None,
    *,
    exceptions: StrPath | None = None,
    features: ColumnNames | None = None,
) -> Export:
    """Write each model's TOSA and C++, a registry, an example, and each inliner's plugin.

    Args:
        models: Models, or results of `optimize`, by the names that they get in LLVM.
        output: The folder to write to. Without one, the files are only returned.
        exceptions: An exceptions.csv from `headroom`. The plugin answers those calls as it says.
        features: As for `load_model`, for those of the models that have a packed input.

    Returns:
        An `Export`.

    Example:
        >>> ms.export({"small": "three-features"}).clang_flags
        {'small': '-mllvm -enable-ml-inliner=release -mllvm -mlgo-model=small'}
    """
    if not models:
        raise MlgoscopeError("Name at least one model to export.")
    folder = None if output is None else Path(output).absolute()
    if folder and re.search("[,;]", str(folder)):
        raise MlgoscopeError(
            f"LLVM_MLGO_MODELS cannot hold a path with a comma or semicolon, as {folder} has."
        )
    if folder:
        require_writable(folder, is_folder=True)
    overruled = {} if exceptions is None else read_exceptions(exceptions)
    loaded = {name: load_one_of_several(each, None, features) for name, each in models.items()}
    require_features_used(loaded.values(), features)
    entries = [embedded(name, model) for name, model in loaded.items()]
    for index, entry in enumerate(entries):
        for other in entries[:index]:
            if entry.namespace.lower() == other.namespace.lower():
                raise MlgoscopeError(
                    f"{other.name} and {entry.name} would be one name in C++. Rename one."
                )
    plugins = [entry for entry in entries if entry.plugin]
    if exceptions is not None and len(plugins) != 1:
        raise MlgoscopeError(
            f"--exceptions needs exactly one inliner with a plugin, and this has {len(plugins)}."
        )
    warn_all(caveat for entry in entries for caveat in entry.model.caveats)
    warn_all(entry.plugin_obstacle for entry in entries if entry.plugin_obstacle)
    built = {e.name: e.model.advisor.embedding for e in entries if e.model.advisor.embedding}
    flags = {entry.name: _clang_flags(entry) for entry in entries if entry.name in built}
    warn_all(
        f"LLVM supplies {listing(entry.model.open_flags)} to {entry.name} only under -mllvm {flag}."
        " Put the file that it was trained with in that flag."
        for entry in entries
        for flag in set(entry.model.open_flags.values())
    )

    def listed(place: object) -> str:
        return ";".join(f"{name},{place}/{name}.tosa.mlir,{e.kind}" for name, e in built.items())

    portable_line = f'-DLLVM_MLGO_MODELS="{listed("$PWD")}"' if built else ""
    advisors = [*ADVISORS, *(entry.model.advisor for entry in entries)]
    files = {}
    for entry in entries:
        files[f"{entry.name}.tosa.mlir"] = entry.tosa
        for suffix in ("inc", "h"):
            files[f"{entry.name}.{suffix}"] = _render(
                f"model.{suffix}", entry=entry, model=entry.model
            )
    for entry in plugins:
        files[f"{entry.plugin}.cpp"] = _render(
            "plugin.cpp", entry=entry, mark=PLUGIN_MARK.decode(), exceptions=lines_of(overruled)
        )
    repaired = [name for name, m in models.items() if isinstance(m, Optimization) and m.is_repaired]
    # An optimised model no longer knows the file that it came from, but its notes do.
    notes = {
        entry.name: given.notes if isinstance(given, Optimization) else entry.model.caveats
        for entry, given in zip(entries, models.values(), strict=True)
    }
    for name in _SHARED_FILES:
        files[name] = _render(
            name,
            entries=entries,
            plugins=plugins,
            advisors=advisors,
            cmake_line=portable_line,
            clang_flags=flags,
            repaired=repaired,
            notes=notes,
            exceptions=entry_count(overruled),
        )
    result = Export(files, portable_line, flags, tuple(f"{entry.plugin}.so" for entry in plugins))
    if folder is None:
        return result
    write_texts(folder, files)
    if stale := sorted(p.name for p in folder.glob("*.h") if p.name not in files and is_ours(p)):
        warn_all(
            [f"registry.h no longer lists {listing(stale)}, which an earlier export left there."]
        )
    if not built:
        return result
    return replace(result, cmake_line=f"-DLLVM_MLGO_MODELS={shlex.quote(listed(folder))}")


def _clang_flags(entry: Embedded) -> str:
    model = entry.model
    assert model.advisor.embedding
    selecting = [flag.format(name=entry.name) for flag in model.advisor.embedding.select_flags]
    flags = dict.fromkeys([*selecting, *model.llvm_flags, *model.open_flags.values()])
    return " ".join(f"-mllvm {flag}" for flag in flags)


def _render(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mlgoscope.deploy"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "identifier": identifier,
        "c_type": _c_type,
        "samples": _samples,
        "enumerator": _enumerator,
        "c_string": _c_string,
        "comment": _comment,
    }
    return environment.get_template(f"{template}.jinja").render(signature=SIGNATURE, **values)


def _enumerator(advisor: Advisor) -> str:
    return "".join(word.capitalize() for word in identifier(advisor.name).split("_"))


def _c_string(text: str) -> str:
    """Octal escapes keep any character from ending the literal."""
    escaped = re.sub(rb"[^\w .,:+\[\]-]", lambda byte: b"\\%03o" % ord(byte[0]), text.encode())
    return f'"{escaped.decode()}"'


def _comment(text: str) -> str:
    """One line, which no backslash or trigraph continues."""
    return re.sub(r"[^ -~]|\\|\?\?", " ", text.replace("…", "...")).strip()


def _c_type(dtype: DType) -> str:
    return C_TYPES.get(dtype, "bool")


def _samples(model: Model) -> list[tuple[dict[Any, str], str]]:
    """A few rows that cover several decisions and are no ties, with what the evaluator decides."""
    rows = 200
    feeds = model.packed(drawn_rows(model, rows))
    outputs = engine_for(model)(feeds, rows)
    clear = np.flatnonzero(~(outputs.gaps < _CLEAR_GAP) & np.isfinite(outputs.decisions))
    firsts = clear[np.unique(outputs.decisions[clear], return_index=True)[1]]
    chosen = list(dict.fromkeys([*sorted(firsts), *clear]))[:_SAMPLE_ROWS]
    return [
        (
            {spec: _literals(feeds[spec.name][row]) for spec in model.used_inputs},
            str(outputs.decisions[row]),
        )
        for row in chosen
    ]


def _literals(values: Array) -> str:
    suffix = "f" if values.dtype == np.float32 else ""
    return ", ".join(f"{value!s}{suffix}".lower() for value in np.nan_to_num(values).flat)
