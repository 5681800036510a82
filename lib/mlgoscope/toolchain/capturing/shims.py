"""Scripts that stand in for a build's compilers and linkers, and run what we tell them to.

A script writes down how it was called, rings, and then takes orders. So the real compiler has the
build's own environment, files and jobserver. They are shell scripts because `configure` starts
hundreds, and Python takes ten times as long to start.
"""

import os
import re
import shlex
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.toolchain.build.commands import CL, COMPILER, program_in
from mlgoscope.toolchain.build.link_commands import EMSCRIPTEN, LINKER
from mlgoscope.toolchain.channel import open_pipe
from mlgoscope.toolchain.process import RunningCompiler, require_success

_SHIM = """\
#!/bin/sh
mlgoscope_call=$(command -p mktemp -d {calls}/XXXXXXXX) || exit
command -p mkfifo "$mlgoscope_call/go" "$mlgoscope_call/done" || exit
printf '%s\\0' {program} "$@" >"$mlgoscope_call/words"
command -p env -0 >"$mlgoscope_call/environment"
echo "${{mlgoscope_call##*/}}" >{bell}
while read -r _ <"$mlgoscope_call/go"; do . "$mlgoscope_call/order"; done
exit 1
"""
# A cache does not know who decides, and another machine cannot ask.
_LAUNCHERS = re.compile(r"s?ccache|buildcache|distcc|icecc")
_NO_LAUNCHER = '#!/bin/sh\ncase $1 in -* | "") exit 0 ;; esac\nexec "$@"\n'
_NO_CACHES = {"CCACHE_DISABLE": "1", "SCCACHE_RECACHE": "1", "BUILDCACHE_DISABLE": "1"}
_ALWAYS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
# We cannot stand in for the last two, but must see them to say so.
_COMPILERS = re.compile("|".join(each.pattern for each in (COMPILER, EMSCRIPTEN, CL)))
_FOLLOWED = re.compile(f"{_COMPILERS.pattern}|{LINKER.pattern}")
_KILLED = b"137\n"


class Call(ExitStack):
    """One start of a compiler or a linker by the build. Its script waits for our orders."""

    def __init__(self, scratch: Path, shims: Path) -> None:
        super().__init__()
        self.scratch = scratch
        self.callback(shutil.rmtree, scratch, ignore_errors=True)
        self.program, *self.arguments = _fields(scratch / "words")
        pairs = (field.partition("=") for field in _fields(scratch / "environment"))
        self.environment = {name: value for name, _, value in pairs}
        self.directory = Path(self.environment["PWD"]).resolve()
        folders = self.environment.get("PATH", os.defpath).split(os.pathsep)
        self.search_path = os.pathsep.join(each for each in folders if each != str(shims))
        """The build's PATH without the shims, so that a compiler finds its own linker."""
        self.status: int | None = None
        """That of the last command, once it has ended."""
        self._go, self._done = (
            self.enter_context(open_pipe(scratch / name)) for name in ("go", "done")
        )
        self._errors, self._is_abandoned = scratch / "errors", False

    @contextmanager
    def running(self, command: Sequence[str]) -> Iterator[RunningCompiler]:
        """As `compiling`, but it is the script that starts the compiler."""
        self.status = None
        self._order(f"{shlex.join(command)} 2>{_quoted(self._errors)}; {self._report('$?')}")
        yield _Running(self._done)
        self.status = int(os.read(self._done, 16).split()[0])
        require_success(command[0], self.status, self._errors.read_bytes())

    def become(self, command: Sequence[str]) -> None:
        """For a call that is of no interest, such as --version."""
        self._last_order(f"{self._report('0')}; exec {shlex.join(command)}")

    def finish(self) -> None:
        """Give the build the last command's messages and exit status."""
        errors = _quoted(self._errors)
        messages = f"[ -s {errors} ] && command -p cat {errors} >&2"
        self._last_order(f"{messages}; {self._report('0')}; exit {self.status}")

    def abandon(self) -> None:
        """Its script is dead, so wake whoever waits for it."""
        self._is_abandoned = True
        self._errors.touch()
        os.write(self._done, _KILLED)

    def _last_order(self, line: str) -> None:
        self._order(line)
        os.read(self._done, 16)  # An order that is unread would be lost with our end of the pipe.

    def _order(self, line: str) -> None:
        if self._is_abandoned:
            raise MlgoscopeError("The build has ended.")
        order = f"PATH={shlex.quote(self.search_path)}; {line}\n"
        path = self.scratch / "order"
        path.unlink(missing_ok=True)  # The script may not have read to the end of the last one.
        path.write_bytes(os.fsencode(order))
        os.write(self._go, b"\n")

    def _report(self, status: str) -> str:
        return f"echo {status} >{_quoted(self.scratch / 'done')}"


