"""Tell what a call of a C compiler or a linker does, and what is to run in its place."""

import os
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.toolchain.binaries.sizes import is_bitcode
from mlgoscope.toolchain.build.adjustments import DROPPED_POLICY, Adjustments
from mlgoscope.toolchain.build.commands import SOURCE, Command
from mlgoscope.toolchain.build.dialects import Dialect, dialect_of
from mlgoscope.toolchain.build.flags import expanded, options_of, selects_a_policy, words_of
from mlgoscope.toolchain.build.link_commands import (
    EMSCRIPTEN,
    NOT_EMSCRIPTEN,
    LinkCommand,
    parsed_link,
    uses_lto_cache,
    without_policy,
)
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.builds import optimises
from mlgoscope.toolchain.capturing.link_inputs import files_read_by
from mlgoscope.toolchain.capturing.products import Products, SeenLink, SeenObject, Stranger, held_by
from mlgoscope.toolchain.capturing.projects import is_source
from mlgoscope.toolchain.capturing.shims import Call
from mlgoscope.toolchain.capturing.steps import RealStep, Work
from mlgoscope.toolchain.clang import Clang, find_clang
from mlgoscope.toolchain.machines import (
    NOT_CL,
    becomes_clang,
    is_cross,
    on_its_machine,
    takes_cl_options,
    triple_of,
)
from mlgoscope.toolchain.planning import accepted, cleaned
from mlgoscope.toolchain.rejected_flags import FlagJudge
from mlgoscope.toolchain.steps import Compile, Link, Step

# The variables that change what clang makes of a command.
_COMPILER_SETTINGS = (
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "SDKROOT",
    "SOURCE_DATE_EPOCH", "CCC_OVERRIDE_OPTIONS", "MACOSX_DEPLOYMENT_TARGET",
)  # fmt: skip
_WRITES_NO_OBJECT = {"-S", "-emit-llvm", "--precompile", "-emit-pch"}
_JOINED_OUTPUT = re.compile(r"(?:-o(?!bj|pt-|rder|ut:)|--output=)(.+)")
_REPLACED_SCRIPT = "Clang ran in place of a script, so any flags that the script adds are missing"
_OURS_MAY_BE_UNUSED = "--start-no-unused-arguments"
"""The build's own flags come before it, so its probes get the warnings that they test for."""


class Compilers:
    """The clangs that stand for a build's compilers. Threads may share it."""

    def __init__(
        self, advisor: Advisor, chosen: str | None, extra_flags: Sequence[str], noted: Adjustments
    ) -> None:
        self._advisor, self._chosen = advisor, chosen
        self._extra_flags, self._noted = extra_flags, noted
        self._clangs: dict[str, Clang] = {}
        self._judges: dict[Clang, FlagJudge] = {}
        self._lock = threading.Lock()

    def work_of(self, call: Call, products: Products) -> Work | list[str]:
        """For a call that neither compiles nor links, only the command to run."""
        program = shutil.which(call.program, path=call.search_path) or call.program
        _require_followable(call)
        tool, clang = Module("", call.directory, program, (), ""), self._clang(program)
        options = options_of(_outputs_apart(expanded(call.arguments, call.directory)))
        command = Command(call.directory, _settings_in(call), program, options, None)
        is_query = command.is_auxiliary or command.precompiled_header or ("-###",) in options
        modules = command.modules()
        if modules and ("-c",) in options and not is_query and is_cross(tool, clang):
            return self._cross_compile(call, modules)
        if clang.command == (program,) or becomes_clang(tool, clang):
            start, unasked = [*_installed(clang).command, *tool.implied_flags], []
            if program not in start and _is_script(program):
                self._noted.note(_REPLACED_SCRIPT, program)
        else:  # A linker, or a compiler that asks nothing.
            unasked = [each.source for each in modules if is_source(each.path)]
            start, modules = [program], []
        extra = self._extra_flags if modules else ()
        words = [*start, *self._without_policy(call), *extra]
        if is_query:
            return words
        sources = [self._seen(module, clang) for module in modules]
        link = parsed_link(call.directory, command.launcher, program, [*words_of(options), *extra])
        seen = _seen_link(link, start, sources, unasked, call, products) if link else None
        return self._work(call, clang, words, sources, seen) if sources or seen else words

    def _work(
        self,
        call: Call,
        clang: Clang,
        words: list[str],
        sources: Sequence[SeenObject],
        link: SeenLink | None,
    ) -> Work:
        common = clang, self._advisor, call.scratch
        parts: list[Step] = [Compile(*common, each.module) for each in sources[:1]]
        words = [word for word in words if word != "--"] + [_OURS_MAY_BE_UNUSED] * len(parts)
        is_lto = bool(link and _is_lto(link))
        if link and link.command:
            dialect, is_driver = _dialect_of(link), link.command.is_driver
            if is_driver:
                link.output = dialect.written_for(link.output)
                link.command = replace(link.command, output=link.output)
            output = link.output
            parts.append(Link(*common, words, call.directory, output, is_driver, is_lto, dialect))
        else:
            output = sources[0].module.output or Path(os.devnull)
        is_object = not any(each.is_text for each in sources) and output != Path(os.devnull)
        is_alone = len(sources) == 1 and not link and is_object
        step = RealStep(*common, call, words, output, parts)
        return Work(step, sources, link, is_alone, is_lto)

    def _cross_compile(self, call: Call, modules: Sequence[Module]) -> Work:
        """A cross GCC still links, and clang compiles with its headers."""
        clang = _installed(self._clang(modules[0].compiler))
        with self._lock:
            judge = self._judges.setdefault(clang, FlagJudge(clang, self._extra_flags))
            module = on_its_machine(modules[0], clang, self._extra_flags)
            usable = module.with_options(cleaned(module.options, call.directory, self._noted))
            rejected = {*usable.options} - {*accepted(usable, judge, self._noted).options}
        module = module.with_options([each for each in module.options if each not in rejected])
        sources = [self._seen(replace(each, flags=module.flags), clang) for each in modules]
        flags = [*module.implied_flags, *module.flags, *self._extra_flags, "-w"]
        words = [*clang.command, *flags, *(each.source for each in modules)]
        return self._work(call, clang, words, sources, None)

    def _seen(self, module: Module, clang: Clang) -> SeenObject:
        """With the flags that repeat the compile, and write nothing else."""
        flags = words_of(cleaned(module.options, module.directory, self._noted))
        is_text = not _WRITES_NO_OBJECT.isdisjoint(module.flags)
        return SeenObject(
            replace(module, flags=(*flags, *self._extra_flags)), clang, is_text=is_text
        )

    def _without_policy(self, call: Call) -> list[str]:
        """The arguments as they are, unless they select a policy or LTO's cache."""
        options = options_of(expanded(call.arguments, call.directory))
        kept = words_of(each for each in options if not selects_a_policy(each, call.directory))
        words, dropped = without_policy(kept, call.directory)
        for flag in dropped:
            self._noted.note(DROPPED_POLICY, flag)
        is_changed = dropped or kept != words_of(options) or uses_lto_cache(kept, call.directory)
        return words if is_changed else list(call.arguments)

    def _clang(self, program: str) -> Clang:
        with self._lock:
            if program not in self._clangs:
                self._clangs[program] = find_clang(self._chosen, program, self._advisor)
            return self._clangs[program]


