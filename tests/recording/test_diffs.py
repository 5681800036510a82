import re
from dataclasses import replace

import pytest

import mlgoscope as ms
from mlgoscope.recording.alignment import is_same_code, side_by_side
from mlgoscope.recording.diffs import UNCONFIRMED, code_diff, is_changed
from mlgoscope.toolchain.listings.lines import Line
from tests.support import refused, run, written
from tests.toolchain.projects import SOURCES

HEADER = "static inline int digest(const char *s) {\n  int h = 5;\n"
HEADER += "  while (*s) h = h * 33 + *s++;\n  return h;\n}\n"
SOURCE = """#include "digest.h"
int put(int);
int first(const char *s) { return put(digest(s)); }
int second(const char *s) { return digest(s + 1) * 3; }
int untouched(int x) { for (int i = 0; i < x; i++) if (put(i)) return i; return 0x1234567; }
"""
ARM = ["--target=thumbv7m-none-eabi"]


def recorded(folder, clang, *flags, source="a.c", policy="always-inline", **options):
    written(folder / "digest.h", HEADER)
    command = [clang, "-Oz", *flags, "-c", str(written(folder / source, SOURCE))]
    return ms.record(command, folder / "out", policy, keep_objects=True, jobs=1, **options)


def disassembled(tool, path):
    text = run(tool("llvm-objdump-22"), "-d", "--no-leading-addr", path)
    return text[text.index("Disassembly") :]


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("emitter.c", []),
        ("layers.cpp", ["-g"]),
        ("a.c", ARM),
        ("a.c", ["--target=armv7-none-eabi"]),
        ("a.c", ["--target=aarch64-none-elf"]),
    ],
)
def test_the_assembly_assembles_to_the_measured_bytes(tmp_path, clang, tool, source, flags):
    if (SOURCES / source).is_file():
        command = [clang, "-Oz", *flags, "-c", str(SOURCES / source)]
        recording = ms.record(command, tmp_path / "out", "always-inline", keep_objects=True)
    else:
        recording = recorded(tmp_path, clang, *flags)
    diff = recording.diff(recording.modules[0].module)
    shown = written(tmp_path / "shown.s", diff.functions[0].after.module.text)
    run(clang, *(f for f in flags if f != "-g"), "-c", shown, "-o", tmp_path / "shown.o")
    (measured,) = (tmp_path / "out").rglob("*.o")
    assert disassembled(tool, tmp_path / "shown.o") == disassembled(tool, measured)
    assert UNCONFIRMED not in str(diff) and "; from " in str(diff)
    assert not re.search(r"\.cfi|\.loc|\.Ltmp|\.p2align|\b_Z", str(diff))


@pytest.mark.parametrize("form", ["asm", "ir"])
def test_only_the_functions_that_changed_are_shown(tmp_path, clang, form):
    """`digest` goes, and so the labels of the functions after it get other numbers."""
    recording = recorded(tmp_path, clang, source="a.cpp")
    diff = recording.diff("a.cpp", form=form)
    names = {each.name for each in diff.functions}
    assert names == {"digest(char const*)", "first(char const*)", "second(char const*)"}
    assert "from digest" in str(diff) and "!dbg" not in str(diff) and UNCONFIRMED not in str(diff)
    (first,) = (each for each in diff.functions if each.name.startswith("first"))
    (product,) = (line for line in first.after.lines if "33" in line.text)
    places = [(place.file.rpartition("/")[2], place.line) for place in product.locations]
    assert places == [("digest.h", 3), ("a.cpp", 3)]
    assert "<pre" in diff._repr_html_()


def test_a_policy_that_changes_nothing_gives_an_empty_diff(tmp_path, clang):
    diff = recorded(tmp_path, clang, policy=None).diff("a.c")
    assert not diff and not re.search(r"^[-+]", str(diff), re.MULTILINE)


def test_a_reversed_decision_s_diff_has_its_call_back(tmp_path, clang):
    diff = recorded(tmp_path, clang).diff("a.c", observation=0)
    assert {each.name for each in diff.functions} == {"digest", "first"}
    assert re.search(r"^\+ +callq +digest", str(diff), re.MULTILINE)


def test_text_that_is_not_the_measured_code_says_so(tmp_path, clang):
    module = recorded(tmp_path, clang).compiled.module("a.c")
    mismatched = replace(module.decided, output=module.plain.output)
    assert UNCONFIRMED in str(code_diff(module.plain, mismatched, "asm"))


def test_what_cannot_be_shown_is_refused(tmp_path, clang, lld):
    with refused("Under LTO"):
        link = f"{clang} -flto=thin -fuse-ld=lld -shared {{objects}} -o {{output}}"
        recorded(tmp_path / "lto", clang, "-flto=thin", "-fPIC", link=link).diff("a.c")
    recording = recorded(tmp_path, clang)
    with refused("'asm' or 'ir'"):
        recording.diff("a.c", form="mir")
    written(tmp_path / "digest.h", HEADER.replace("33", "31"))
    with refused("has changed"):
        recording.diff("a.c")


def test_an_eviction_policy_s_spills_show(tmp_path, clang):
    command = [clang, "-O2", "-c", str(SOURCES / "pressure.c")]
    recording = ms.record(command, tmp_path / "out", "first-unmasked")
    diff = str(recording.diff(recording.modules[0].module))
    assert "Spill" in diff and UNCONFIRMED not in diff


def lines(*texts):
    return [Line(text) for text in texts]


def test_renumbering_is_no_change_but_another_operand_is():
    before = lines("  %1 = load ptr %p", "  %2 = add i32 %1, 1", "  ret i32 %2")
    after = lines("  %1 = call i32 @f()", "  %2 = load ptr %p", "  %3 = add i32 %2, 1")
    pairs = side_by_side(before, [*after, Line("  ret i32 %3")])
    assert list(map(is_changed, pairs)) == [True, False, False, False]
    assert is_same_code(lines(".LBB1:", "  jmp .LBB1"), lines(".LBB7:", "  jmp .LBB7"))
    loop = lines(".LBB1:", "  nop", ".LBB2:")
    assert not is_same_code([*loop, Line("  jmp .LBB1")], [*loop, Line("  jmp .LBB2")])
