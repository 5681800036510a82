"""Find a clang, and probe that its channel works."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

from mlgoscope.advisors import DEFAULT_ADVISOR, Advisor
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.tools import CLANG_VERSIONS, configured, run_tool, zig
from mlgoscope.corpus.files import Stamp, stamp
from mlgoscope.toolchain.build.flags import behind_mllvm
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.channel import converse
from mlgoscope.toolchain.process import compiling, with_environment

# The build's -Werror was meant for its own compiler's warnings.
_QUIET = ("-Qunused-arguments", "-fno-crash-diagnostics", "-w")
_PROBE = "static int one(int x) { return x + 1; }\nint two(int x) { return one(x) * one(x + 2); }\n"


@dataclass(frozen=True)
class Clang:
    """A clang that was found, with what it needs to be driven."""

    command: tuple[str, ...]
    version: str
    stamp: Stamp
    """Changes when the program does, so that nothing it compiled is taken for its successor's."""
    misplaces_default: bool = False
    c_headers: tuple[str, ...] = ()
    cxx_headers: tuple[str, ...] = ()
    is_script: bool = False
    """A script around a clang may add any flag."""

    def command_for(self, module: Module, output: Path) -> list[str]:
        program = [*with_environment(module.environment), *self.command]
        # An object names the build's folder, wherever it is compiled. The build's own flag wins.
        home = module.home
        if module.is_cc1:
            homes = [f"-f{kind}-compilation-dir={home}" for kind in ("debug", "coverage")]
            return [*program, "-cc1", *homes, *module.flags[1:], module.source, "-o", str(output)]
        flags = [f"-ffile-compilation-dir={home}", *module.implied_flags, *module.flags]
        if self.c_headers and "-nostdlibinc" in flags:  # Of zig's folders, the first is clang's.
            flags += ["-isystem", self.c_headers[self.c_headers.index("-isystem") + 1]]
        else:
            flags[:0] = self.cxx_headers if module.is_cxx else self.c_headers
        flags += [*module.companion_flags, *_QUIET]
        return [*program, *flags, "-c", module.source, "-o", str(output)]


def find_clang(
    chosen: str | None = None, own: str = "", advisor: Advisor = DEFAULT_ADVISOR
) -> Clang:
    """The first of: the one chosen, MLGOSCOPE_CLANG, the build's `own`, one on PATH, ziglang's."""
    if os.name == "nt":
        raise MlgoscopeError("Driving a compiler needs named pipes, which Windows lacks. Use WSL.")
    if chosen and not shutil.which(chosen):
        raise MlgoscopeError(f"{chosen} is not a program that can be run.")
    # A compiler that was built for a user's advisor need not serve any of LLVM's.
    examined = _identified if advisor.is_users else _probed
    if named := chosen or configured("MLGOSCOPE_CLANG"):
        program = Path(str(shutil.which(named))).absolute()
        return examined(str(program), stamp(program))
    names = ["clang", *(f"clang-{version}" for version in CLANG_VERSIONS)]
    if _is_clang(own):
        names.insert(0, own)
    problems = []
    for path in filter(None, [*map(shutil.which, names), zig()]):
        try:
            return examined(path, stamp(Path(path)))
        except MlgoscopeError as error:
            problems.append(str(error))
    fix = "Install clang 17 or later, run `pip install ziglang`, or name one in MLGOSCOPE_CLANG."
    raise MlgoscopeError(" ".join([*problems[:1], fix]))


def question(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Ask a compiler about itself, in an empty folder."""
    program = str(Path(command[0]).absolute()) if "/" in command[0] else command[0]
    with tempfile.TemporaryDirectory() as folder:
        return run_tool([program, *command[1:]], limits.LOAD_SECONDS, directory=Path(folder))


def is_built_by_clang(module: Module) -> bool:
    """A bitcode corpus names no compiler."""
    return not module.compiler or _is_clang(module.compiler_path)


def _is_clang(compiler: str) -> bool:
    """By its name, or as `cc` often is."""
    if "clang" in Path(compiler).name:
        return True
    path = shutil.which(compiler) if Path(compiler).name in ("cc", "c++") else None
    return path is not None and "clang" in _identified(path, stamp(path)).version


@lru_cache(maxsize=16)
def _identified(path: str, stamped: Stamp) -> Clang:
    # `zig cc` turns -Oz into -Os, tunes for this processor and caches. `zig clang` is plain clang.
    command = (path, "clang") if Path(path).stem == "zig" else (path,)
    version = first_line(question([*command, "--version"]).stdout)
    if len(command) == 1:
        with reporting_os_errors(f"read {path}"), Path(path).open("rb") as program:
            return Clang(command, version, stamped, is_script=program.read(2) == b"#!")
    with tempfile.TemporaryDirectory() as folder:
        c, cxx = (_zig_headers(path, driver, Path(folder, "empty")) for driver in ("cc", "c++"))
    return Clang(command, f"{version}, from the ziglang wheel", stamped, False, c, cxx)


@lru_cache(maxsize=16)
def _probed(path: str, stamped: Stamp) -> Clang:
    clang, heuristic = _identified(path, stamped), DEFAULT_ADVISOR.heuristic
    assert heuristic
    if "clang" not in clang.version:
        raise MlgoscopeError(f"{path} is not clang.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "probe.c").write_text(_PROBE)
        module = Module("probe", folder, "", ("-Oz",), "probe.c")
        probe, flags = clang.command_for(module, folder / "probe.o"), DEFAULT_ADVISOR.channel_flags
        try:
            channel, start = (
                behind_mllvm([*flags, heuristic.flag]),
                partial(compiling, directory=folder),
            )
            asked = converse(probe, channel, start, lambda *_: 0).columns()
        except MlgoscopeError as error:
            raise MlgoscopeError(
                f"{path} has no interactive channel: {first_line(error)}"
            ) from error
    if not len(asked.get(heuristic.feature, ())):
        raise MlgoscopeError(f"{path} compiles, but asks nothing through its interactive channel.")
    # The heuristic inlines `one`, so a default of 0 means that it was written elsewhere.
    return replace(clang, misplaces_default=not asked[heuristic.feature].any())


def _zig_headers(path: str, driver: str, empty: Path) -> tuple[str, ...]:
    """The target and the header folders that zig's own driver would pass to clang."""
    source = empty.with_suffix(".c" if driver == "cc" else ".cpp")
    source.touch()
    shown = run_tool(
        [path, driver, "-###", "-O1", "-c", str(source), "-o", f"{source}.o"], limits.LOAD_SECONDS
    )
    words = shlex.split(next((line for line in shown.stderr.splitlines() if '"-cc1"' in line), ""))
    flags = ["-nostdinc"]
    for option, value in pairwise(words):
        if option == "-triple":
            flags += ["-target", re.sub(r"(?<=[a-z])\d+(\.\d+)+", "", value)]
        elif option == "-isystem":
            flags += [option, str(Path(value).absolute())]
        elif option == "-D" and value != "NDEBUG":
            flags += [option, value]
    return tuple(flags)