def _require_followable(call: Call) -> None:
    if not any(map(SOURCE.fullmatch, expanded(call.arguments, call.directory))):
        return
    if EMSCRIPTEN.fullmatch(name := Path(call.program).name):
        raise MlgoscopeError(NOT_EMSCRIPTEN.format(name))
    if takes_cl_options(Module("", call.directory, call.program, tuple(call.arguments), "")):
        raise MlgoscopeError(NOT_CL)


def _dialect_of(link: SeenLink) -> Dialect:
    triples = (triple_of(each.module) for each in held_by(link) if isinstance(each, SeenObject))
    return dialect_of(next(triples, ""), link.program)


def _is_script(program: str) -> bool:
    with suppress(OSError), Path(program).open("rb") as file:
        return file.read(2) == b"#!"
    return False


def _installed(clang: Clang) -> Clang:
    if clang.c_headers:
        raise MlgoscopeError(
            "--build-with needs an installed clang, 17 or later. The ziglang wheel's compiles, but"
            " cannot stand in for a build's compiler."
        )
    return clang


def _seen_link(
    link: LinkCommand,
    program: Sequence[str],
    sources: Sequence[SeenObject],
    unasked: Sequence[str],
    call: Call,
    products: Products,
) -> SeenLink | None:
    """None if it reads no object, as with --version."""
    paths = files_read_by(link, call.environment.get("LIBRARY_PATH", ""))
    inputs = [(path, found) for path in paths if (found := products.at(path))]
    if not (inputs or sources or unasked):
        return None
    return SeenLink(link.output, link.kind, inputs, sources, link, tuple(program), unasked)


def _is_lto(link: SeenLink) -> bool:
    words = [text for word in link.command.words for text in word.spelled] if link.command else []
    return any(
        (isinstance(each, SeenObject) and each.module.is_lto and optimises(words, each.module))
        or (isinstance(each, Stranger) and is_bitcode(each.content))
        for each in held_by(link)
    )


def _settings_in(call: Call) -> tuple[str, ...]:
    given = ((name, call.environment.get(name)) for name in _COMPILER_SETTINGS)
    return tuple(f"{name}={value}" for name, value in given if value is not None)


def _outputs_apart(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        found = _JOINED_OUTPUT.fullmatch(word)
        yield from ("-o", found[1]) if found else (word,)
