"""A module's plain build and its front end's output, made once for every policy that follows."""

import os
import re
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlgoscope.core import cache
from mlgoscope.corpus.files import stamp
from mlgoscope.corpus.recording_format import Size
from mlgoscope.recording.fingerprints import command_digest, fingerprint, inputs_in, unlisted_inputs
from mlgoscope.toolchain.build.flags import bare
from mlgoscope.toolchain.build.modules import Module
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


@dataclass(frozen=True)
class Baseline:
    """A module's plain object, with the bitcode from which a policy's compile goes on."""

    output: bytes
    size: Size
    bitcode: bytes = b""
    """Empty where each compile has to start from the source."""
    inputs: tuple[bytes, ...] = ()
    fingerprint: str = ""

    @property
    def input_paths(self) -> list[str]:
        return list(map(os.fsdecode, self.inputs))

    def continued(self, step: Compile) -> Compile:
        """The same compile, without running the front end again."""
        return _from_bitcode(step, self.bitcode) if self.bitcode else step


def with_interfaces(step: Compile) -> tuple[Compile, list[str]]:
    """The step, given the C++20 interfaces that it imports; and the files that those read."""
    flags: dict[str, str] = {}
    inputs: list[str] = []

    def compile_imports(importer: Module) -> None:
        for name, module in importer.imports.items():
            if name not in flags:
                compile_imports(module)
                scratch = Path(tempfile.mkdtemp(dir=step.scratch))
                precompiled = replace(module, flags=(*module.flags, "--precompile"))
                own = replace(
                    step, scratch=scratch, module=precompiled, interface_flags=(*flags.values(),)
                )
                interface = baseline_of(own, inputs)
                (scratch / "interface.pcm").write_bytes(interface.output)
                flags[name] = f"-fmodule-file={name}={scratch}/interface.pcm"
                inputs.extend(interface.input_paths)

    compile_imports(step.module)
    return replace(step, interface_flags=(*flags.values(),)), list(dict.fromkeys(inputs))


def baseline_of(step: Compile, imported: Sequence[str] = ()) -> Baseline:
    """`imported` are the files that its C++20 interfaces were compiled from."""
    clang, module = step.clang, step.module
    key = f"{cache.digest(command_digest(clang, module), step.advisor.cost_remarks)}.baseline"
    kept = cache.load(key, Baseline)
    if kept and kept.fingerprint == fingerprint(clang, module, kept.input_paths):
        return kept
    started, rule, bitcode = time.time_ns(), step.scratch / "inputs.d", b""
    listing = _listing_flags(module, rule)
    if _splits(step):
        stop = module.front_end("-disable-llvm-passes", "-emit-llvm-uselists")
        step.plain([*listing, "-emit-llvm", *stop])
        bitcode = step.output.read_bytes()
        _from_bitcode(step, bitcode).plain()
    else:
        step.plain(listing)
    listed = [path for path in inputs_in(rule, module) if not path.endswith("/interface.pcm")]
    inputs = list(dict.fromkeys([*listed, *imported]))
    inputs += unlisted_inputs(inputs, module)
    edited_meanwhile = any(stamp(path).changed > started for path in inputs)
    baseline = Baseline(
        step.output.read_bytes(),
        step.size(),
        bitcode,
        tuple(map(os.fsencode, inputs)),
        "" if edited_meanwhile else fingerprint(clang, module, inputs),
    )
    cache.store(key, baseline)
    return baseline


def _listing_flags(module: Module, rule: Path) -> list[str]:
    if not module.is_cc1:
        return ["-MD", "-MF", str(rule)]
    return ["-dependency-file", str(rule), "-MT", "object", "-sys-header-deps"]


def _splits(step: Compile) -> bool:
    """A user's advisor may ask from anywhere in the compiler, the front end included."""
    module = step.module
    carried = all(_CARRIED_BY_BITCODE.fullmatch(bare(option)[0]) for option in module.options)
    is_optimised = module.optimisation != "-O0"
    return (
        carried
        and is_optimised
        and module.path.suffix in _PREPROCESSED
        and not step.advisor.is_users
    )


def _from_bitcode(step: Compile, bitcode: bytes) -> Compile:
    path = step.scratch / f"{step.module.path.name}.bc"
    path.write_bytes(bitcode)
    module = replace(step.module, flags=(*step.module.flags, "-x", "ir"), source=str(path))
    return replace(step, module=module, interface_flags=())
