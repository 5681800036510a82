"""What the Compile and Tune pages compile: a sample, pasted code, or a build on the server."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import streamlit as st

from mlgoscope.advisors import Advisor
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import SAMPLES
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.recording.recording import Recording
from mlgoscope.toolchain.builds import BuildOptions
from mlgoscope.tuning.tuner import Tuning
from mlgoscope.ui.access import require
from mlgoscope.ui.state.descriptions import declared_names, description_digest
from mlgoscope.ui.state.results import Inputs, Task
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.sources import unquoted
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound, one_of, some_of
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.sections import NotYet
from mlgoscope.ui.widgets.tasks import stale

M = TypeVar("M", Recording, Evaluation, Tuning)

_SAMPLES = ("shapes.c", "emitter.c", "constants.c", "layers.cpp", "pressure.c", "game.c")
"""On the first, the default policy changes the size."""
_PASTED = {"C": "pasted.c", "C++": "pasted.cpp"}


@dataclass(frozen=True)
class Snippet:
    """One source file to compile, from a sample or pasted, with its flags."""

    name: str
    text: str
    flags: tuple[str, ...]

    @property
    def inputs(self) -> Inputs:
        return {"the source": (self.name, self.text), "the flags": self.flags}

    @property
    def options(self) -> BuildOptions:
        return BuildOptions(flags=self.flags)

    def path_in(self, folder: Path) -> Path:
        limits.SOURCE_BYTES.enforce(len(self.text), "This source")
        home = folder / self.name
        home.mkdir()
        (home / self.name).write_text(self.text, encoding="utf-8")
        # A database of its own runs clang in the folder, so that messages name no other path.
        entry = {"directory": ".", "file": self.name, "arguments": ["cc", self.name]}
        (home / "compile_commands.json").write_text(json.dumps([entry]))
        return home


@dataclass(frozen=True)
class ServerBuild:
    """A build's folder or database on the server, and which parts of it count."""

    path: Path
    description: str
    """A digest of the files that describe it."""
    options: BuildOptions

    @property
    def name(self) -> str:
        return (self.path if self.path.is_dir() else self.path.parent).absolute().name

    @property
    def inputs(self) -> Inputs:
        options = self.options
        return {
            "the source": self.path,
            "the build's description": self.description,
            "the flags": options.flags,
            "the targets": frozenset(options.target),
            "the modules": (options.only, options.exclude),
            "the link": options.link,
        }

    def path_in(self, folder: Path) -> Path:
        return self.path


ChosenBuild = Snippet | ServerBuild


def chosen_build(advisor: Advisor | None) -> ChosenBuild:
    choice = this_tab().compile.build
    inlines = advisor is None or advisor.default is not None
    left, middle, right = st.columns([3, 3, 2], vertical_alignment="bottom")
    kind = one_of(left.radio, "Source", choice.kind, ["Sample", "Paste", "Build"], horizontal=True)
    default = "" if kind == "Build" else "-Oz" if inlines else "-O2"
    flags = bound(
        right.text_input, "Extra flags", choice.flags.setdefault(default, Setting(default))
    )
    if kind == "Sample":
        name = one_of(
            middle.selectbox, "File", choice.sample, _SAMPLES, None if inlines else "pressure.c"
        )
        return Snippet(name, (SAMPLES / "sources" / name).read_text(), _words(flags))
    if kind == "Paste":
        language = one_of(middle.selectbox, "Language", choice.language, list(_PASTED))
        code = bound(st.text_area, "Code", choice.code, height=220)
        if not code.strip():
            raise NotYet("Paste some code, then press Ctrl+Enter.")
        return Snippet(_PASTED[language], code, _words(flags))
    require("paths")
    hint = "A build's folder, database or bitcode corpus"
    path = unquoted(bound(middle.text_input, "Path", choice.path, placeholder=hint))
    if not path:
        raise NotYet("Give the build's path.")
    return _server_build(Path(path).expanduser(), _words(flags))


def _server_build(path: Path, flags: tuple[str, ...]) -> ServerBuild:
    choice, description = this_tab().compile.build, description_digest(path)
    declared = choice.declared.of((path, description), lambda: declared_names(path))
    offered = list(dict.fromkeys([*declared, *choice.found.get(path, ())]))
    left, first, second, right = st.columns([6, 3, 3, 4])
    with left:
        targets = some_of(
            "Targets",
            choice.targets.setdefault(path, Setting(())),
            offered,
            placeholder=f"All {len(offered):,}" if offered else "All. A first run will list them",
        )
    only = bound(first.text_input, "Only modules", choice.only, placeholder="src/* lib/*")
    exclude = bound(second.text_input, "Exclude modules", choice.exclude, placeholder="tests/*")
    link = bound(
        right.text_input, "Link command", choice.link, placeholder="cc {objects} -o {output}"
    )
    options = BuildOptions(
        flags=flags,
        only=_words(only, "patterns"),
        exclude=_words(exclude, "patterns"),
        link=link.strip() or None,
        target=tuple(targets),
    )
    return ServerBuild(path, description, options)


def offer_targets(build: ChosenBuild, names: Iterable[str]) -> None:
    """Put a result's targets on offer, unless it was narrowed or had one link for all."""
    if isinstance(build, ServerBuild) and not (build.options.target or build.options.link):
        choice, found = this_tab().compile.build, list(dict.fromkeys(names))
        if choice.found.get(build.path) != found:
            choice.found[build.path] = found
            choice.targets[build.path].set(())  # A lapsed choice must not return with its target.
            st.rerun()


def source(build: ChosenBuild) -> None:
    """With line numbers, for clang's messages."""
    if isinstance(build, Snippet):
        show_code("source", [Pane(build.name, build.text)], height=420)


def unless_edited(task: Task[M], result: M | None) -> M | None:
    """A build's sources and headers are known only once it has been compiled."""
    if result is not None and result.inputs.change():
        stale(task, ["a file of the build"])
        return None
    return result


def _words(typed: str, what: str = "flags") -> tuple[str, ...]:
    try:
        return tuple(shlex.split(typed))
    except ValueError as error:
        raise MlgoscopeError(f"The {what} cannot be split: {error}.") from error
