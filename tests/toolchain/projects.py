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


def stored_bytes(path):
    """By llvm-readelf: the allocated sections, less those that are only reserved."""
    sections = json.loads(run("llvm-readelf-22", "--elf-output-style=JSON", "-S", path))[0][
        "Sections"
    ]
    return sum(
        section["Size"]
        for section in (each["Section"] for each in sections)
        if section["Flags"]["Value"] & 2 and section["Type"]["Name"] != "SHT_NOBITS"
    )


def bare_database(folder, commands, **sources):
    """Each command ends with its source. A keyword such as a_c gives the text of a.c."""
    for name, text in sources.items():
        written(folder / ".".join(name.rsplit("_", 1)), text)
    entries = [
        {"directory": ".", "file": each.split(" ")[-1], "command": each} for each in commands
    ]
    return written(folder / "compile_commands.json", json.dumps(entries))


def configured(source, build, generator="Ninja", *options):
    compilers = "-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"
    size = "-DCMAKE_BUILD_TYPE=MinSizeRel"
    run("cmake", "-S", source, "-B", build, "-G", generator, *compilers, size, *options)
    return build


def contents(folder):
    """To show that nothing in it was written."""
    return {
        path: path.is_file() and (path.stat().st_mtime_ns, path.read_bytes())
        for path in folder.rglob("*")
    }


def sizes_of(result):
    return {each.name: (each.heuristic_bytes, each.policy_bytes) for each in result.targets}


def script(path, text):
    written(path, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return str(path)


def loaded_sections(path):
    """The build ID is left out, since it covers the names of local symbols too."""
    with path.open("rb") as stream:
        sections = [s for s in ELFFile(stream).iter_sections() if s["sh_flags"] & 2]
        return {s.name: s.data() for s in sections if s.name != ".note.gnu.build-id"}
