"""Find out who wrote an inline function: the project, or one of the system's libraries."""

import os
import re

from mlgoscope.toolchain.build.dependencies import dependencies_in
from mlgoscope.toolchain.listings.llvm_ir import unescaped
from mlgoscope.toolchain.steps import Compile

_INSTALLED = re.compile(r"/usr/(local/)?(include|lib\w*)/")


def is_written_in_project(symbol: str, step: Compile) -> bool:
    """Whether its body is in the module's source, or in a header that is not a system header."""
    module, rule = step.module, step.scratch / "own.d"
    if module.is_cc1:  # Bitcode does not say where its code came from.
        return False
    unoptimised = module.front_end("-disable-llvm-passes")
    step.plain(["-S", "-emit-llvm", "-gline-tables-only", *unoptimised, "-MMD", "-MF", str(rule)])
    ir = os.fsdecode(step.output.read_bytes())
    place = _found(rf'^define .*@"?{re.escape(symbol)}"?\(.* !dbg (!\d+)', ir)
    file = place and _found(rf"^{place} = .*\bfile: (!\d+)", ir)
    described = file and re.search(rf'^{file} = .*filename: "(.*?)", directory: "(.*?)"', ir, re.M)
    if not described:
        return False
    name, folder = map(unescaped, described.groups())
    path = os.path.normpath(module.directory / folder / name)
    own = {os.path.normpath(module.directory / each) for each in dependencies_in(rule)}
    return path in own and not _INSTALLED.match(path)


def _found(pattern: str, ir: str) -> str | None:
    found = re.search(pattern, ir, re.MULTILINE)
    return found[1] if found else None
