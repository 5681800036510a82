"""Ask Ninja for a build's commands. Nothing is built or regenerated."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.tools import run_tool
from mlgoscope.toolchain.build.actions import Action, Generators
from mlgoscope.toolchain.build.mirror import Mirror
from mlgoscope.toolchain.build.shell import located, paths_in, split_line

MANIFEST = "build.ninja"

# The rules by which CMake, Meson and GN run the user's own commands, or themselves.
_CUSTOM = re.compile(r"CUSTOM_COMMAND.*|RERUN_CMAKE|REGENERATE_BUILD|gn|.*___rule")
_CMAKE_LINK = re.compile(r"\w+_LINKER__(.+)_[^_]*")
# In `ninja -t query`. An input after || only orders the steps, and every library is among those.
_INPUT = re.compile(r"^    (?!\|\| )(?:\| )?(.+)$", re.MULTILINE)
_QUOTED_RESPONSE_FILE = re.compile(rb'@"([^"\n]*)"')


class _Edge(msgspec.Struct):
    """One entry of `ninja -t compdb`."""

    command: str
    file: str
    output: str


class _Manifest:
    """One configuration of a build, as Ninja's tools describe it."""

    def __init__(self, path: Path, readable: Path, scratch: Path) -> None:
        self._path, self._readable = path, readable
        self._outer = _with_logs_in(scratch, path.name)
        listed = self.ask("targets", "all").splitlines()
        self.rules = dict(line.rsplit(": ", 1) for line in listed if ": " in line)
        """By each file that the build makes."""

    def ask(self, *tool: str) -> str:
        program = shutil.which("ninja") or shutil.which("ninja-build")
        if program is None:
            raise MlgoscopeError(
                f"{self._path.parent} is a Ninja build, whose links only ninja can list. Install"
                " it, or give a link with --link."
            )
        command = [program, "-C", str(self._readable), "-f", str(self._outer), "-t", *tool]
        answer = run_tool(command, limits.BUILD_SECONDS)
        if answer.returncode:
            raise MlgoscopeError(f"Cannot read {self._path}: {first_line(answer.stderr)}")
        return answer.stdout


def ninja_actions(folder: Path) -> list[Action]:
    """Those of every configuration."""
    with _manifests(folder) as manifests:
        found = [action for manifest in manifests for action in _actions(folder, manifest)]
    return list({action.output: action for action in found}.values())


@contextmanager
def ninja_generators(folder: Path) -> Iterator[Generators]:
    """A link's rule counts too, since it also runs the steps that follow the link."""

    def read_to_make(path: Path) -> list[Path]:
        if path not in made:
            return []
        manifest, name = made[path]
        inputs = _INPUT.findall(manifest.ask("query", name).partition("\n  outputs:")[0])
        named = paths_in(manifest.ask("commands", "-s", name), folder)
        return [*(located(folder, each) for each in inputs), *named]

    with _manifests(folder) as manifests:
        made = {
            located(folder, name): (manifest, name)
            for manifest in manifests
            for name, rule in manifest.rules.items()
            if _CUSTOM.fullmatch(rule) or "link" in rule.lower()
        }
        yield read_to_make


@contextmanager
def _manifests(folder: Path) -> Iterator[list[_Manifest]]:
    paths = sorted(folder.glob("build-*.ninja")) or [folder / MANIFEST]
    with tempfile.TemporaryDirectory() as scratch:
        readable = _with_plain_response_files(folder, Mirror(Path(scratch, "tree")))
        yield [_Manifest(path, readable, Path(scratch)) for path in paths]


def _actions(folder: Path, manifest: _Manifest) -> Iterator[Action]:
    ask, rules = manifest.ask, manifest.rules
    edges = msgspec.json.decode(ask("compdb", "-x"), type=list[_Edge])
    links = {edge.output for edge in edges if "link" in rules.get(edge.output, "").lower()}
    names: dict[str, list[str]] = defaultdict(list)
    for output in links:
        if found := _CMAKE_LINK.fullmatch(rules[output]):
            names[output].append(re.sub(r"\.([0-9a-f]{2})", lambda x: chr(int(x[1], 16)), found[1]))
    # Others name a target by a phony edge that has it as its only input.
    phonies = [e.output for e in edges if not e.command and e.file in links and not names[e.file]]
    described = ask("query", *phonies) if phonies else ""
    for name, output in re.findall(
        r"^(.+):\n  input: phony\n    (.+)\n  outputs:", described, re.M
    ):
        names[output].append(name)
    for edge in edges:
        if edge.command and not _CUSTOM.fullmatch(rules.get(edge.output, "")):
            words = split_line(edge.command)
            yield Action(folder, words, edge.file, edge.output, tuple(names[edge.output]))


def _with_logs_in(scratch: Path, manifest: str) -> Path:
    """A manifest around the build's own. Ninja's tools compact its logs, and delete those of
    another version, but look for them only in the outermost manifest's `builddir`."""
    logs, inner = (re.sub(r"[$ :]", r"$\g<0>", name) for name in (str(scratch), manifest))
    outer = scratch / f"outer-{manifest}"
    outer.write_bytes(os.fsencode(f"builddir = {logs}\nsubninja {inner}\n"))
    return outer


def _with_plain_response_files(folder: Path, mirror: Mirror) -> Path:
    """Ninja shows what @file holds, but not @"file", which is how Chromium's rules write it."""
    readable = folder
    for path in [*folder.glob("toolchain.ninja"), *folder.glob("*/toolchain.ninja")]:
        mirror.vacated(path).write_bytes(_QUOTED_RESPONSE_FILE.sub(rb"@\1", path.read_bytes()))
        readable = mirror.path(folder)
    return readable
