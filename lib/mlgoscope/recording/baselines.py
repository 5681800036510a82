"""A module's plain build and its front end's output, made once for every policy that follows."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.core.errors import StaleError
from mlgoscope.corpus.recording_format import Size
from mlgoscope.recording.fingerprints import Reading, Snapshot, command_digest, unlisted_inputs
from mlgoscope.toolchain.build.dependencies import dependencies_in, headers_in
from mlgoscope.toolchain.build.flags import bare
from mlgoscope.toolchain.build.modules import NAMING_FLAGS, Module
from mlgoscope.toolchain.driver import Driver
from mlgoscope.toolchain.listings.lines import FORMS, Text
from mlgoscope.toolchain.process import CompileError
from mlgoscope.toolchain.steps import Compile

# With these flags, compiling on from bitcode gives the object that the source gives. Others, such
# as -ffast-math, have effects that bitcode does not carry, so those builds start from the source.
_CARRIED_BY_BITCODE = re.compile(
    r"-[IDU].*|-i(nclude|system|quote|dirafter|sysroot).*|--sysroot.*|-W(?![ap],).*|-w|-pedantic.*"
    r"|-std=.*|-stdlib=.*|-nostd.*|-O[1-3sz]|-g[0-3]?|-pipe|-pthread|-x.*|-mllvm"
    r"|--?target.*|-m(arch|tune|cpu)=.*|-m(32|64)|-fvisibility.*|-fstack-protector.*"
    r"|-f(no-)?(pic|PIC|pie|PIE|rtti|exceptions|common|strict-aliasing|omit-frame-pointer|wrapv)"
    r"|-f(no-)?(function-sections|data-sections|(asynchronous-)?unwind-tables)"
)
_PREPROCESSED = (".c", ".cc", ".cpp", ".cxx", ".C")
_INTERFACE = "imported.pcm"
_NOT_FOUND = re.compile(r"'(.+)' file not found")


class PlainCompileError(CompileError):
    """A module that fails without any policy, with the files whose repair may mend it."""

    def __init__(self, message: str, reading: Reading) -> None:
        super().__init__(message, reading)
        self.reading = reading

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Baseline:
    """A module's plain object, with the bitcode from which a policy's compile goes on."""

    output: bytes
    size: Size
    bitcode: bytes = b""
    """Empty where each compile has to start from the source."""
    reading: Reading = field(default_factory=Reading)

    def continued(self, step: Compile, form: Text | None) -> Compile:
        """The same compile, from bitcode where it can be. With a `form`, it stops at that text."""
        if form is None:
            return _from_bitcode(step, self.bitcode) if self.bitcode else step
        writing = replace(step, module=step.module.writing(form))
        if not (self.bitcode and form in FORMS):
            return writing
        # Text needs bitcode with source lines, which is made on request and cached separately.
        key, started = f"{self.reading.fingerprint}.located", time.time_ns()
        if (bitcode := cache.load(key, bytes)) is None:
            step.plain([*NAMING_FLAGS, *_stopping_before_the_optimiser(step.module)])
            bitcode = step.output.read_bytes()
            if edited := self.reading.edited_since(started):
                raise StaleError(edited[0])
            cache.store(key, bitcode)
        return _from_bitcode(writing, bitcode)


def with_interfaces(step: Compile, driver: Driver) -> tuple[Compile, list[str]]:
    """The step, given the C++20 interfaces that it imports; and the files that those read."""
    flags: dict[str, str] = {}
    inputs: list[str] = []

    def compile_imports(importer: Module) -> None:
        for name, module in importer.imports.items():
            if name not in flags:
                compile_imports(module)
                scratch = Path(tempfile.mkdtemp(dir=step.scratch))
                # An interface names its sources in full, and outlives any mirror of their folder.
                home = module.front_end(f"-working-directory={module.home}")
                precompiled = replace(module, flags=(*module.flags, *home, "--precompile"))
                own = replace(
                    step, scratch=scratch, module=precompiled, interface_flags=(*flags.values(),)
                )
                interface = baseline_of(own, driver, inputs)
                (scratch / _INTERFACE).write_bytes(interface.output)
                flags[name] = f"-fmodule-file={name}={scratch / _INTERFACE}"
                inputs.extend(interface.reading.paths)

    compile_imports(step.module)
    return replace(step, interface_flags=(*flags.values(),)), list(dict.fromkeys(inputs))


def baseline_of(step: Compile, driver: Driver, imported: Sequence[str] = ()) -> Baseline:
    """`imported` are the files that its C++20 interfaces were compiled from."""
    clang, module = step.clang, step.module
    command = command_digest(clang, module, driver)
    key = f"{cache.digest(command, step.advisor.cost_remarks, step.advisor.is_users)}.baseline"
    kept = cache.load(key, Baseline)
    if kept and kept.reading == Snapshot().reading(clang, module, driver, kept.reading.paths):
        return kept
    started, inputs = time.time_ns(), [str(module.directory / module.source), *imported]
    try:
        bitcode = _compile(step, driver, inputs)
        size = step.size()
    except CompileError as error:
        inputs += [str(module.directory / name) for name in _NOT_FOUND.findall(str(error))]
        reading = Snapshot().reading(clang, module, driver, inputs)
        raise PlainCompileError(str(error), reading) from None
    reading = Snapshot().reading(clang, module, driver, list(dict.fromkeys(inputs)))
    if edited := reading.edited_since(started):
        raise StaleError(edited[0])
    baseline = Baseline(step.output.read_bytes(), size, bitcode, reading)
    cache.store(key, baseline)
    return baseline


def _compile(step: Compile, driver: Driver, inputs: list[str]) -> bytes:
    """Make the plain object, and add what it reads to `inputs`. Returns the bitcode, if any."""
    if _splits(step, driver):
        # By way of bitcode the assembler gets no -I, and an error does not quote the source.
        with suppress(CompileError):
            front_end_only = _stopping_before_the_optimiser(step.module)
            if not _listing_inputs(step, driver, front_end_only, inputs):
                bitcode = step.output.read_bytes()
                _from_bitcode(step, bitcode).plain()
                return bitcode
    _listing_inputs(step, driver, [], inputs)
    return b""


def _stopping_before_the_optimiser(module: Module) -> list[str]:
    return ["-emit-llvm", *module.front_end("-disable-llvm-passes", "-emit-llvm-uselists")]


def _listing_inputs(step: Compile, driver: Driver, flags: list[str], inputs: list[str]) -> bool:
    """Compile, and add to `inputs` even if that fails. Returns whether the assembler reads any."""
    module, rule, headers = step.module, step.scratch / "inputs.d", step.scratch / "headers"
    listing = (
        ["-dependency-file", str(rule), "-MT", "o"] if module.is_cc1 else ["-MD", "-MF", str(rule)]
    )
    listing += module.front_end("-sys-header-deps", "-header-include-file", str(headers))
    try:
        step.plain([*listing, *flags])
    finally:
        names = dict.fromkeys([*dependencies_in(rule), *headers_in(headers)])
        inputs += [str(module.directory / n) for n in names if not n.endswith(_INTERFACE)]
        unlisted, assembler_reads = unlisted_inputs(inputs, module, driver)
        inputs += unlisted
    return assembler_reads


def _splits(step: Compile, driver: Driver) -> bool:
    """Whether compiles may go on from bitcode. A user's advisor may ask in the front end too."""
    module = step.module
    if step.advisor.is_users or driver.adds_flags or module.optimisation == "-O0":
        return False
    carried = all(_CARRIED_BY_BITCODE.fullmatch(bare(option)[0]) for option in module.options)
    return carried and module.path.suffix in _PREPROCESSED


def _from_bitcode(step: Compile, bitcode: bytes) -> Compile:
    path = step.scratch / f"{step.module.path.name}.bc"
    path.write_bytes(bitcode)
    # An error would otherwise quote the bitcode as its line of source.
    flags = (*step.module.flags, "-fno-caret-diagnostics", "-x", "ir")
    module = replace(step.module, flags=flags, source=str(path))
    return replace(step, module=module, interface_flags=())
