"""Code that was placed in a section of its own, and what a policy does to it."""

import pytest

import mlgoscope as ms
from mlgoscope.recording import placement
from tests.support import written
from tests.toolchain.projects import bare_database, configured

pytestmark = pytest.mark.usefixtures("clang", "lld")

THUMB, RISCV = "--target=thumbv7em-none-eabi", "--target=riscv32-unknown-elf -march=rv32imc"
X86, AVR = "--target=x86_64-none-elf", "--target=avr -mmcu=atmega328p"
IN_RAM = '__attribute__((section(".fast")))'
GET = "static inline int get(volatile int *r) { return r[1]; }"
ISR = f"{GET} {IN_RAM} int isr(volatile int *r) {{ return get(r) + get(r + 4); }}"
BODY = "{ r[0] = 0; r[1] = 9; while (r[2]); r[3] = 4; while (r[2]); r[1] = 7; r[5] = 3; r[0] = 1; }"
ERASE = f"{IN_RAM} void erase(volatile int *r) {BODY}"
CALLS_OUT = "isr lies in .ram, and now calls out of that section, to get, in .rom."
COPIED = (
    "erase was placed in .ram, and is now inlined into {}, so that its code also runs from .rom."
)


def never(call):
    return 0


def about_placement(warnings):
    return [each for each in warnings if " lies in " in each or " placed " in each]


def script(folder, ram="*(.fast*)", address=0x4000):
    text = f"""MEMORY {{ rom : ORIGIN = 0x1000, LENGTH = 4K ram : ORIGIN = {address}, LENGTH = 4K }}
        SECTIONS {{
          .ram : {{ KEEP({ram}) }} > ram
          .rom : {{ *(.text .text.*) }} > rom
          .bss : {{ *(.bss*) }} > ram
          /DISCARD/ : {{ *(.ARM.ex* .eh_frame) }}
        }}"""
    return written(folder / "board.ld", text)


def warned(folder, policy, flags=THUMB, linker="ld.lld-22", ram="*(.fast*)", **sources):
    commands = [f"clang-22 -Oz {flags} -c {name.replace('_', '.')}" for name in sources]
    address = 0x4000 if flags.startswith(AVR) else 0x20000000
    link = f"{linker} -T {script(folder, ram, address)} {{objects}} -o {{output}}"
    database = bare_database(folder, commands, **sources)
    recording = ms.record(database, folder / "logs", policy, jobs=1, link=link)
    assert recording.linked and not recording.harms, recording.warnings
    return about_placement(recording.warnings)


def test_the_firmware_cases(data, tmp_path):
    flags = "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz"
    build = configured(data / "cases/real-builds/firmware", tmp_path / "build", "Ninja", flags)
    kept = ms.record(build, tmp_path / "a", data / "cases/targets/never-inline.tosa.mlir", jobs=1)
    # The outliner moves the call of hw_ack, with the epilogue, into a function of its own.
    assert about_placement(kept.warnings) == [
        "In placed: uart_isr lies in .iram0.text, and now calls out of that section, to"
        " OUTLINED_FUNCTION, hw_pending, in .flash.text."
    ]
    assert about_placement(ms.record(build, tmp_path / "b", "always-inline", jobs=1).warnings) == [
        "In erase: erase_page was placed in .iram0.text, and is now inlined into _start, so that"
        " its code also runs from .flash.text."
    ]


@pytest.mark.parametrize(
    ("flags", "linker"),
    [
        (THUMB, "ld.lld-22 -s"),
        (THUMB, "arm-none-eabi-ld -s --fatal-warnings -e isr"),
        (f"{THUMB} -mlong-calls", "ld.lld-22"),
        ("--target=armv7a-none-eabi -marm -mlong-calls", "arm-none-eabi-ld"),
        (f"{RISCV} -ffunction-sections", "ld.lld-22 --gc-sections -e user"),
        (f"{RISCV} -mno-relax", "ld.lld-22"),
        ("--target=aarch64-none-elf", "ld.lld-22"),
        (X86, "ld.bfd -x"),
        (X86, "clang-22 -nostdlib -static -s -fuse-ld=lld"),
        ("--target=i386-none-elf", "ld.lld-22"),
        (AVR, "ld.lld-22"),
        (f"{THUMB} -flto=thin", "ld.lld-22 -e isr -u user"),
    ],
)
def test_each_machine_and_linker(tmp_path, tool, flags, linker):
    tool(linker.split()[0])
    source = f"{ISR} {ERASE} void user(volatile int *r) {{ erase(r); erase(r + 8); r[9] = 1; }}"

    def contrary(call):
        return call["callee_basic_block_count"] > 1

    assert warned(tmp_path, contrary, flags, linker, a_c=source) == [
        CALLS_OUT,
        COPIED.format("user"),
    ]


