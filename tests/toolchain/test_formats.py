"""Reading ELF, WebAssembly, Mach-O and PE/COFF, with LLVM's own tools as the judges."""

import random
import re

import pytest

import mlgoscope as ms
from mlgoscope.core.errors import MlgoscopeWarning
from mlgoscope.core.names import demangled, short_name
from mlgoscope.toolchain.binaries.archives import objects_in
from mlgoscope.toolchain.binaries.formats import format_of
from mlgoscope.toolchain.binaries.function_sizes import function_sizes
from mlgoscope.toolchain.binaries.sizes import (
    code_sample,
    function_bytes,
    function_names,
    measure,
    source_name,
)
from mlgoscope.toolchain.binaries.symbols import symbols_of
from mlgoscope.toolchain.process import CompileError
from tests.support import refused, run, written
from tests.toolchain.projects import bare_database, stored_bytes

ELF, WASM, APPLE, WINDOWS = (
    "x86_64-linux-gnu",
    "wasm32-unknown-unknown",
    "arm64-apple-macos13",
    "x86_64-pc-windows-msvc",
)
FORMATS = {
    ELF: "ELF",
    WASM: "WebAssembly",
    "wasm64-unknown-unknown": "WebAssembly",
    APPLE: "Mach-O",
    "x86_64-apple-macos13": "Mach-O",
    "arm64_32-apple-watchos8": "Mach-O",
    WINDOWS: "PE/COFF",
    "aarch64-pc-windows-msvc": "PE/COFF",
    "i686-w64-mingw32": "PE/COFF",
}
LINKS = {
    ELF: "ld.lld-22 -shared -o out",
    WASM: "wasm-ld-22 --no-entry --export-all -o out",
    APPLE: "ld64.lld-22 -dylib -arch arm64 -platform_version macos 13 13 -o out",
    WINDOWS: "lld-link-22 /dll /noentry /nodefaultlib /debug:dwarf /export:twice /out:out",
}
ZEROS = 40_000
SOURCE = f"""
int outside(int);
char zeros[{ZEROS}];
int counts[3] = {{1, 2, 3}};
const char greeting[] = "hello";
static __attribute__((noinline)) int hidden(int x) {{ return outside(x) * counts[x] + zeros[x]; }}
__attribute__((weak)) int spare(int x) {{ return outside(x + 1) + 1; }}
int twice(int x) {{ return hidden(x) + hidden(x + 9) + greeting[x]; }}
"""
OUTSIDE = "int outside(int x) { return x; }"
FUNCTIONS = {"hidden", "spare", "twice"}
NOT_LOADED = re.compile(
    r"\.debug.*|\.bss|\.drectve|\.llvm_addrsig|__debug.*|__apple.*|__common|__compact_unwind"
    r"|name|producers|target_features|linking|reloc\..*"
)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory, clang):
    def compile_one(triple, source=SOURCE, *flags, name="m.c"):
        path = written(tmp_path_factory.mktemp("object") / name, source)
        output = path.with_suffix(".o")
        run(clang, f"--target={triple}", "-Oz", "-mno-outline", *flags, "-c", path, "-o", output)
        return output

    return compile_one


@pytest.fixture(scope="module")
def linked(compiled, tool):
    def link(triple, *flags):
        flags = [*flags, "-fPIC"] if triple == ELF else flags
        objects = [compiled(triple, source, *flags) for source in (SOURCE, OUTSIDE)]
        linker, *words = LINKS[triple].split()
        run(tool(linker), *words, *objects, cwd=objects[0].parent)
        return objects[0].with_name("out")

    return link


@pytest.fixture(scope="module")
def rows_of(tool):
    def rows(path):
        listed = re.findall(r"(?m)^(\S+) +(\d+) +\d+$", run(tool("llvm-size-22"), "-A", path))
        return [(name, int(size)) for name, size in listed if not NOT_LOADED.fullmatch(name)]

    return rows


@pytest.mark.parametrize("triple", [each for each in FORMATS if each != ELF])
def test_an_object_s_size_is_what_it_stores_to_be_loaded(compiled, rows_of, triple):
    path = compiled(triple, SOURCE, "-g")
    size = measure(path.read_bytes())
    spelt_out = ZEROS if FORMATS[triple] == "WebAssembly" else 0
    assert size.total == sum(size for _, size in rows_of(path)) - spelt_out
    assert size.ram >= ZEROS + 12 and not size.sections
    assert sum(s.bytes for s in measure(path.read_bytes(), is_target=True).sections) == size.total


@pytest.mark.parametrize("triple", [WASM, APPLE, WINDOWS])
def test_a_linked_file_s_sections_are_those_of_llvm_size(linked, rows_of, triple):
    path = linked(triple, "-g")
    size, expected = measure(path.read_bytes()), dict(rows_of(path))
    names = {each.name for each in size.sections}
    assert {n: sum(s.bytes for s in size.sections if s.name == n) for n in names} == expected
    assert size.total == sum(expected.values()) < ZEROS
    assert size.file_bytes == path.stat().st_size
    assert set(size.functions) >= FUNCTIONS and "twice" in size.exported


