#!/usr/bin/env python3
"""Fetch real projects from Debian's source packages, and give each a compile_commands.json.

The groups:
  tests      what the tests and benchmarks need: the next two groups, bzip2 and libconfig
  reference  those whose sizes are known
  builds     those that are built by their own CMake or Meson files, and get no database
  training   what the tuned samples were fitted to, with the next group
  more       further projects, by which the way to train was chosen
  unseen     the validation projects: they guide design choices, but nothing is fitted to them
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

CC = "clang-22"
CXX = "clang++-22 -std=c++17"


class Project(NamedTuple):
    """A library: its source package, the globs of its files, and how they compile."""

    package: str
    files: str = ""
    compiler: str = ""


# The tests hold these to exact sizes, so their versions are fixed.
REFERENCE = {
    "lua": Project("lua5.4=5.4.4-3+deb12u1", "src/*.c", f"{CC} -DLUA_USE_LINUX"),
    "zlib": Project("zlib=1:1.2.13.dfsg-1", "*.c", f"{CC} -DHAVE_UNISTD_H"),
    "leveldb": Project(
        "leveldb=1.23-4", "db/*.cc table/*.cc", f"{CXX} -I. -Iinclude -DLEVELDB_PLATFORM_POSIX"
    ),
    "jsoncpp": Project("libjsoncpp=1.9.5-4", "src/lib_json/*.cpp", f"{CXX} -Iinclude"),
}
BUILDS = {"expat": Project("expat=2.5.0-1+deb12u2"), "pkgconf": Project("pkgconf")}
TRAINING = REFERENCE | {
    "bzip2": Project("bzip2=1.0.8-5", "blocksort.c bzlib.c compress.c decompress.c huffman.c", CC),
    "cjson": Project("cjson", "cJSON.c cJSON_Utils.c", CC),
    "double-conversion": Project("double-conversion", "double-conversion/*.cc", f"{CXX} -I."),
    "libyaml": Project(
        "libyaml",
        "src/*.c",
        f"{CC} -Iinclude -DYAML_VERSION_STRING='\"0.2.5\"'"
        " -DYAML_VERSION_MAJOR=0 -DYAML_VERSION_MINOR=2 -DYAML_VERSION_PATCH=5",
    ),
    "mujs": Project("mujs", "js*.c regexp.c utf.c", CC),
    "muparser": Project("muparser", "src/*.cpp", f"{CXX} -Iinclude"),
    "tinyxml2": Project("tinyxml2", "tinyxml2.cpp", CXX),
}
MORE = {
    "box2d": Project("box2d", "src/*/*.cpp", f"{CXX} -Iinclude -Isrc"),
    "flatbuffers": Project(
        "flatbuffers", "src/idl_parser.cpp src/reflection.cpp src/util.cpp", f"{CXX} -Iinclude"
    ),
    "libconfig": Project("libconfig=1.5-0.4", "lib/libconfigcpp.c++", f"{CXX} -Ilib"),
    "lz4": Project("lz4", "lib/lz4frame.c lib/lz4hc.c lib/xxhash.c", CC),
}
VALIDATION = {
    "hunspell": Project("hunspell", "src/hunspell/*.cxx", f"{CXX} -DHUNSPELL_STATIC"),
    "googletest": Project(
        "googletest", "googletest/src/gtest*.cc", f"{CXX} -Igoogletest -Igoogletest/include"
    ),
    "pugixml": Project("pugixml", "src/pugixml.cpp", CXX),
}
GROUPS = {
    "tests": REFERENCE | BUILDS | {"bzip2": TRAINING["bzip2"], "libconfig": MORE["libconfig"]},
    "reference": REFERENCE,
    "builds": BUILDS,
    "training": TRAINING,
    "more": MORE,
    "unseen": VALIDATION,
}
CHOICES = GROUPS | {
    name: {name: project} for group in GROUPS.values() for name, project in group.items()
}

# Tests, programs, wrappers and amalgamations that lie among a library's own files.
LEFT_OUT = ("_test", "ParserTest", "leveldbutil", "gtest_main", "DLL", "gtest-all")


def index_sources(state: Path) -> Path:
    """Index the source packages of this system's repositories in `state`, which needs no root.

    Returns the configuration with which apt finds that index.
    """
    for folder in ("sources", "lists/partial", "cache"):
        (state / folder).mkdir(parents=True)
    etc = Path("/etc/apt")
    for listed in [*etc.glob("sources.list"), *etc.glob("sources.list.d/debian.sources")]:
        text = re.sub(r"(?m)^Types:.*", "Types: deb-src", listed.read_text())
        (state / "sources" / listed.name).write_text(re.sub(r"(?m)^deb(?=\s)", "deb-src", text))
    configuration = state / "apt.conf"
    configuration.write_text(
        f'Dir::Etc {{ SourceList "{state}/sources/none"; SourceParts "{state}/sources"; }};\n'
        f'Dir::State::Lists "{state}/lists";\n'
        f'Dir::Cache "{state}/cache";\n'
        'APT::Sandbox::User "root";\n'  # apt's own user cannot enter a private folder.
    )
    apt_get(configuration, "update", cwd=state)
    return configuration


def apt_get(configuration: Path, *words: str, cwd: Path) -> None:
    if subprocess.run(["apt-get", "-qq", "-c", str(configuration), *words], cwd=cwd).returncode:
        sys.exit(f"`apt-get {' '.join(words)}` failed. It needs Debian 12's source packages.")


def compile_commands(project: Project, tree: Path, directory: Path) -> list[dict[str, object]]:
    """The entries for the files in `tree`, once it has been moved to `directory`."""
    found = (path for pattern in project.files.split() for path in tree.glob(pattern))
    command = shlex.split(f"{project.compiler} -w -DNDEBUG -Oz -c")
    return [
        {"directory": str(directory), "file": name, "arguments": [*command, name]}
        for name in sorted(path.relative_to(tree).as_posix() for path in found)
        if not any(word in name for word in LEFT_OUT)
    ]


def install(project: Project, destination: Path, configuration: Path) -> None:
    """Unpack upstream's tarball, without Debian's patches. It appears whole or not at all."""
    with TemporaryDirectory(dir=destination.parent) as temporary:
        staging = Path(temporary)
        apt_get(configuration, "source", "--download-only", project.package, cwd=staging)
        (archive,) = (path for path in staging.glob("*.orig.tar.*") if path.suffix != ".asc")
        shutil.unpack_archive(archive, staging / "unpacked", filter="data")
        (tree,) = (staging / "unpacked").iterdir()
        if entries := compile_commands(project, tree, destination):
            (tree / "compile_commands.json").write_text(json.dumps(entries, indent=1))
        tree.rename(destination)
    print(f"Unpacked {destination}" + (f", with {len(entries)} to compile" if entries else ""))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where to put them; those already there stay")
    parser.add_argument(
        "names", nargs="*", default=["tests"], help="groups or projects (default: tests)"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in CHOICES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(CHOICES)}")
    folder = options.folder.resolve()
    missing = {
        folder / name: project
        for choice in options.names
        for name, project in CHOICES[choice].items()
        if not (folder / name).exists()
    }
    if not missing:
        return
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as state:
        configuration = index_sources(Path(state))
        for destination, project in missing.items():
            install(project, destination, configuration)


if __name__ == "__main__":
    main()
