"""What Compile and Tune compile: a sample, pasted code, or a build or its command on the server."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from mlgoscope.advisors import Advisor
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import SAMPLES
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.toolchain.builds import BuildOptions
from mlgoscope.toolchain.languages import suffix_for
from mlgoscope.ui.access import require
from mlgoscope.ui.internals import Container
from mlgoscope.ui.state.compiling import ProjectOptions
from mlgoscope.ui.state.descriptions import declared_names, description_digest
from mlgoscope.ui.state.results import Inputs, TaskRun
from mlgoscope.ui.state.settings import Setting
from mlgoscope.ui.state.sources import unquoted
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import bound, holding, one_of, some_of
from mlgoscope.ui.widgets.code_viewer import Pane, show_code
from mlgoscope.ui.widgets.sections import NotYet

_SAMPLES = ("shapes.c", "emitter.c", "constants.c", "layers.cpp", "pressure.c", "game.c")
"""On the first, the default policy changes the size."""
_GLOBS = "A module is one source file. Put spaces between patterns."
_PASTED = {"C or C++": "pasted code", "C": "pasted.c", "C++": "pasted.cpp"}
_NO_SANDBOX = (
    "The command runs in a scratch copy of the folder. That is no sandbox: `make install` would"
    " really install."
)


@dataclass(frozen=True)
class Snippet:
    """One source file to compile, from a sample or pasted, with its flags."""

    name: str
    """With no suffix, the compiler tells the language."""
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
        name = self.name
        if not Path(name).suffix:
            name = f"pasted{suffix_for(self.text, self.flags)}"
        home = folder / name
        home.mkdir()
        (home / name).write_text(self.text, encoding="utf-8")
        # A database of its own runs clang in the folder, so that messages name no other path.
        entry = {"directory": ".", "file": name, "arguments": ["clang", name]}
        (home / "compile_commands.json").write_text(json.dumps([entry]))
        return home


@dataclass(frozen=True)
class ServerBuild:
    """A project on the server, and which parts of it count."""

    path: Path
    """A build's folder or database; or with `options.build_with`, the folder of sources."""
    description: str | None
    """A digest of the files that describe a build. Nothing is read of one that a command makes."""
    options: BuildOptions

    @property
    def name(self) -> str:
        return (self.path if self.path.is_dir() else self.path.parent).absolute().name

    @property
    def inputs(self) -> Inputs:
        options = self.options
        return {
            "the source": (self.path, bool(options.build_with)),
            "the build command": options.build_with,
            "the build's description": self.description,
            "the flags": options.flags,
            "the targets": frozenset(options.target),
            "the modules": (options.only, options.exclude),
            "the link": options.link,
        }

    def path_in(self, folder: Path) -> Path:
        return self.path


ChosenBuild = Snippet | ServerBuild


class BuildForm(NamedTuple):
    """The build that was chosen, and the places in its form that each page fills."""

    build: ChosenBuild
    actions: Container
    """For the page's button."""
    more: Container
    """Under "More options"."""


def build_form(advisor: Advisor | None) -> BuildForm:
    choice = this_tab().compile.build
    inlines = advisor is None or advisor.default is not None
    left, right = st.columns(2, vertical_alignment="bottom")
    kinds = ["Sample", "Paste", "Build", "Build command"]
    kind = one_of(left.radio, "Code to compile", choice.kind, kinds, horizontal=True)
    if kind in ("Build", "Build command"):
        require("compilers", "paths")
        return _described_form(right) if kind == "Build" else _command_form(right)
    if kind == "Sample":
        first = None if inlines else "pressure.c"
        name = one_of(right.selectbox, "File", choice.sample, _SAMPLES, first)
        code = (SAMPLES / "sources" / name).read_text()
    else:
        name = _PASTED[one_of(right.selectbox, "Language", choice.language, list(_PASTED))]
        code = bound(st.text_area, "Code", choice.code, height=220)
        if not code.strip():
            raise NotYet("Paste some code, then press Ctrl+Enter.")
    actions, more = _last_row()
    default = "-Oz" if inlines else "-O2"
    setting = choice.flags.setdefault(default, Setting(default))
    flags = bound(more.text_input, "Extra flags", setting)
    return BuildForm(Snippet(name, code, _words(flags)), actions, more)


