"""Ask clang's driver what it makes of a module's flags.

It reads more than they say: config files that it finds by itself, the response files in those, a
profile in a folder, and variables of the environment. `clang -###` shows what comes of it all.
"""

import os
import re
import tempfile
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from mlgoscope.core import cache, limits
from mlgoscope.core.tools import run_tool
from mlgoscope.toolchain.build.flags import bare
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.workplaces import workplace_for

# These differ from file to file, and make the driver read nothing. Without them, few questions
# serve a whole build.
_PASSED_ON = re.compile(r"-[DIU].*|-i(system|quote|dirafter).*|-W(?![ap],).*|-frandom-seed=.*")
_WORD = re.compile(r'"((?:\\.|[^"\\])*)"')
_CONFIG_FILE = re.compile(r"^Configuration file: (.*)$", re.MULTILINE)
_SEARCHED = re.compile(r"-(I|iquote|isystem|idirafter|(internal|c|cxx)(-externc)?-isystem)")


@dataclass(frozen=True)
class Driver:
    """What the driver would run for a module."""

    digest: str = ""
    paths: tuple[str, ...] = ()
    """Whatever in that may name a file."""
    search_path: tuple[str, ...] = ()
    adds_flags: bool = False
    """Whether some flags come from elsewhere than the command."""


def question_for(module: Module) -> Module:
    """The module without what sets it apart from the others that the driver treats alike."""
    options = [option for option in module.options if not _PASSED_ON.fullmatch(bare(option)[0])]
    source = f"empty{module.path.suffix}"
    alike = module.with_options(options)
    return replace(alike, name="", source=source, output=None, output_name="", imports={})


def ask_driver(clang: Clang, question: Module) -> Driver:
    if question.is_cc1 or not question.directory.is_dir():
        said, words = "", list(question.flags)
    else:
        with tempfile.TemporaryDirectory() as scratch, workplace_for(clang, question) as folder:
            source = Path(scratch, question.source)
            source.touch()
            command = clang.command_for(replace(question, source=str(source)), Path(scratch, "o"))
            shown = run_tool([*command, "-###"], limits.LOAD_SECONDS, directory=folder)
        root = str(folder).removesuffix(os.path.realpath(question.directory))
        said = shown.stderr if folder == question.directory else shown.stderr.replace(root, "")
        # Between two jobs, such as a compile and an assembler's, lies a file with a random name.
        said = re.sub(r"/empty-\w{6}\.", "/empty.", said.replace(scratch, ""))
        words = [re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(said)][1:]
    configs = _CONFIG_FILE.findall(said)
    named = [*configs, *(word.rpartition("=")[2].removeprefix("@") for word in words)]
    searched = [value for flag, value in pairwise(words) if _SEARCHED.fullmatch(flag)]

    def located(names: list[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(os.path.join(question.directory, name) for name in names))  # noqa: PTH118

    files = [name for name in named if name and not name.startswith("-")]
    return Driver(
        cache.digest(said), located(files), located(searched), bool(configs or "###" in said)
    )