@pytest.mark.parametrize("flags", [THUMB, RISCV, X86])
def test_a_tail_call(tmp_path, flags):
    source = f"{GET} {IN_RAM} int isr(volatile int *r) {{ return get(r); }}"
    other = "int other(volatile int *r) { return get(r + 1); }"
    assert warned(tmp_path, never, flags, a_c=source + other) == [CALLS_OUT]


def test_placement_by_object_keeps_static_namesakes_apart(tmp_path):
    source = ISR.replace(IN_RAM, "")
    sources = {"a_c": source, "b_c": source.replace("isr", "poll")}
    assert warned(tmp_path, never, ram="*a.c.o(.text*)", **sources) == []


def test_placement_by_archive_in_a_build_that_we_read(tmp_path):
    """Most of the code is in RAM, and the ordinary code gains a call to it."""
    get = GET.removeprefix("static ")
    driver = f"{get} {ISR.removeprefix(GET)} {ERASE} int quick(void) {{ return 1; }}"
    written(tmp_path / "driver.c", driver.replace(IN_RAM, ""))
    written(
        tmp_path / "main.c",
        f"""{get} extern int get(volatile int *); int isr(volatile int *);
        inline int quick(void) {{ return 1; }}
        int _start(volatile int *r) {{ return isr(r) + quick(); }}""",
    )
    project = f"""cmake_minimum_required(VERSION 3.20)\nproject(fw C)
        add_compile_options({THUMB} -Oz)\nadd_library(driver STATIC driver.c)
        add_executable(fw main.c)\ntarget_link_libraries(fw driver)
        target_link_options(fw PRIVATE {THUMB} -nostdlib -fuse-ld=lld -s
          -T {script(tmp_path, "*libdriver.a:*(.text*)")})"""
    written(tmp_path / "CMakeLists.txt", project)
    build = configured(tmp_path, tmp_path / "build")
    assert about_placement(ms.record(build, tmp_path / "logs", never, jobs=1).warnings) == [
        CALLS_OUT
    ]


def test_a_static_namesake_of_a_placed_function_may_be_inlined(tmp_path):
    user = "void {}(volatile int *r) {{ erase(r); erase(r + 8); }}"
    sources = {
        "a_c": f"static __attribute__((noinline)) {ERASE} {user.format('one')}",
        "b_c": f"static {ERASE.replace(IN_RAM, '')} {user.format('two')}",
    }
    assert warned(tmp_path, "always-inline", **sources) == []


def test_a_callee_that_an_inferred_link_lacks(tmp_path):
    written(tmp_path / "system/get.h", GET.removeprefix("static "))
    source = f"#include <get.h>\n{ISR.removeprefix(GET)}"
    database = bare_database(tmp_path, [f"clang-22 -Oz {THUMB} -isystem system -c a.c"], a_c=source)
    (warning,) = about_placement(ms.record(database, tmp_path / "logs", never, jobs=1).warnings)
    assert warning.startswith("isr lies in .fast,") and "get, which the file does not" in warning


def test_a_callee_in_another_module(tmp_path):
    get = GET.removeprefix("static ")
    sources = {"a_c": ISR.replace(GET, get), "b_c": f"{get} extern int get(volatile int *);"}
    assert warned(tmp_path, never, **sources) == [CALLS_OUT]


def test_a_function_that_the_link_drops(tmp_path):
    source = f"{ISR.replace('.fast', '.unused')} {ERASE} void _start(void) {{}}"
    assert warned(tmp_path, never, linker="ld.lld-22 --gc-sections", a_c=source) == []


def test_a_chain_of_inlinings(tmp_path):
    source = f"""static {ERASE} static void both(volatile int *r) {{ erase(r); erase(r + 8); }}
        void user(volatile int *r) {{ both(r); both(r + 32); }}"""
    uncapped = f"{THUMB} -mllvm -ml-advisor-size-increase-threshold=100"
    assert warned(tmp_path, "always-inline", uncapped, a_c=source) == [COPIED.format("user")]


