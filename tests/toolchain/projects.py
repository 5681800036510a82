"""Small builds, and LLVM's own measure of an object."""

import json
import shutil

from elftools.elf.elffile import ELFFile

from tests.support import ROOT, run, written

SOURCES = ROOT / "sample_models/sources"


def project(folder, names=("emitter.c", "constants.c"), compiler="clang-22"):
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(SOURCES / name, folder)
    entries = [
        {"directory": str(folder), "file": name, "arguments": [compiler, "-Oz", "-c", name]}
        for name in names
    ]
    return written(folder / "compile_commands.json", json.dumps(entries))


def llvm_size(tool, path):
    return int(run(tool("llvm-size-22"), path).splitlines()[1].split()[3])


def script(path, text):
    written(path, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return str(path)


def loaded_sections(path):
    """The build ID is left out, since it covers the names of local symbols too."""
    with path.open("rb") as stream:
        sections = [s for s in ELFFile(stream).iter_sections() if s["sh_flags"] & 2]
        return {s.name: s.data() for s in sections if s.name != ".note.gnu.build-id"}
