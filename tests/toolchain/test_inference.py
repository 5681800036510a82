"""The targets of a database that names no link, and the machines that they are for."""

import json

import pytest
from elftools.elf.elffile import ELFFile

import mlgoscope as ms
from tests.support import refused, run, written
from tests.toolchain.projects import bare_database, contents, script, sizes_of, stored_bytes

pytestmark = pytest.mark.usefixtures("clang", "lld")

CC = "clang-22 -Oz -c"
LIBRARY = "int data; int other(int); int work(int x) { return other(x) + data; }"
MAIN = "int work(int); int main(int count, char **words) { return work(count); }"


def recorded(database, **options):
    logs = database.parent / f"logs{len(list(database.parent.iterdir()))}"
    return ms.record(database, logs, jobs=1, **options)


def by_hand(folder, sources, *link_flags, flags=()):
    objects = [folder / f"{number}.o" for number in range(len(sources))]
    for source, path in zip(sources, objects, strict=True):
        run(*CC.split(), *flags, source, "-o", path, cwd=folder)
    lenient = "--unresolved-symbols=ignore-all", "-z", "norelro"
    run("ld.lld-22", *lenient, *(link_flags or ["-e", "0"]), *objects, "-o", folder / "image")
    return (stored_bytes(folder / "image"),) * 2


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("-fPIC", "shared library"),
        ("-fpic", "shared library"),
        ("-fPIE", "image"),
        ("-fPIC -fPIE", "image"),
    ],
)
def test_pic_without_a_main_is_a_shared_library(tmp_path, flags, kind):
    (target,) = recorded(bare_database(tmp_path, [f"{CC} {flags} a.c"], a_c=LIBRARY)).targets
    link = ["-shared"] if kind == "shared library" else []
    assert target.kind == kind
    assert target.heuristic_bytes == by_hand(tmp_path, ["a.c"], *link, flags=flags.split())[0]


@pytest.mark.parametrize(
    ("main", "kinds"), [("", ["shared library", "program"]), ("-fPIC", ["program"])]
)
def test_pic_marks_a_library_only_beside_a_program_that_lacks_it(tmp_path, main, kinds):
    database = bare_database(
        tmp_path, [f"{CC} -fPIC a.c", f"{CC} {main} m.c"], a_c=LIBRARY, m_c=MAIN
    )
    assert [target.kind for target in recorded(database).targets] == kinds


def test_each_program_gets_its_own_helper_and_the_rest_is_kept(tmp_path):
    files = {
        "one/main.c": MAIN,
        "one/work.c": "int work(int x) { return x; }",
        "two/start.c": MAIN,
        "two/work.c": LIBRARY,
        "other.c": "int other(int x) { return x * x + 77; }",
        "spare.c": "int spare(void) { return 1; }",
    }
    for name, text in files.items():
        written(tmp_path / name, text)
    database = bare_database(tmp_path, [f"{CC} {name}" for name in files])
    assert sizes_of(recorded(database)) == {
        "main": by_hand(tmp_path, ["one/main.c", "one/work.c"]),
        "start": by_hand(tmp_path, ["two/start.c", "two/work.c", "other.c"]),
        "image": by_hand(tmp_path, ["spare.c"]),
    }
    assert list(sizes_of(recorded(database, target="start"))) == ["start"]


def test_two_configurations_of_a_library_never_share_an_image(tmp_path):
    commands = [f"{CC} {level} {name}" for name in ("a.c", "b.c") for level in ("-Oz", "-O0")]
    database = bare_database(tmp_path, commands, a_c=LIBRARY, b_c="int other(int x) { return x; }")
    assert list(sizes_of(recorded(database)).values()) == [
        by_hand(tmp_path, ["a.c", "b.c"], flags=[level]) for level in ("-Oz", "-O0")
    ]


def test_32_and_64_bits_are_two_machines(tmp_path):
    database = bare_database(
        tmp_path, [f"{CC} a.c", f"{CC} -m32 b.c"], a_c=LIBRARY, b_c="int b = 1;"
    )
    assert sorted(sizes_of(recorded(database)).values()) == [(4, 4), by_hand(tmp_path, ["a.c"])]


@pytest.mark.parametrize("name", ['say "x".c', "it's.c", "back\\slash.c", "a,b $c.c"])
@pytest.mark.parametrize("longest", [0, 100_000])
def test_any_name_links(tmp_path, monkeypatch, name, longest):
    monkeypatch.setattr("mlgoscope.toolchain.linking._LONGEST_COMMAND", longest)
    written(tmp_path / name, LIBRARY)
    entry = {"directory": ".", "file": name, "arguments": [*CC.split(), name]}
    database = written(tmp_path / "compile_commands.json", json.dumps([entry]))
    assert sizes_of(recorded(database)) == {"image": by_hand(tmp_path, [name])}


@pytest.mark.parametrize(
    ("compiler", "says", "machine"),
    [
        ("msp430-gcc", None, "EM_MSP430"),
        ("/gone/riscv32-unknown-elf-gcc-12.2", None, "EM_RISCV"),
        ("musl-gcc", None, "EM_X86_64"),
        ("./gcc", "arm-none-eabi", "EM_ARM"),
        ("./arm-gcc", "x86_64-linux-gnu", "EM_X86_64"),
    ],
)
def test_a_compiler_s_machine_is_the_one_measured(tmp_path, compiler, says, machine):
    if says:
        script(tmp_path / compiler, f"echo {says}")
    database = bare_database(tmp_path, [f"{compiler} -Os -c a.c"], a_c=LIBRARY)
    with (recorded(database, keep_objects=True).folder.path / "a.c.o").open("rb") as kept:
        assert ELFFile(kept)["e_machine"] == machine


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sdcc -mstm8", "builds for another machine"),
        ("cc -mcpu=cortex-m4 -mthumb", "-mcpu=cortex-m4, which is for another machine"),
        ("rl78-elf-gcc", "unknown target triple"),
        ("clang-22 -arch arm64", "-arch, which is for Apple's machines"),
    ],
)
def test_a_machine_that_cannot_be_found_is_never_taken_for_the_host(tmp_path, command, cause):
    with refused(cause):
        recorded(bare_database(tmp_path, [f"{command} -Os -c a.c"], a_c=LIBRARY))


def test_cxx_modules_with_partitions_as_cmake_lists_them(tmp_path):
    files = {
        "part.cpp": "export module calc:part; export inline int half(int x) { return x / BY; }",
        "calc.cppm": "export module calc;\n// import no;\nexport import :part; export int f(int);",
        "body.cpp": "module calc; int f(int x) { return half(x) + 1; }",
        "user.cpp": "import calc; int use(int x) { return half(x) * f(x); }",
    }
    tree, cxx = tmp_path / "tree", "clang++-22 -Oz -std=c++20 -c"
    for name, text in files.items():
        written(tree / name, text.replace("BY", "2"))
    database = bare_database(tree, [f"{cxx} @{name}.o.modmap {name}" for name in files])
    before = contents(tree)
    first = ms.record(database, tmp_path / "first", jobs=1)
    assert not first.failures and first.rows == 2 and contents(tree) == before
    written(tree / "part.cpp", files["part.cpp"].replace("BY", "(x % 77 + 1000)"))
    sizes = [
        each.sizes().set_index("module")["heuristic_bytes"]["user.cpp"]
        for each in (first, ms.record(database, tmp_path / "second", jobs=1))
    ]
    assert sizes[0] != sizes[1]