def test_a_relocatable_target_s_sections_are_joined_as_a_linker_would(compiled):
    path = compiled(ELF, SOURCE, "-ffunction-sections", "-fdata-sections")
    sections = measure(path.read_bytes(), is_target=True).sections
    assert {each.name for each in sections} == {".text", ".data", ".rodata", ".eh_frame"}
    assert sum(each.bytes for each in sections) == stored_bytes(path)


def test_unwinding_that_windows_keeps_among_its_data_is_told_apart(compiled, linked, rows_of):
    rows = rows_of(compiled(WINDOWS))
    sections = measure(linked(WINDOWS).read_bytes()).sections
    unwinding = sum(each.bytes for each in sections if each.content == "unwinding")
    assert unwinding == sum(size for name, size in rows if name in (".xdata", ".pdata")) > 0


@pytest.mark.parametrize("triple", FORMATS)
def test_symbols_have_their_names_in_the_ir(compiled, triple):
    content = compiled(triple, SOURCE + "int main(void) { return 0; }").read_bytes()
    symbols = symbols_of(content)
    assert format_of(content) == symbols.format == FORMATS[triple]
    assert set(measure(content).functions) == {*FUNCTIONS, "main"}
    assert symbols.strong >= {"main", "twice", "zeros"} and "spare" not in symbols.strong
    assert "spare" in symbols.defined and "hidden" not in symbols.defined
    assert "outside" in symbols.needed
    assert function_sizes(content).shared == {"spare"}


def test_no_two_machines_are_taken_for_one(compiled):
    machines = {symbols_of(compiled(triple, OUTSIDE).read_bytes()).machine for triple in FORMATS}
    assert len(machines) == len(FORMATS)


def test_webassembly_s_main_with_parameters_is_main(compiled):
    content = compiled("wasm32-wasi", "int main(int n, char **v) { return n; }").read_bytes()
    assert "main" in symbols_of(content).strong
    assert set(map(demangled, function_names(content))) == {"main"}


@pytest.mark.parametrize("triple", [WASM, APPLE, WINDOWS])
def test_a_function_s_size_is_what_the_code_gains_by_it(compiled, rows_of, triple):
    added = "int added(int x) { return outside(x) * outside(x + 2); }"
    paths = compiled(triple, SOURCE), compiled(triple, SOURCE + added)
    before, after = (
        sum(size for name, size in rows_of(path) if name in ("CODE", "__text", ".text"))
        for path in paths
    )
    content = paths[1].read_bytes()
    assert measure(content).functions["added"] == after - before
    assert len(function_bytes(content)["added"]) == after - before


def test_a_webassembly_function_s_price_is_what_the_linked_module_gains(compiled, rows_of):
    added = "int added(int x) { return outside(x) * outside(x + 2); }"
    paths = compiled(WASM, SOURCE), compiled(WASM, SOURCE + added)
    before, after = (sum(size for _, size in rows_of(path)) for path in paths)
    assert function_sizes(paths[1].read_bytes()).bytes["added"] == after - before


@pytest.mark.parametrize("triple", [WASM, APPLE, WINDOWS, "i686-w64-mingw32"])
def test_an_inline_function_may_be_defined_again_and_reads_well(compiled, triple):
    source = """namespace n { struct S { __attribute__((noinline)) int get(S *s) { return s->v; }
    int v; }; } int use(n::S *s) { return s->get(s + 1); }"""
    content = compiled(triple, source, name="m.cpp").read_bytes()
    symbols = symbols_of(content)
    (shared,) = function_sizes(content).shared
    assert shared in symbols.defined - symbols.strong
    assert short_name(demangled(shared)) == "n::S::get"
    assert {short_name(demangled(each)) for each in symbols.strong} == {"use"}


def test_a_big_object_is_read(tmp_path, tool):
    count = 66_000  # More sections than a plain object can number.
    lines = (f'.section .t{n},"xr"\nret\n' for n in range(count))
    last = ".globl last\n.def last; .scl 2; .type 32; .endef\nlast: nop\nret\n"
    path = written(tmp_path / "big.s", "".join(lines) + last)
    run(tool("llvm-mc-22"), f"-triple={WINDOWS}", "-filetype=obj", path, "-o", tmp_path / "big.o")
    content = (tmp_path / "big.o").read_bytes()
    size = measure(content)
    assert content.startswith(b"\0\0\xff\xff")
    assert (size.total, size.functions) == (count + 2, {"last": 2})


