"""Projects under their own commands, against the reference sizes or a separate real build."""

import json
import shutil

import mlgoscope as ms
from tests.capturing.by_hand import (
    always_inlining_clang,
    always_inlining_rustc,
    both_by_hand,
    clang_with,
    sizes_by_hand,
)
from tests.capturing.projects import evaluate, sizes_in, trial_of
from tests.support import run, written
from tests.toolchain.projects import contents, sizes_of
from tests.tuning.rounds import tune_for

ZLIB = "CFLAGS=-Oz ./configure && make -j2 minigzip minigzipsh"
ZLIB_SIZES = {"minigzip": (69_809, 106_653), "libz.so.1.2.13": (80_054, 115_554)}
CRATE_MODULE = """
    extern "C" { fn putchar(x: i32) -> i32; }
    fn stir(x: u64, k: u64) -> u64 {
        let put = |x: u64| unsafe { putchar(x as i32) as u64 };
        put(put(x ^ (x >> 7)).wrapping_mul(k + NUMBER)) ^ put(x << 9) ^ put(x / (k | 1))
    }
    #[inline(never)]
    pub fn step(x: u64) -> u64 { stir(x, 1) ^ stir(x + 3, x) ^ stir(x * 5, x + NUMBER) }"""


def test_the_reference_project_whose_links_cannot_be_imitated(data, tool):
    tool("cmake"), tool("ninja")
    command = (
        "cmake -G Ninja -B out -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_C_FLAGS_MINSIZEREL=-Oz"
        " && ninja -C out"
    )
    folder = data / "cases/real-builds/indirect"
    said = evaluate(folder, command, "--json", "--run", "out/second_pass").stdout
    (trial,) = json.loads(said)["results"]
    assert {t["name"]: (t["baseline_bytes"], t["policy_bytes"]) for t in trial["targets"]} == {
        "out/direct": (2160, 2230),
        "out/copied": (2160, 2230),
        "out/merged": (2157, 2225),
        "out/launched": (2064, 2130),
        "out/first_pass": (1705, 1775),
        "out/second_pass": (1705, 1775),
    }
    assert {each["link"] for each in trial["targets"]} == {"real"}
    assert trial["run"]["ok"] and not trial["harms"]


def test_bzip2_whose_command_names_the_compiler(sources):
    trial = trial_of(sources / "bzip2", "make CC=clang-22 CFLAGS=-Oz bzip2 bzip2recover")
    assert sizes_in(trial) == {"bzip2": (70_142, 94_607), "bzip2recover": (6_860, 7_506)}


def test_zlib_whose_configure_probes_the_compiler(sources, tmp_path):
    before = contents(sources / "zlib")
    recording = ms.record(sources / "zlib", tmp_path / "logs", "always-inline", build_with=ZLIB)
    assert contents(sources / "zlib") == before
    sizes = sizes_of(recording)
    assert sizes.keys() == {*ZLIB_SIZES, "minigzipsh"} and sizes.items() >= ZLIB_SIZES.items()
    assert not [name for name in recording.sizes()["module"] if "ztest" in name]


def test_a_policy_tuned_on_two_targets_has_the_sizes_of_its_plugin(
    data, sources, tmp_path, tool, monkeypatch
):
    """It starts from never inlining, which one pass of pricing is enough to beat."""
    for name in ("_FEWEST_PASSES", "_MOST_PASSES"):
        monkeypatch.setattr(f"mlgoscope.tuning.inlining.trainer.{name}", 1)
    tool("cmake"), tool("llvm-config-22")
    zlib, options = sources / "zlib", {"build_with": ZLIB, "target": list(ZLIB_SIZES)}
    start = data / "cases/targets/never-inline.tosa.mlir"
    tuning = tune_for(2, zlib, tmp_path / "tuned", start, jobs=1, **options)
    ms.export({"tuned": tuning.model}, tmp_path / "export")
    built = tmp_path / "export/build"
    run("cmake", "-S", built.parent, "-B", built, "-DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG")
    run("cmake", "--build", built)
    compiler = clang_with(tmp_path, [f"-fpass-plugin={built}/tuned_plugin.so"])
    real = sizes_by_hand(zlib, tmp_path / "zlib", ZLIB, ZLIB_SIZES, CC=compiler)
    assert {each.name: each.policy_bytes for each in tuning.targets} == real
    assert tuning.heuristic_bytes == sum(plain for plain, _ in ZLIB_SIZES.values())
    assert tuning.policy_bytes == sum(real.values()) < tuning.baseline_bytes


def test_libconfig_under_autotools_and_libtool(sources, tmp_path):
    configure = "./configure CFLAGS=-Oz CXX=no --disable-cxx --disable-static"
    make = "make -j2 -C lib libconfig.la && make -C examples/c example1"
    names = ["lib/.libs/libconfig.so.9.2.0", "examples/c/.libs/example1"]
    configured = shutil.copytree(sources / "libconfig", tmp_path / "configured")
    run("sh", "-c", f"{configure} CC=clang-22", cwd=configured)  # Once, since it takes longest.
    by_hand = f'export MAKEFLAGS="CC=$CC" && {make}'
    real = both_by_hand(
        configured, tmp_path / "copy", by_hand, names, CC=always_inlining_clang(tmp_path)
    )
    trial = trial_of(sources / "libconfig", f"{configure} && {make}")
    assert sizes_in(trial) == real


def test_pkgconf_under_meson(sources, tmp_path, tool):
    tool("meson"), tool("ninja")
    command = "meson setup --buildtype=minsize -Dtests=false out && ninja -C out"
    folder, names = sources / "pkgconf", ["out/libpkgconf.so.3.0.0", "out/pkgconf"]
    real = both_by_hand(
        folder, tmp_path / "copy", command, names, CC=always_inlining_clang(tmp_path)
    )
    assert sizes_in(trial_of(folder, command)) == real


def test_a_crate_with_several_codegen_units(tmp_path, tool):
    tool("cargo")
    crate, parts = tmp_path / "crate", [f"part{number}" for number in range(6)]
    manifest = """
        package = { name = "stirred", version = "0.1.0", edition = "2021" }
        profile.release = { opt-level = "z", codegen-units = 8 }"""
    written(crate / "Cargo.toml", manifest)
    for number, part in enumerate(parts):
        written(crate / f"src/{part}.rs", CRATE_MODULE.replace("NUMBER", str(number + 2)))
    modules = "".join(f"mod {part};" for part in parts)
    steps = " ^ ".join(f"{part}::step(std::process::id().into())" for part in parts)
    written(crate / "src/main.rs", f'{modules} fn main() {{ println!("{{}}", {steps}); }}')
    command, names = "cargo build --release --offline -j4", ["target/release/stirred"]
    wrapper = always_inlining_rustc(tmp_path)
    real = both_by_hand(crate, tmp_path / "copy", command, names, RUSTC_WRAPPER=wrapper)
    assert sizes_in(trial_of(crate, command)) == real
    first, second = (
        ms.record(crate, tmp_path / jobs, "always-inline", build_with=command.replace("4", jobs))
        for jobs in "14"
    )
    assert first.rows == second.rows > 3 * len(parts)  # Units that share the pipes lose rows.