class _Running(RunningCompiler):
    """A compiler that a script runs. The script writes its status when it has ended."""

    def has_ended(self, ready: list[int]) -> bool:
        return self.output in ready


class Shims:
    """A folder of scripts, and the environment in which a build finds them."""

    def __init__(self, home: Path) -> None:
        self._home, self._on_path = home, home / "bin"
        self._calls, self._bell = home / "calls", home / "bell"
        self._calls.mkdir(parents=True)
        for name in {*_ALWAYS, *_programs_on_path()}:
            if _LAUNCHERS.fullmatch(name):
                _write_script(self._on_path / name, _NO_LAUNCHER)
            elif _FOLLOWED.fullmatch(name):
                self._write_shim(self._on_path / name, [name])
        self.environment: Mapping[str, str] = {
            **os.environ,
            **_NO_CACHES,
            "PATH": os.pathsep.join([str(self._on_path), *os.get_exec_path()]),
            "CC": self._compiler("CC", "cc"),
            "CXX": self._compiler("CXX", "c++"),
            # Cargo gives its wrapper the compiler as the first argument.
            "RUSTC_WRAPPER": str(self._write_shim(home / "rustc-wrapper", [])),
        }

    @contextmanager
    def serving(self, handle: Callable[[Call], object]) -> Iterator[list[BaseException]]:
        """Handle each call in a thread. It yields a list that gains whatever those raise.

        The build's processes must have gone before the block is left.
        """
        errors: list[BaseException] = []
        waiting: set[Call] = set()
        threads: list[threading.Thread] = []
        lock = threading.Lock()

        def serve(call: Call) -> None:
            try:
                handle(call)
            except BaseException as error:
                errors.append(error)
            with lock, call:
                waiting.discard(call)

        def listen(bell: int) -> None:
            with open(bell, closefd=False) as rings:
                while name := rings.readline().strip():
                    try:
                        call = Call(self._calls / name, self._on_path)
                    except OSError as error:
                        errors.append(error)
                        continue
                    waiting.add(call)
                    threads.append(threading.Thread(target=serve, args=[call], daemon=True))
                    threads[-1].start()

        with open_pipe(self._bell) as bell:
            listener = threading.Thread(target=listen, args=[bell], daemon=True)
            listener.start()
            try:
                yield errors
            finally:
                os.write(bell, b"\n")
                listener.join()
                with lock:
                    for call in waiting:
                        call.abandon()
                for thread in threads:
                    thread.join()

    def _compiler(self, variable: str, default: str) -> str:
        """The user's own setting, such as `ccache /opt/clang -m32`, with a shim as its compiler."""
        words = os.environ.get(variable, "").split() or [default]
        if (place := program_in(words, _COMPILERS)) is None:
            return os.environ[variable]  # A wrapper of their own may find a shim on PATH.
        shim = self._write_shim(self._home / variable / Path(words[place]).name, [words[place]])
        return " ".join([str(shim), *words[place + 1 :]])

    def _write_shim(self, path: Path, program: Sequence[str]) -> Path:
        calls, bell = _quoted(self._calls), _quoted(self._bell)
        _write_script(path, _SHIM.format(calls=calls, bell=bell, program=shlex.join(program)))
        return path


def _write_script(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.fsencode(text))
    path.chmod(0o755)


def _programs_on_path() -> Iterator[str]:
    for folder in os.get_exec_path():
        with suppress(OSError):
            yield from os.listdir(folder)  # noqa: PTH208 - only the names are wanted


def _fields(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).split("\0")[:-1]


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
