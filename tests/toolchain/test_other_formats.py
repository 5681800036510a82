"""WebAssembly, Mach-O and PE/COFF, by every way to give a build. llvm-size is the judge."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import mlgoscope as ms
from mlgoscope.toolchain import linkers
from tests.deploy.plugins import compiled
from tests.support import refused, run, written
from tests.toolchain.projects import bare_database, configured, contents, project, script, sizes_of
from tests.tuning.rounds import tune_for

pytestmark = pytest.mark.usefixtures("clang", "lld")

FILES = ("a.c", "b.c", "sink.c")
ALWAYS = "always-inline"
CUSTOM_SECTIONS = ("name", "producers", "target_features")


class Case(NamedTuple):
    """A row of the cases' table, and how clang and CMake are told the same."""

    triple: str
    linker: str
    output: str
    sizes: tuple[int, int]
    driver_flags: str
    system: str

    @property
    def compiler(self):
        return f"clang-22 --target={self.triple} -Oz"

    @property
    def driver(self):
        return f"{self.compiler} -fuse-ld=lld -nostdlib {self.driver_flags}"

    def link(self, objects="{objects}", output="{output}"):
        return f"{self.linker} {objects} {self.output}{output}"


WASM = Case(
    "wasm32-unknown-unknown",
    "wasm-ld-22 --no-entry --export-all",
    "-o ",
    (738, 1137),
    "-Wl,--no-entry,--export-all",
    "Generic",
)
MACH_O = Case(
    "arm64-apple-macos13",
    "ld64.lld-22 -dylib -arch arm64 -platform_version macos 13 13 -undefined dynamic_lookup"
    " -install_name l.dylib",
    "-o ",
    (4764, 5036),
    "-dynamiclib",
    "Darwin",
)
COFF = Case(
    "x86_64-pc-windows-msvc",
    "lld-link-22 /dll /noentry /nodefaultlib /opt:noref",
    "/out:",
    (651, 867),
    "-shared -Wl,/noentry,/nodefaultlib,/opt:noref",
    "Windows",
)
each_format = pytest.mark.parametrize("case", [WASM, MACH_O, COFF], ids=lambda case: case.system)


@pytest.fixture
def folder(data, tmp_path, tool):
    tool("llvm-size-22")
    for name in (*FILES, "util.h", "c99-inline.c"):
        written(tmp_path / "project" / name, (data / "cases/targets" / name).read_bytes())
    return tmp_path / "project"


@pytest.fixture
def never(data):
    return data / "cases/targets/never-inline.tosa.mlir"


def judged(path):
    rows = [line.split() for line in run("llvm-size-22", "-A", path).splitlines()[2:]]
    loaded = [row for row in rows if len(row) == 3 and not row[0].startswith(".debug")]
    return sum(int(size) for name, size, _ in loaded if name not in CUSTOM_SECTIONS)


def database_for(case, folder, flags="", files=FILES):
    return bare_database(folder, [f"{case.compiler} {flags} -c {name}" for name in files])


def recorded(build, folder, policy=ALWAYS, **options):
    return ms.record(build, folder.parent / "logs", policy, **options)


def built_by_hand(folder, command):
    copy = shutil.copytree(folder, folder.with_name("by hand"))
    run("sh", "-c", command, cwd=copy)
    return copy