def _last_row() -> tuple[Container, Container]:
    is_open = this_tab().compile.build.shows_more
    with st.container(horizontal=True):
        actions = st.container(horizontal=True, width="content")
        more = st.expander("More options", **holding(is_open.key, is_open.value, is_open.set))
    return actions, more


def _described_form(beside_kind: Container) -> BuildForm:
    choice = this_tab().compile.build
    hint = "A build's folder, compile_commands.json, or folder of bitcode"
    typed = unquoted(bound(beside_kind.text_input, "Path", choice.path, placeholder=hint))
    if not typed:
        raise NotYet("Give the path of your project's build.")
    path = Path(typed).expanduser()
    description, own = description_digest(path), choice.project(path)
    declared = choice.declared.of((path, description), lambda: declared_names(path))
    actions, more = _last_row()
    with more:
        targets = _chosen_targets(own, declared)
        left, right = st.columns(2)
    options = _chosen_options(own, targets, left, right)
    link = bound(right.text_input, "Link command", own.link, placeholder="cc {objects} -o {output}")
    build = ServerBuild(path, description, replace(options, link=link.strip() or None))
    return BuildForm(build, actions, more)


def _command_form(beside_kind: Container) -> BuildForm:
    """It neither reads the folder nor runs the command, which is for the page's button alone."""
    choice = this_tab().compile.build
    hint = "Your project, not yet configured or built"
    typed = unquoted(
        bound(beside_kind.text_input, "Source folder", choice.folder, placeholder=hint)
    )
    hint = "Such as: ./configure CFLAGS=-Oz && make -j2"
    command = bound(st.text_input, "Command", choice.build_with, placeholder=hint).strip()
    st.caption(_NO_SANDBOX)
    if not (typed and command):
        raise NotYet("Give your project's folder, and the shell command that builds it there.")
    path = Path(typed).expanduser()
    own = choice.project(path)
    actions, more = _last_row()
    with more:
        hint = "You may also type the path of any file that the command leaves, such as app.bin."
        targets = _chosen_targets(own, own.targets.value, accept_new_options=True, help=hint)
        left, right = st.columns(2)
    options = replace(_chosen_options(own, targets, left, right), build_with=command)
    return BuildForm(ServerBuild(path, None, options), actions, more)


def _chosen_targets(own: ProjectOptions, named: Iterable[str], **options: Any) -> list[str]:
    offered = list(dict.fromkeys([*named, *own.found]))
    everything = "All programs and libraries. A first run will list them"
    if offered:
        everything = f"All {len(offered):,} programs and libraries"
    return some_of("Targets", own.targets, offered, placeholder=everything, **options)


def _chosen_options(
    own: ProjectOptions, targets: Iterable[str], left: Container, right: Container
) -> BuildOptions:
    only = bound(left.text_input, "Only modules", own.only, placeholder="src/* lib/*", help=_GLOBS)
    exclude = bound(right.text_input, "Exclude modules", own.exclude, placeholder="tests/*")
    flags = bound(left.text_input, "Extra flags", own.flags, placeholder="Such as -Oz")
    return BuildOptions(
        flags=_words(flags),
        only=_words(only, "patterns"),
        exclude=_words(exclude, "patterns"),
        target=tuple(targets),
    )


def offer_targets(build: ChosenBuild, names: Iterable[str]) -> None:
    """Put a result's targets on offer, unless it was narrowed or had one link for all."""
    if isinstance(build, ServerBuild) and not (build.options.target or build.options.link):
        own, found = this_tab().compile.build.project(build.path), list(dict.fromkeys(names))
        if own.found != found:
            own.found = found
            own.targets.set(())  # A lapsed choice must not return with its target.
            st.rerun()


def source(build: ChosenBuild) -> None:
    """With line numbers, for clang's messages."""
    if isinstance(build, Snippet):
        show_code("source", [Pane(build.name, build.text)], height=420)


def changed_since(run: TaskRun[Any], inputs: Inputs, files: BuildInputs) -> list[str]:
    """Why a result is stale. A build's `files` are known only once it has been compiled."""
    changed = run.changed(inputs)
    if "the source" in changed:  # Its options changed with it.
        return ["the source"]
    return changed or (["a file of the build"] if files.change() else [])


def _words(typed: str, what: str = "flags") -> tuple[str, ...]:
    try:
        return tuple(shlex.split(typed))
    except ValueError as error:
        raise MlgoscopeError(f"The {what} cannot be split: {error}.") from error
