"""A GCC cross build is compiled with its own library's headers, and linked by its own link."""

import pytest

import mlgoscope as ms
from mlgoscope.core.tools import zig
from tests.support import run, written
from tests.toolchain.projects import sizes_of, stored_bytes

MACHINE = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 --specs=nano.specs"
FIRMWARE = """#include <stdatomic.h>
    #include <stdint.h>
    #include <stdio.h>
    #ifndef _NANO_FORMATTED_IO
    #error "These are not the headers that nano.specs chooses"
    #endif
    enum colour { RED };
    _Static_assert(sizeof(enum colour) == 1, "as the library was built");
    static int step(int x) { return printf("%d", x) * printf("%x", x + 1) + puts("step"); }
    int main(void) { return step(1) + step(2) * step(3); }"""


@pytest.fixture(autouse=True)
def gcc(tool, clang, lld):
    return tool("arm-none-eabi-gcc")


def test_firmware_is_measured_by_its_own_link(tmp_path, tool):
    written(tmp_path / "main.c", FIRMWARE)
    text = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(app main.c)"
    written(tmp_path / "CMakeLists.txt", text)
    settings = {
        "SYSTEM_NAME": "Generic",
        "C_COMPILER": "arm-none-eabi-gcc",
        "C_FLAGS": f"-Os {MACHINE}",
        "EXE_LINKER_FLAGS": "--specs=nosys.specs -Wl,--gc-sections",
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    run(tool("cmake"), "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", *options)
    logs = tmp_path / "logs"
    recording = ms.record(tmp_path / "build", logs, "always-inline", keep_objects=True)
    plain, inlined = sizes_of(recording)["app"]
    link = f"{MACHINE} {settings['EXE_LINKER_FLAGS']}".split()
    run("arm-none-eabi-gcc", *link, logs / "main.c.o", "-o", tmp_path / "app")
    assert plain < inlined == stored_bytes(tmp_path / "app")


@pytest.mark.parametrize("compiler", ["clang-22", zig()], ids=["clang", "zig"])
def test_the_cxx_library_is_found_even_if_the_user_names_the_target(tmp_path, compiler):
    text = """#include <algorithm>
        #include <cmath>
        #include <cstdlib>
        static_assert(__NEWLIB__ && __GLIBCXX__, "the cross compiler's own libraries");
        int least(int *x) { return std::abs(*std::min_element(x, x + 9)); }"""
    command = ["arm-none-eabi-g++", "-Os", *MACHINE.split(), "-c", written(tmp_path / "a.cc", text)]
    flags = ["--target=thumbv7em-none-eabihf"]
    assert ms.record(command, tmp_path / "logs", clang=compiler, flags=flags).linked.policy_bytes