def with_cmake(case, folder, targets, generator="Ninja"):
    written(
        folder / "CMakeLists.txt", f"cmake_minimum_required(VERSION 3.20)\nproject(p C)\n{targets}"
    )
    settings = {
        "SYSTEM_NAME": case.system,
        "C_COMPILER_TARGET": case.triple,
        "C_COMPILER_WORKS": "1",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "C_FLAGS_MINSIZEREL": "-Oz",
        "C_STANDARD_LIBRARIES": "",
        "MSVC_RUNTIME_LIBRARY": "",
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    return configured(folder, folder.with_name("build"), generator, *options)


@pytest.mark.parametrize("policy", ["sample-eviction", "sample-priority"])
def test_webassembly_has_no_registers_to_allocate(folder, policy):
    with refused("WebAssembly, which has no register allocator"):
        recorded(database_for(WASM, folder), folder, policy)
    with refused("WebAssembly, which has no register allocator"):
        recorded(
            folder,
            folder,
            policy,
            build_with=f"{WASM.compiler} -c a.c && {WASM.link('a.o --allow-undefined', 'l.bin')}",
        )


@each_format
def test_the_table_by_the_builds_own_command(case, folder):
    command = f"{case.compiler} -c a.c b.c sink.c && {case.link('a.o b.o sink.o', 'l.bin')}"
    assert judged(built_by_hand(folder, command) / "l.bin") == case.sizes[0]
    (trial,) = ms.evaluate(ALWAYS, folder, build_with=command).results
    assert (trial.baseline_bytes, trial.policy_bytes) == case.sizes


@each_format
def test_the_table_by_a_given_link(case, folder):
    recording = recorded(database_for(case, folder), folder, link=case.link(), keep_objects=True)
    assert sizes_of(recording) == {"linked": case.sizes}
    objects = [folder.parent / f"logs/{name}.o" for name in FILES]
    run(*case.link(" ".join(map(str, objects)), folder / "l.bin").split())
    assert judged(folder / "l.bin") == case.sizes[1]


@each_format
def test_the_table_by_an_inferred_link(case, folder):
    assert sizes_of(recorded(database_for(case, folder), folder)) == {"image": case.sizes}


@each_format
def test_the_table_by_a_ninja_file_that_calls_the_linker(case, folder, tool):
    tool("ninja")
    lines = [
        f"rule cc\n  command = {case.compiler} -c $in -o $out",
        f"rule link\n  command = {case.link('$in', '$out')}",
        *(f"build {name}.obj: cc {name}" for name in FILES),
        "build l.dll: link a.c.obj b.c.obj sink.c.obj\n",
    ]
    written(folder / "build.ninja", "\n".join(lines))
    before = contents(folder)
    assert sizes_of(recorded(folder, folder)) == {"l.dll": case.sizes}
    assert contents(folder) == before


@each_format
def test_blame_and_reverse_repeat_a_link_through_clang(case, folder):
    archive = "llvm-ar-22 qcs libparts.a b.o sink.o"
    command = (
        f"{case.compiler} -c a.c b.c sink.c && {archive} && {case.driver} a.o libparts.a -o l.dll"
    )
    plain = judged(built_by_hand(folder, command) / "l.dll")
    recording = recorded(folder, folder, build_with=command)
    ((before, after),) = sizes_of(recording).values()
    assert before == plain < after
    given = ms.record(
        database_for(case, folder, files=["a.c", "sink.c"]),
        folder.parent / "given",
        ALWAYS,
        link=f"{case.driver} {{objects}} -o {{output}}",
    )
    assert sizes_of(given) == {"linked": (before, after)}
    changes = [each.override("a.c", 0) for each in (recording, given)]
    assert changes[0] == changes[1] != 0
    blame = ms.blame(ALWAYS, folder, build_with=command, budget=4)
    assert not blame.harms and "mix" in str(blame) and f"{after:,}" in str(blame)


@pytest.mark.parametrize(
    ("case", "generator"), [(WASM, "Unix Makefiles"), (MACH_O, "Ninja"), (COFF, "Ninja")]
)
def test_a_cmake_cross_build_with_its_libraries(case, generator, folder, tool):
    tool("cmake"), tool("ninja"), tool("make")
    writing = {
        WASM: f"-Wl,--Map={folder}/l.map",
        MACH_O: f"-Wl,-map,{folder}/l.map",
        COFF: f"-Wl,/export:sink,/debug,/MAP:{folder}/l.map",
    }
    flags = f"{case.driver_flags} {writing[case]}"
    kind, add = ("STATIC", "executable(l") if case is WASM else ("SHARED", "library(l SHARED")
    targets = f"""
        add_link_options(-fuse-ld=lld -nostdlib {flags})
        add_library(sink {kind} sink.c)
        add_library(parts STATIC a.c)
        add_library(unused STATIC a.c b.c sink.c)
        add_{add} user.c)
        target_link_libraries(l parts sink)
    """
    written(folder / "user.c", "int a1(int); int user(int x) { return a1(x) + 1; }")
    build = with_cmake(case, folder, targets, generator)
    before = contents(build)
    sizes = sizes_of(recorded(build, folder))
    assert contents(build) == before and not (folder / "l.map").exists()
    (unused,) = [name for name in sizes if "unused" in name]
    assert sizes.pop(unused) == case.sizes
    run("cmake", "--build", build)
    assert {name: judged(build / name) for name in sizes} == {n: s[0] for n, s in sizes.items()}
    assert len(sizes) == (1 if case is WASM else 2) and any(a < b for a, b in sizes.values())


@each_format
def test_a_library_that_a_custom_step_copies_is_unmeasured(case, folder, tool):
    tool("ninja")
    lines = [
        f"rule cc\n  command = {case.compiler} -c $in -o $out",
        f"rule link\n  command = {case.link('$in', '$out')}",
        "rule CUSTOM_COMMAND\n  command = llvm-ar-22 rcs $out $in",
        *(f"build {name}.o: cc {name}" for name in FILES),
        "build copy.a: CUSTOM_COMMAND sink.c.o",
        "build l.bin: link a.c.o copy.a\nbuild whole.bin: link a.c.o b.c.o sink.c.o\n",
    ]
    written(folder / "build.ninja", "\n".join(lines))
    run("ninja", "-C", folder)
    recording = recorded(folder, folder)
    assert sizes_of(recording) == {"l.bin": (None, None), "whole.bin": case.sizes}
    assert "copy.a, which holds sink" in recording.targets[0].problem


@each_format
def test_a_thin_lto_link_asks_the_policy(case, folder, never):
    exports = " /export:a1 /export:b1" * (case is COFF)
    link = case.link("a.o b.o sink.o", "l.dll") + exports
    command = f"{case.compiler} -flto=thin -c a.c b.c sink.c && {link}"
    plain = judged(built_by_hand(folder, command) / "l.dll")
    real = recorded(folder, folder, never, build_with=command, keep_objects=True)
    ((before, after),) = sizes_of(real).values()
    (kept,) = (p for p in (folder.parent / "logs").glob("linked-*/*") if p.stat().st_mode & 0o100)
    assert (before, after) == (plain, judged(kept)) and before != after
    assert real.sizes().set_index("module")["rows"]["linked-targets/l.dll"] > 0
    database, link = database_for(case, folder, "-flto=thin"), case.link() + exports
    given = ms.record(database, folder.parent / "given", never, link=link)
    ((given_before, given_after),) = sizes_of(given).values()
    # A DLL stores its own name, which differs.
    assert given_after - given_before == after - before


@pytest.mark.parametrize(
    ("case", "link"),
    [
        *((case, link) for case in (WASM, MACH_O, COFF) for link in (None, case.link())),
        (WASM, f"{WASM.link()} --allow-undefined"),
        (MACH_O, f"{MACH_O.link()} -undefined error"),
    ],
)
def test_a_symbol_that_the_policy_leaves_undefined_is_a_harm(case, link, folder, never):
    source = (folder / "c99-inline.c").read_text()
    if case is COFF:  # Microsoft's `inline` always gives a definition.
        source = "extern __attribute__((gnu_inline)) " + source
    written(folder / "c99-inline.c", source)
    database = database_for(case, folder, files=["c99-inline.c"])
    (harm,) = recorded(database, folder, never, link=link).harms
    assert "undefined" in harm and "scale" in harm


@pytest.mark.parametrize(
    "machine",
    [
        "--target=wasm64-unknown-unknown",
        "--target=x86_64-apple-darwin -arch arm64 -mios-version-min=15",
        "--target=x86_64-apple-ios15-simulator",
        "--target=aarch64-pc-windows-msvc",
        "--target=i686-pc-windows-msvc",
        "--target=x86_64-w64-mingw32",
    ],
)
def test_a_single_command_links_on_its_own_machine(machine, folder):
    command = ["clang-22", *machine.split(), "-Oz", "-c", str(folder / "a.c")]
    ((before, after),) = sizes_of(recorded(command, folder)).values()
    assert 0 < before < after


@pytest.mark.parametrize("case", [WASM, COFF], ids=lambda case: case.system)
def test_the_ziglang_wheels_lld_gives_the_same(case, folder, monkeypatch):
    monkeypatch.setattr(linkers, "shutil", type("shutil", (), {"which": lambda name: None}))
    recording = recorded(database_for(case, folder), folder)
    assert "zig" in recording.targets[0].target.recipe.program[0]
    assert sizes_of(recording) == {"image": case.sizes}


@pytest.mark.parametrize(
    ("triple", "library", "program"),
    [
        ("x86_64-pc-windows-msvc", "-Wl,/noentry,/export:sink", "-Wl,/entry:a1,/subsystem:console"),
        ("x86_64-w64-mingw32", "-Wl,-e,sink,--out-implib,sink.lib", "-Wl,-e,a1"),
    ],
)
def test_a_program_reads_a_dll_through_its_import_library(triple, library, program, folder):
    driver = f"clang-22 --target={triple} -Oz -fuse-ld=lld -nostdlib"
    command = f"{driver} -shared {library} sink.c -o sink.dll && {driver} -c a.c"
    command += f" && {driver} {program} a.o sink.lib -o a.exe"
    real = built_by_hand(folder, command)
    recording = recorded(folder, folder, build_with=command)
    plain = {name: sizes[0] for name, sizes in sizes_of(recording).items()}
    assert plain == {name: judged(real / name) for name in ("a.exe", "sink.dll")}
    assert not recording.compiled.build.notes and recording.override("a.c", 0)


def test_formats_never_share_a_target(folder):
    commands = [f"{case.compiler} -c {name}" for case in (WASM, MACH_O, COFF) for name in FILES]
    sizes = sizes_of(recorded(bare_database(folder, commands), folder))
    assert sorted(sizes.values()) == sorted(case.sizes for case in (WASM, MACH_O, COFF))


@pytest.mark.parametrize("compiler", ["clang-cl-22", "cl.exe", "clang-22 --driver-mode=cl"])
def test_clang_cl_is_refused_by_name(compiler, folder):
    with refused("clang-cl and cl take Microsoft's options"):
        recorded(bare_database(folder, [f"{compiler} /O1 /c /Foa.obj a.c"]), folder)


def test_a_cmake_build_with_clang_cl_is_refused_by_name(folder, tool):
    tool("cmake"), tool("ninja")
    written(folder / "CMakeLists.txt", "project(p C)\nadd_executable(l a.c)")
    settings = "SYSTEM_NAME=Windows", f"C_COMPILER={tool('clang-cl-22')}", "C_COMPILER_FORCED=1"
    build = configured(folder, folder / "build", "Ninja", *(f"-DCMAKE_{s}" for s in settings))
    with refused("clang-cl and cl take"):
        recorded(build, folder)


@pytest.mark.parametrize("compiler", ["clang-cl", "emcc"])
def test_an_own_command_is_refused_by_its_compilers_name(compiler, folder, monkeypatch):
    script(folder.parent / "bin" / compiler, "exit 0")
    monkeypatch.setenv("PATH", str(folder.parent / "bin"), prepend=":")
    with refused(f"^{compiler} "):
        recorded(folder, folder, build_with=f"{compiler} -c a.c")


def test_a_link_by_emcc_is_not_run(folder, tool):
    tool("ninja")
    rules = "rule cc\n  command = emcc -Oz -c $in -o $out\nrule link\n  command = emcc $in -o $out"
    written(folder / "build.ninja", f"{rules}\nbuild a.o: cc a.c\nbuild a.js: link a.o\n")
    (target,) = recorded(folder, folder).targets
    assert target.before is None and target.problem.startswith("emcc runs its own clang")
    with refused("emcc runs its own clang"):
        recorded(folder, folder, link="emcc {objects} -o {output}")


@pytest.fixture
def wasi():
    if not Path("/usr/lib/wasm32-wasi/libc.a").is_file():
        pytest.skip("It needs Debian's wasi-libc and libclang-rt-22-dev-wasm32.")
    return "--target=wasm32-wasi"


def test_zlib_for_wasi_is_as_large_as_the_plugin_builds_it(wasi, sources, plugins, tmp_path):
    zlib, link = sources / "zlib", ["clang-22", wasi, "-mexec-model=reactor", "-Wl,--export-all"]

    def built(name, *flags):
        run(*link, *compiled(zlib, tmp_path / name, wasi, *flags).values(), "-o", tmp_path / "z")
        return judged(tmp_path / "z")

    real = built("plain"), built("decided", f"-fpass-plugin={plugins['size']}")
    given = " ".join([*link, "{objects} -o {output}"])
    (trial,) = ms.evaluate("sample-size", zlib, flags=[wasi], link=given).results
    assert (trial.baseline_bytes, trial.policy_bytes) == real and real[0] != real[1]


def test_tune_shrinks_webassembly(wasi, tmp_path):
    build, options = project(tmp_path / "build"), {"flags": [wasi], "jobs": 1}
    tuning = tune_for(2, build, tmp_path / "tuned", "always-inline", **options)
    link = f"{WASM.link()} --allow-undefined"
    tuned = ms.record(build, tmp_path / "logs", tuning.model, link=link, **options).linked
    assert tuning.baseline_bytes > tuning.policy_bytes == tuned.policy_bytes