def test_what_the_heuristic_inlines_too(tmp_path):
    """It inlines `erase` into `quick`, where nothing is left of it but one store."""
    source = f"""{IN_RAM} void erase(volatile int *r, int all) {{ if (all) {BODY} r[6] = 1; }}
        void quick(volatile int *r) {{ erase(r, 0); }}
        void full(volatile int *r, int n) {{ erase(r, n); r[7] = 2; }}"""
    flags = f"{THUMB} -mllvm -inline-threshold=40"
    assert warned(tmp_path, "always-inline", flags, a_c=source) == [COPIED.format("full")]


@pytest.mark.parametrize(
    ("policy", "more"), [("always-inline", BODY), (never, "")], ids=["in", "out"]
)
def test_a_call_that_only_moves_within_its_section(tmp_path, policy, more):
    source = f"""void note(void) __attribute__((noinline)); void note(void) {{ __asm__(""); }}
        static {IN_RAM} void step(volatile int *r) {{ {more} note(); }}
        {IN_RAM} void isr(volatile int *r) {{ step(r); step(r + 8); r[0] = 1; }}"""
    assert warned(tmp_path, policy, a_c=source) == []


def test_an_address_is_no_call(tmp_path):
    source = f"""void handler(void) {{}} void (*volatile hook)(void);
        static void arm(volatile int *r) {{ {BODY} hook = handler; }}
        {IN_RAM} void isr(volatile int *r) {{ arm(r); arm(r + 8); r[0] = 1; }}"""
    assert warned(tmp_path, "always-inline", a_c=source) == []


def test_an_inferred_link_gathers_numbered_sections(data, tmp_path):
    source = (data / "cases/real-builds/firmware/numbered.c").read_text()
    database = bare_database(tmp_path, [f"clang-22 -Oz {RISCV} -c a.c"], a_c=source)
    assert not about_placement(ms.record(database, tmp_path / "logs", never, jobs=1).warnings)


@pytest.mark.parametrize("target", ["fw.elf", "fw.bin"])
def test_a_real_build_with_code_in_data_that_calls_libgcc(tmp_path, tool, target):
    source = f"""static long long ratio(volatile int *r, long long n) {{ {BODY} return n / r[1]; }}
        __attribute__((noinline)) {IN_RAM}
        int isr(volatile int *r) {{ return ratio(r, r[2]) + ratio(r + 8, 1LL << 40); }}
        int seen = 1; void _start(void) {{ seen = isr((int *)64); }}"""
    written(tmp_path / "fw/a.c", source)
    sections = ".text 0 : { *(.text*) } .data 0x20000000 : AT(0x8000) { *(.data* .fast) }"
    written(tmp_path / "fw/board.ld", f"SECTIONS {{ {sections} }}")
    gcc, objcopy = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb", tool("arm-none-eabi-objcopy")
    tool("arm-none-eabi-gcc")
    command = f"""{gcc} -Oz -c a.c && {gcc} -nostdlib -s -T board.ld a.o -lgcc -o fw.elf &&
        {objcopy} -O binary fw.elf fw.bin"""
    options = {"build_with": command, "target": target, "jobs": 1}
    recording = ms.record(tmp_path / "fw", tmp_path / "logs", "always-inline", **options)
    assert about_placement(recording.warnings) == [
        "isr lies in .data, and now calls out of that section, to __aeabi_ldivmod, in .text."
    ]


@pytest.mark.parametrize("flags", ["-static", "-fuse-ld=lld -Wl,-z,keep-text-section-prefix"])
def test_a_hosted_program_is_not_linked_again(tmp_path, monkeypatch, flags):
    monkeypatch.delattr(placement, "_Comparison")
    source = f"""{GET} __attribute__((cold)) int rare(int *r) {{ return get(r); }}
        int main(int n, char **v) {{ return get(&n) + rare(&n); }}"""
    database = bare_database(tmp_path, ["clang-22 -Oz -c a.c"], a_c=source)
    link = f"clang-22 {flags} {{objects}} -o {{output}}"
    recording = ms.record(database, tmp_path / "logs", never, jobs=1, link=link)
    assert recording.linked.policy_bytes != recording.linked.heuristic_bytes
    assert not about_placement(recording.warnings)


def test_a_link_without_symbols_says_that_it_is_unchecked(tmp_path):
    stripping = written(tmp_path / "strip.ld", "SECTIONS { /DISCARD/ : { *(.symtab .strtab) } }")
    (warning,) = warned(tmp_path, never, linker=f"ld.lld-22 -T {stripping}", a_c=ISR)
    assert warning.startswith("Where functions were placed is unchecked")
