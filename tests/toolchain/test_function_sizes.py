"""The price of each function, against the size of the object that holds it."""

import pytest

from mlgoscope.toolchain.binaries.function_sizes import function_sizes
from tests.support import run, written
from tests.toolchain.projects import stored_bytes

POINTER_BYTES = {
    "x86_64-linux-gnu": 8,
    "i386-linux-gnu": 4,
    "armv7a-linux-gnueabihf": 4,
    "thumbv7em-none-eabi": 4,
    "thumbebv7em-none-eabi": 4,
    "aarch64-linux-gnu": 8,
    "riscv32-linux-gnu": 4,
    "riscv64-linux-gnu": 8,
}
COMMON = "struct Guard { ~Guard(); }; void work(); void old() { Guard guard; work(); }\n"
GUARDED = "void added() { Guard a, b; work(); work(); }\n"
LAST = "void last() { Guard guard; work(); work(); }\n"
PADDING = 4
"""Whichever entry comes last in .eh_frame is padded to a pointer's size."""


@pytest.fixture(params=POINTER_BYTES)
def machine(request):
    return request.param


@pytest.fixture
def compiled(tmp_path, clang, tool, machine):
    """From a source to its functions' prices and its object's size."""
    tool("llvm-readelf-22")

    def compile_one(source, *flags):
        output, source = tmp_path / "m.o", written(tmp_path / "m.cpp", source)
        run(clang, f"--target={machine}", "-Oz", "-mno-outline", *flags, "-c", source, "-o", output)
        return function_sizes(output.read_bytes()), stored_bytes(output)

    return compile_one


def test_a_function_s_size_includes_its_unwinding(compiled, machine):
    without, before = compiled(COMMON)
    sizes, after = compiled(f"{COMMON} inline {GUARDED} auto *pointer = added;")
    grown = after - before - POINTER_BYTES[machine]
    assert sizes.bytes.total() - without.bytes.total() == grown
    assert sizes.bytes["_Z5addedv"] == pytest.approx(grown, abs=PADDING)
    assert "_Z5addedv" in sizes.shared and "_Z3oldv" not in sizes.shared


@pytest.mark.parametrize("flag", ["-fexceptions", "-ffunction-sections", "-fno-exceptions"])
def test_a_function_among_others_costs_what_the_object_gains(compiled, flag):
    without, before = compiled(COMMON + LAST, flag, "-funwind-tables")
    sizes, after = compiled(COMMON + GUARDED + LAST, flag, "-funwind-tables")
    assert sizes.bytes.total() - without.bytes.total() == after - before
    assert sizes.bytes["_Z5addedv"] == pytest.approx(after - before, abs=PADDING)
    assert sizes.bytes["_Z3oldv"] == without.bytes["_Z3oldv"]
