"""Tell what Cargo's call of rustc does. Each crate is a module, and rustc links it as well."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.corpus.files import stamp
from mlgoscope.corpus.recording_format import Size
from mlgoscope.toolchain.build.link_commands import FileKind
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.shell import located
from mlgoscope.toolchain.capturing.products import Product, Products, SeenLink, SeenObject, Stranger
from mlgoscope.toolchain.capturing.shims import Call
from mlgoscope.toolchain.capturing.steps import RealStep, Work
from mlgoscope.toolchain.clang import Clang, question
from mlgoscope.toolchain.process import with_environment
from mlgoscope.toolchain.steps import UNMEASURED

NOT_REPEATED = "A Cargo build can be recorded and evaluated. Anything more needs clang's compiles."
ONLY_RUST_LIBRARIES = (
    "The command built only Rust libraries, whose code has no size until it is linked. Let it build"
    " a program too, as with --examples, or a cdylib."
)

_MISPLACES_DEFAULT = "LLVM version: 19."
_OUTPUTS: dict[str, tuple[FileKind, str]] = {
    "bin": ("program", "{}"),
    "cdylib": ("shared library", "lib{}.so"),
    "dylib": ("shared library", "lib{}.so"),
    "lib": ("static library", "lib{}.rlib"),
    "rlib": ("static library", "lib{}.rlib"),
    "staticlib": ("static library", "lib{}.a"),
}


@dataclass(frozen=True)
class _CrateStep(RealStep):
    """A run of rustc. It keeps its objects to itself, and has no stable flag for remarks."""

    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        return [f"-Cllvm-args={flag}" for flag in flags]

    def size(self) -> Size:
        return UNMEASURED


def is_rustc(call: Call) -> bool:
    return Path(call.program).stem in ("rustc", "clippy-driver")


def crate_work(call: Call, advisor: Advisor, products: Products) -> Work | list[str]:
    """For a query, or for code that only runs in the build, just the command to run."""
    words = [call.program, *call.arguments]
    source = next((word for word in call.arguments if word.endswith(".rs")), None)
    name, folder = _value(words, "--crate-name"), _value(words, "--out-dir")
    types = [each for each in _OUTPUTS if each in _values(words, "--crate-type")]
    types = ["bin"] if "--test" in words else types
    emits_code = "link" in _value(words, "--emit")
    if not (source and folder and types and emits_code) or name.startswith("build_script_"):
        return words
    if advisor.cost_remarks:
        raise MlgoscopeError(
            f"A Cargo build cannot judge the {advisor.name} advisor: rustc reports no spill costs."
        )
    kind, pattern = _OUTPUTS[types[0]]
    if kind != "static library" and _value(words, "--target").startswith("wasm"):
        pattern = "{}.wasm"
    ending = next((w.partition("=")[2] for w in words if w.startswith("extra-filename=")), "")
    output = located(call.directory / folder, pattern.format(name + ending))
    rustc = _rustc(call.program)
    flags = tuple(word for word in call.arguments if word != source)
    module = Module("", call.directory, call.program, flags, source, output, obstacle=NOT_REPEATED)
    crate = SeenObject(module, rustc)
    link = SeenLink(output, kind, list(_inputs(words, call.directory, products)), [crate])
    step = _CrateStep(
        rustc, advisor, call.scratch, call, [*_one_at_a_time(call), *words], output, ()
    )
    return Work(step, [crate], link, is_logged_alone=True)


def _one_at_a_time(call: Call) -> list[str]:
    """Codegen units that ran at once would garble the channel. With a jobserver that has no
    tokens, they take turns, while other crates still compile beside them."""
    jobserver = call.scratch / "jobserver"
    os.mkfifo(jobserver)
    return with_environment([f"CARGO_MAKEFLAGS=-j --jobserver-auth=fifo:{jobserver}"])


def _inputs(
    words: Sequence[str], directory: Path, products: Products
) -> Iterator[tuple[Path, Product]]:
    """The crates that it depends on, and the C libraries that build scripts made for it."""
    for dependency in _values(words, "--extern"):
        path = located(directory, dependency.partition("=")[2])
        if path.suffix in (".rlib", ".rmeta"):
            yield path, _dependency(path.with_suffix(".rlib"), products)
    folders = [each.removeprefix("native=") for each in _values(words, "-L")]
    for library in _values(words, "-l"):
        for folder in folders:
            path = located(directory / folder, f"lib{library.rpartition('=')[2]}.a")
            if path.is_file() and (found := products.at(path)):
                yield path, found


def _dependency(library: Path, products: Products) -> Product:
    """It is whole by now: our script held back rustc's word that its metadata was ready."""
    siblings = (library.with_suffix(suffix) for suffix in (".rlib", ".so", ".a"))
    found = next(filter(None, map(products.links.get, siblings)), None)
    if found is None:
        return Stranger(library.name, b"")
    return SeenLink(library, "static library", found.inputs, found.own)


@lru_cache(maxsize=8)
def _rustc(program: str) -> Clang:
    said = question([program, "-vV"]).stdout
    return Clang((program,), first_line(said), stamp(program), _MISPLACES_DEFAULT in said)


def _values(words: Sequence[str], flag: str) -> list[str]:
    joined = [w.partition("=")[2] for w in words if re.match(f"{re.escape(flag)}=", w)]
    return [*(value for before, value in pairwise(words) if before == flag), *joined]


def _value(words: Sequence[str], flag: str) -> str:
    return next(iter(_values(words, flag)), "")
