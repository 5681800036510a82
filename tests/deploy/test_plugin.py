"""The plugin, inside clang and lld, against the same policy answering through the channel."""

import subprocess

import pytest

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from mlgoscope.toolchain.binaries.sizes import measure
from tests.deploy.plugins import ECHO, assert_lua_works, compiled, linked_lua
from tests.support import built, run
from tests.toolchain.projects import SOURCES, loaded_sections, script

THIN = "-flto=thin"


@pytest.fixture(scope="module")
def policy(optimised_inliner):
    return optimised_inliner.model


def thin_lua(sources, folder, plugin=None):
    compiling = [f"-fpass-plugin={plugin}"] if plugin else []
    linking = [f"-Wl,--load-pass-plugin={plugin}"] if plugin else []
    objects = compiled(sources / "lua", folder, THIN, *compiling)
    return linked_lua(objects, folder / "lua", *linking)


def recorded_thin_lua(sources, folder, policy=None):
    link = "clang-22 -fuse-ld=lld {objects} -lm -o {output}"
    options = {"flags": [THIN], "exclude": "*/luac.c", "link": link, "keep_objects": True}
    return ms.record(sources / "lua", folder, policy, **options), folder / "linked.elf"


def assert_objects_are_recorded_ones(project, folder, policy, plugin, *flags):
    objects = compiled(project, folder / "built", *flags, f"-fpass-plugin={plugin}")
    recording = ms.record(project, folder / "recorded", policy, flags=flags, keep_objects=True)
    assert recording.policy_bytes != recording.heuristic_bytes
    assert len(objects) == len(recording.modules)
    differing = [
        source
        for source, path in objects.items()
        if path.read_bytes() != (folder / f"recorded/{source}.o").read_bytes()
    ]
    assert not differing


@pytest.mark.parametrize("name", ["lua", "leveldb"])
def test_every_object_is_the_recorded_one(sources, tmp_path, policy, plugins, name):
    assert_objects_are_recorded_ones(sources / name, tmp_path, policy, plugins["trained"])


@pytest.mark.usefixtures("lld")
def test_with_a_profile_too(sources, tmp_path, policy, plugins, tool):
    """The profile fits only if PGO's early inliner decides as it did when that was taken."""
    generating = f"-fprofile-generate={tmp_path / 'counts'}"
    objects = compiled(sources / "lua", tmp_path / "counting", generating)
    assert_lua_works(linked_lua(objects, tmp_path / "lua", generating))
    profile = tmp_path / "lua.profdata"
    run(tool("llvm-profdata-22"), "merge", tmp_path / "counts", "-o", profile)
    using = f"-fprofile-use={profile}"
    assert_objects_are_recorded_ones(sources / "lua", tmp_path, policy, plugins["trained"], using)


@pytest.mark.usefixtures("lld")
def test_a_full_lto_link_keeps_the_heuristic_as_it_does_on_the_channel(sources, tmp_path, plugins):
    objects = compiled(sources / "lua", tmp_path, "-flto")
    plain = linked_lua(objects, tmp_path / "plain")
    loaded = linked_lua(objects, tmp_path / "lua", f"-Wl,--load-pass-plugin={plugins['trained']}")
    assert loaded_sections(loaded) == loaded_sections(plain)


def test_the_plugin_needs_no_type_information_from_llvm(plugins, tool):
    """rustc's LLVM has none."""
    assert "_ZTIN4llvm" not in run(tool("llvm-nm-22"), "--undefined-only", plugins["trained"])


@pytest.mark.usefixtures("lld")
def test_lua_built_with_sample_size_runs(sources, tmp_path, plugins):
    objects = compiled(sources / "lua", tmp_path / "built", f"-fpass-plugin={plugins['size']}")
    assert_lua_works(linked_lua(objects, tmp_path / "lua"))
    recording = ms.record(sources / "lua", tmp_path / "logs", "sample-size", only="*/lparser.c")
    assert recording.policy_bytes != recording.heuristic_bytes
    assert measure(objects["src/lparser.c"].read_bytes()).total == recording.policy_bytes


@pytest.mark.usefixtures("lld")
def test_trees_give_the_size_that_evaluate_reports(sources, tmp_path, boosted_trees, plugins):
    link = "clang-22 -fuse-ld=lld {objects} -lm -o {output}"
    (trial,) = ms.evaluate(boosted_trees, sources / "lua", exclude="*/luac.c", link=link).results
    objects = compiled(sources / "lua", tmp_path, f"-fpass-plugin={plugins['trees']}")
    program = linked_lua(objects, tmp_path / "lua")
    assert measure(program.read_bytes()).total == trial.policy_bytes != trial.baseline_bytes


def test_a_thin_lto_lua_is_the_recorded_one_and_runs(sources, tmp_path, policy, plugins):
    program = thin_lua(sources, tmp_path / "built", plugins["trained"])
    recording, recorded = recorded_thin_lua(sources, tmp_path / "recorded", policy)
    assert recording.policy_bytes != recording.heuristic_bytes
    assert loaded_sections(program) == loaded_sections(recorded)
    assert_lua_works(program)


@pytest.mark.usefixtures("lld")
def test_with_the_heuristic_deciding_both_routes_give_the_plain_lua(sources, tmp_path, plugins):
    plain = loaded_sections(thin_lua(sources, tmp_path / "plain"))
    assert loaded_sections(thin_lua(sources, tmp_path / "echoed", plugins[ECHO])) == plain
    assert loaded_sections(recorded_thin_lua(sources, tmp_path / "recorded")[1]) == plain


def test_record_leaves_the_plugin_out_of_the_baseline(tmp_path, plugins, clang):
    command = [clang, "-Oz", "-c", str(SOURCES / "emitter.c")]
    with_plugin = [*command, f"-fpass-plugin={plugins['trained']}"]
    run(*command, "-o", tmp_path / "plain.o")
    run(*with_plugin, "-o", tmp_path / "policy.o")
    recording = ms.record(with_plugin, tmp_path / "out", keep_objects=True)
    (kept,) = (tmp_path / "out").rglob("*.o")
    assert recording.rows and recording.modules[0].identical
    plain, under_policy = ((tmp_path / name).read_bytes() for name in ("plain.o", "policy.o"))
    assert kept.read_bytes() == plain != under_policy


@pytest.mark.parametrize(
    ("llvm_config", "reason"),
    [
        ("exit 1", "does not run"),
        ("echo 14.0.6", "LLVM 14.0.6, which is older than 22"),
        ('[ "$1" = --version ] && echo 22.1.0 || echo /nowhere', "headers are not in /nowhere"),
    ],
)
def test_cmake_says_why_there_is_no_plugin(tmp_path, tool, llvm_config, reason):
    ms.export({"a": "always-inline"}, tmp_path)
    named = f"-DLLVM_CONFIG={script(tmp_path / 'llvm-config', llvm_config)}"
    command = [tool("cmake"), "-S", tmp_path, "-B", tmp_path / "build", named]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert reason in " ".join(said.split())


def test_only_an_inliner_that_a_plugin_can_feed_gets_one():
    embedding = tosa.feature("callee_embedding", "f", (1, 2))
    models = {
        "usual": "always-inline",
        "evict": "first-unmasked",
        "vectors": built([embedding], tosa.argmax(embedding, 1)),
    }
    with pytest.warns(UserWarning, match="vectors has no plugin: it reads callee_embedding"):
        result = ms.export(models)
    assert [name for name in result.files if "plugin" in name] == ["usual_plugin.cpp"]
    assert "vectors has no plugin" in result.files["README.md"]
    assert "-fpass-plugin=build/usual_plugin.so" in str(result)
