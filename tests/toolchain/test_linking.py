"""The size that ships, against lld and llvm-size run by hand."""

import json
import re

import pytest

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from mlgoscope.toolchain import linkers
from mlgoscope.toolchain.build.flags import PLUGIN_MARK
from tests.support import built, refused, run, written
from tests.toolchain.projects import llvm_size, loaded_sections, stored_bytes

pytestmark = pytest.mark.usefixtures("clang", "lld")

SHARED = """int g(int);
inline int shared(int x) { return g(x) * g(x + 1) - g(x + 2) / (g(x + 3) | 1); }
"""


@pytest.fixture
def twins(tmp_path):
    """Two files that each hold a copy of one inline function."""
    entries = []
    for name in "ab":
        written(tmp_path / f"{name}.cpp", f"{SHARED} int {name}(int x) {{ return shared(x) + 1; }}")
        command = f"clang++-22 -Oz -ffunction-sections -c {name}.cpp"
        entries.append({"directory": str(tmp_path), "file": f"{name}.cpp", "command": command})
        run(*command.split(), cwd=tmp_path)
    return written(tmp_path / "compile_commands.json", json.dumps(entries))


def by_hand(tool, folder, *flags):
    objects = sorted(folder.glob("*.o"))
    run(
        "ld.lld-22",
        "--unresolved-symbols=ignore-all",
        "-z",
        "norelro",
        *flags,
        *objects,
        "-o",
        folder / "image",
    )
    return llvm_size(tool, folder / "image")


def test_objects_shrink_where_the_program_grows(twins, tmp_path, tool):
    recording = ms.record(twins, tmp_path / "out", "always-inline", keep_objects=True)
    assert recording.linked.heuristic_bytes == by_hand(tool, tmp_path, "-e", "0")
    assert recording.linked.policy_bytes == by_hand(tool, tmp_path / "out", "-e", "0")
    assert recording.policy_bytes < recording.heuristic_bytes
    assert recording.linked.policy_bytes > recording.linked.heuristic_bytes
    assert str(recording).index("Linked:") < str(recording).index("Objects:")


def test_blame_counts_a_shared_function_once(twins):
    blame = ms.blame("always-inline", twins)
    first, last = sorted(blame.callees, key=lambda part: part.module)
    # The shared copy goes only when the last file stops needing it.
    assert first.bytes == last.bytes < 0 < first.linked_bytes and last.linked_bytes < 0
    assert blame.unattributed_linked_bytes == 0


def test_a_part_of_a_library_links_without_the_hidden_symbols_of_the_rest(tmp_path):
    def linked(visibility):
        source = f"""__attribute__((visibility("{visibility}"))) int rest(int);
            int part(int x) {{ return rest(x) + 1; }}"""
        command = ["clang-22", "-Oz", "-c", str(written(tmp_path / "part.c", source))]
        return ms.record(command, tmp_path / visibility).linked

    assert linked("hidden") == linked("default") is not None


def test_the_user_s_link_drops_what_is_unused(twins, tmp_path, tool):
    link = (
        "ld.lld-22 --unresolved-symbols=ignore-all -z norelro --gc-sections -e _Z1ai {objects} -o"
        " {output}"
    )
    linked = ms.record(twins, tmp_path / "out", link=link).linked
    assert linked.policy_bytes == by_hand(tool, tmp_path, "--gc-sections", "-e", "_Z1ai")
    assert linked.policy_bytes < by_hand(tool, tmp_path, "-e", "0")


def test_page_padding_never_counts(tmp_path, tool):
    source = written(tmp_path / "m.c", "int main(void) { return 0; }")
    link = "clang-22 -fuse-ld=lld {objects} -o {output}"
    recording = ms.record(["clang-22", "-Oz", "-c", str(source)], tmp_path / "out", link=link)
    run("clang-22", "-Oz", "-fuse-ld=lld", source, "-o", tmp_path / "m")
    assert re.search(r"relro_padding +[1-9]", run("llvm-size-22", "-A", tmp_path / "m"))
    assert recording.linked.policy_bytes == stored_bytes(tmp_path / "m")
    assert recording.targets[0].after.ram < 1000


def test_a_failed_link_says_why_and_leaves_the_objects(twins, tmp_path):
    recording = ms.record(twins, tmp_path / "out", link="ld.lld-22 {objects} -o {output}")
    assert recording.to_dict()["linked"] is None and recording.heuristic_bytes
    assert "undefined symbol: g(int)" in recording.warnings[0]
    with refused("must hold the words {objects} and {output}"):
        ms.record(twins, tmp_path / "out", link="ld.lld-22 a.o")


def test_the_ziglang_wheel_s_lld_gives_the_same(twins, tmp_path, tool, monkeypatch):
    monkeypatch.setattr(linkers, "shutil", type("shutil", (), {"which": lambda name: None}))
    recording = ms.record(twins, tmp_path / "out")
    assert "zig" in recording.targets[0].target.recipe.program[0]
    assert recording.linked.policy_bytes == by_hand(tool, tmp_path, "-e", "0")


def test_under_thin_lto_both_phases_are_recorded(tmp_path, tool):
    texts = {
        "a.c": "int twice(int x) { return 2 * x; }",
        "b.c": "int twice(int); static int less(int x) { return x - 1; }"
        " int main(int n, char **v) { return twice(less(n)); }",
    }
    sources = [str(written(tmp_path / name, text)) for name, text in texts.items()]
    command = ["clang-22", "-Oz", "-flto=thin", *sources]
    link = "clang-22 -fuse-ld=lld -Wl,-z,norelro {objects} -o {output}"
    recording = ms.record(command, tmp_path / "out", link=link, keep_objects=True)
    rows = recording.corpus.to_frame()[["module", "callee"]]
    assert rows.values.tolist() == [["b.c.log", "less"], ["linked.log", "twice"]]
    run(*command, "-c", cwd=tmp_path)
    run(*link.format(objects="a.o b.o", output="plain").split(), cwd=tmp_path)
    assert loaded_sections(tmp_path / "out/linked.elf") == loaded_sections(tmp_path / "plain")
    assert (
        recording.policy_bytes == recording.linked.policy_bytes == stored_bytes(tmp_path / "plain")
    )
    assert (tmp_path / "out/a.c.o").read_bytes().startswith(b"BC")
    assert recording.to_dict()["lto"] and "bitcode" in str(recording)
    never = ms.record(
        command, tmp_path / "never", built([], tosa.const([0]), "inlining_decision"), link=link
    )
    assert never.policy_bytes > never.heuristic_bytes == recording.heuristic_bytes
    full = ms.record(command, tmp_path / "full", link=link, flags=["-flto=full"])
    assert "The link asked nothing" in full.warnings[0]


@pytest.mark.parametrize(
    "flag", ["-Wl,--load-pass-plugin={}", "-Xlinker --load-pass-plugin -Xlinker {}"]
)
def test_an_exported_plugin_is_taken_out_of_the_link(tmp_path, flag):
    plugin = written(tmp_path / "policy.so", PLUGIN_MARK)  # lld could not load this one.
    source = str(written(tmp_path / "m.c", "int main(void) { return 0; }"))
    link = f"clang-22 -fuse-ld=lld {flag.format(plugin)} {{objects}} -o {{output}}"
    recording = ms.record(["clang-22", "-Oz", "-flto=thin", source], tmp_path / "out", link=link)
    assert recording.linked and "select a policy were dropped" in recording.warnings[0]