@pytest.mark.parametrize(
    ("triple", "kind"), [(ELF, "gnu"), (WASM, "gnu"), (APPLE, "darwin"), (WINDOWS, "coff")]
)
def test_an_archive_s_members_are_found(tmp_path, compiled, tool, triple, kind):
    paths = [compiled(triple, name="a_name_too_long_for_a_header.c"), compiled(triple, OUTSIDE)]
    archive = tmp_path / "l.a"
    run(tool("llvm-ar-22"), f"--format={kind}", "rcs", archive, *paths)
    assert [(name, measure(content).total) for name, content in objects_in(archive)] == [
        (path.name, measure(path.read_bytes()).total) for path in paths
    ]
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-30])
    with pytest.raises(CompileError, match="cut short or damaged"):
        measure(objects_in(archive)[-1].content)
    archive.write_bytes(whole[:56] + b"?" + whole[57:])
    with pytest.raises(CompileError, match=r"l\.a is damaged"):
        objects_in(archive)


@pytest.mark.parametrize("triple", LINKS)
def test_a_linked_file_is_no_object(linked, triple):
    assert objects_in(linked(triple)) == []


def test_a_universal_file_is_refused_by_name(tmp_path, compiled, tool):
    paths = [compiled(triple, OUTSIDE) for triple in (APPLE, "x86_64-apple-macos13")]
    run(tool("llvm-lipo-22"), "-create", *paths, "-output", tmp_path / "fat")
    with pytest.raises(CompileError, match=r"universal file.*one -arch"):
        measure((tmp_path / "fat").read_bytes())


@pytest.fixture(
    params=[(triple, kind) for triple in LINKS for kind in ("object", "linked")], ids="-".join
)
def whole(request, compiled, linked):
    triple, kind = request.param
    source = SOURCE.replace(str(ZEROS), "9")
    return (compiled(triple, source) if kind == "object" else linked(triple)).read_bytes()


def test_a_cut_file_is_refused_unless_it_lost_nothing_that_counts(whole):
    name, size = format_of(whole), measure(whole)
    lengths = {*range(4, 70), *range(70, len(whole), 1 + len(whole) // 150), len(whole) - 1}
    if name == "WebAssembly":
        # Cut exactly after its code, a linked module is a valid one that has no data.
        lengths = set(range(4, len(whole)))
        if size.sections:
            lengths.remove(whole.index(code_sample(whole)) + size.text)
    for length in lengths:
        try:
            assert measure(whole[:length]).total == size.total, length
        except CompileError as error:
            assert re.fullmatch(f"The {name} file is cut short or damaged: .+", str(error))


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_read_or_refused_and_nothing_else_is_said(whole, capfd):
    seeded, refusals = random.Random(0), 0
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(4):
            reach = min(seeded.choice([64, 700, len(whole)]), len(whole))
            damaged[seeded.randrange(4, reach)] = seeded.choice([0, 255, seeded.randrange(256)])
        try:
            for read in (measure, symbols_of, function_bytes, function_sizes, source_name):
                read(bytes(damaged))
        except CompileError as error:
            refusals += 1
            assert re.fullmatch(r"(The \S+ file is cut short or damaged:|No ELF,) .+", str(error))
    assert refusals and capfd.readouterr() == ("", "")


def _database(folder, triple):
    commands = [f"clang-22 --target={triple} -Oz -c {name}" for name in ("m.c", "outside.c")]
    source = SOURCE.replace("__attribute__((noinline))", "")
    return bare_database(folder, commands, m_c=source, outside_c=OUTSIDE)


@pytest.mark.parametrize("triple", [APPLE, WINDOWS])
def test_tuning_refuses_a_format_that_states_no_function_s_size(tmp_path, clang, lld, triple):
    with refused(f"built as {FORMATS[triple]}, which does not state its functions' sizes"):
        ms.tune(_database(tmp_path, triple), tmp_path / "tuned")
    assert not (tmp_path / "tuned").exists()


def test_apple_s_assembly_is_refused_and_its_ir_is_shown(tmp_path, clang, lld):
    recording = ms.record(_database(tmp_path, APPLE), tmp_path / "recording", "always-inline")
    with refused("built as Mach-O, whose assembly for this machine cannot be read"):
        recording.diff("m.c")
    assert "call fastcc i32 @hidden" in str(recording.diff("m.c", form="ir"))


def test_spill_cost_counts_one_copy_of_a_function_that_cannot_be_marked(tmp_path, clang, tool):
    values = range(24)
    shared = (
        "int outside(int); __attribute__((noinline)) inline int busy() {"
        + "".join(f"int v{n} = outside({n});" for n in values)
        + f"return {'+'.join(f'v{n} * outside(v{n})' for n in values)}; }}"
    )
    names = ("a.cpp", "b.cpp")
    database = bare_database(
        tmp_path,
        [f"clang-22 --target={WINDOWS} -O2 -c {name}" for name in names],
        a_cpp=shared + "int a() { return busy(); } ",
        b_cpp=shared + "int b() { return busy(); }",
    )
    link = f"{tool('lld-link-22')} /dll /noentry /force:unresolved /out:{{output}} {{objects}}"
    with pytest.warns(MlgoscopeWarning, match="may include functions that the link drops"):
        recording = ms.record(database, tmp_path / "recording", "sample-spills", link=link)
    (kept,) = recording.compiled.kept.by_target.values()
    assert [module for module, symbol in kept if "busy" in symbol] == ["a.cpp"]
