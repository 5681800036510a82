"""Real projects under their own build systems, against the files that those really make."""

import shlex
import shutil

import pytest

import mlgoscope as ms
from tests.support import run, written
from tests.toolchain.projects import configured, contents, sizes_of, stored_bytes

pytestmark = pytest.mark.usefixtures("clang", "lld")


@pytest.fixture
def compared(tmp_path, optimised_inliner, plugins, tool):
    """Each target's two sizes as recorded from a configured folder, and as really built."""
    tool("ninja"), tool("llvm-readelf-22")
    plugin = tmp_path / "plugin.so"  # CMake's test of the compiler splits a flag at any space.
    plugin.symlink_to(plugins["trained"])
    folder = tmp_path / "build"  # The same for both builds, since programs store it as an rpath.

    def built_sizes(names, *command):
        run(*command, folder)
        return [stored_bytes(shipped(folder / name)) for name in names]

    def shipped(path):
        if path.suffix != ".a":
            return path
        flags = "--unresolved-symbols=ignore-all -z norelro -e 0 --whole-archive"
        run("ld.lld-22", *flags.split(), path, "-o", tmp_path / "image")
        return tmp_path / "image"

    def compare(configure, *command):
        configure(folder, None)
        before = contents(folder)
        recording = ms.record(folder, tmp_path / "recording", optimised_inliner)
        assert contents(folder) == before
        assert not recording.failures and not recording.harms
        recorded = sizes_of(recording)
        plain = built_sizes(recorded, *command)
        shutil.rmtree(folder)
        configure(folder, plugin)
        decided = built_sizes(recorded, *command)
        assert plain != decided
        return recorded, dict(zip(recorded, zip(plain, decided, strict=True), strict=True))

    return compare


def compile_flags(plugin):
    return shlex.join([f"-fpass-plugin={plugin}"] if plugin else [])


def test_expat_under_cmake_with_ninja(sources, compared):
    def configure(folder, plugin):
        options = [f"-DEXPAT_BUILD_{part}=OFF" for part in ("TESTS", "DOCS")]
        flags = f"-DCMAKE_C_FLAGS={compile_flags(plugin)}"
        configured(sources / "expat/expat", folder, "Ninja", *options, flags)

    recorded, built = compared(configure, "ninja", "-C")
    assert recorded == built
    programs = {"xmlwf/xmlwf", "examples/elements", "examples/outline"}
    assert set(recorded) == {"libexpat.so.1.8.10", *programs}


def test_zlib_under_cmake_with_makefiles(sources, tmp_path, compared):
    source = shutil.copytree(sources / "zlib", tmp_path / "zlib")  # CMake renames its zconf.h.
    (source / "win32").mkdir()
    (source / "win32/zlib1.rc").touch()  # Debian strips it. CMake lists it, and does not use it.

    def configure(folder, plugin):
        configured(source, folder, "Unix Makefiles", f"-DCMAKE_C_FLAGS={compile_flags(plugin)}")

    recorded, built = compared(configure, "make", "-j2", "-C")
    assert recorded == built
    programs = {"example", "example64", "minigzip", "minigzip64"}
    assert set(recorded) == {"libz.so.1.2.13", "libz.a", *programs}


def test_pkgconf_under_meson_with_thinlto(sources, compared, tool, monkeypatch):
    monkeypatch.setenv("CC", "clang-22")
    monkeypatch.setenv("CC_LD", "lld")

    def configure(folder, plugin):
        options = ["--buildtype=minsize", "-Dtests=false", "-Db_lto=true", "-Db_lto_mode=thin"]
        if plugin:
            linking = shlex.quote(f"-Wl,--load-pass-plugin={plugin}")
            # Meson takes the plugin for a library and puts --start-group before it. Its own
            # checks then fail, on the warning that a compile has no use for that.
            compiling = f"{compile_flags(plugin)} -Qunused-arguments"
            options += [f"-Dc_args={compiling}", f"-Dc_link_args={linking}"]
        run(tool("meson"), "setup", *options, folder, sources / "pkgconf")

    recorded, built = compared(configure, "ninja", "-C")
    assert recorded == built
    assert set(recorded) == {"libpkgconf.so.3.0.0", "pkgconf"}


@pytest.mark.parametrize("archiver", ["ar", "llvm-ar-22"])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_thin_archive_in_a_subfolder_keeps_its_members(tmp_path, tool, archiver, linker):
    """As GN and Meson make them. GNU ld passes over a member that it cannot find, in silence."""
    folder = tmp_path / "build"
    folder.mkdir()
    written(folder / "a.c", "int triple(int x) { return 3 * x; }")
    manifest = f"""
rule cc
  command = clang-22 -Oz -fPIC -c $in -o $out
rule alink
  command = {tool(archiver)} rcsT $out $in
rule solink
  command = clang-22 -fuse-ld={linker} -shared -o $out -Wl,--whole-archive,$in,--no-whole-archive
build obj/a.o: cc a.c
build obj/liba.a: alink obj/a.o
build liba.so: solink obj/liba.a
"""
    written(folder / "build.ninja", manifest)
    (target,) = ms.record(folder, tmp_path / "recording").targets
    run(tool("ninja"), "-C", folder)
    assert target.heuristic_bytes == stored_bytes(folder / "liba.so")
