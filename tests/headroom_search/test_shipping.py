"""Exceptions in a plugin, inside a real clang."""

import json
import shlex
from unittest.mock import patch

import pandas as pd
import pytest

import mlgoscope as ms
from mlgoscope.deploy.exception_lists import exceptions_text, read_exceptions
from mlgoscope.headroom_search import search
from mlgoscope.pricing.rollouts import Call
from tests.deploy.plugins import assert_lua_works, compiled
from tests.headroom_search.rounds import search_for
from tests.support import refused, run, written
from tests.toolchain.projects import SOURCES, stored_bytes

HEADER = "version,source,caller,callee,number,answer\n"
LINK = "clang-22 -fuse-ld=lld {objects} -lm -o {output}"
# The searched part of LevelDB is no whole library.
IMAGE = "ld.lld-22 -e 0 --unresolved-symbols=ignore-all --noinhibit-exec {objects} -o {output}"


def linked_bytes(command, objects, output):
    words = shlex.split(command.format(objects=shlex.join(map(str, objects)), output=output))
    run(*words)
    return stored_bytes(output)


def small_project(folder, clang):
    """game.c is compiled twice, and another source ends in the same name."""
    game = (SOURCES / "game.c").read_text()
    written(folder / "game.c", game), written(folder / "old/game.c", game)
    commands = [("game.c", "-Oz"), ("game.c", "-Os"), ("old/game.c", "-Oz")]
    entries = [
        {
            "directory": str(folder),
            "file": source,
            "arguments": [clang, level, "-c", source, "-o", f"{number}.o"],
        }
        for number, (source, level) in enumerate(commands)
    ]
    written(folder / "compile_commands.json", json.dumps(entries))
    return entries


@pytest.fixture(scope="module")
def shipped(sources, tmp_path_factory, clang, lld, tool):
    """Three searches, and one plugin with all their exceptions, built by the manual's line."""
    home = tmp_path_factory.mktemp("shipped")
    entries = small_project(home / "small", clang)
    twice = f"{IMAGE} --allow-multiple-definition"
    with patch.object(search, "_MOST_PASSES", 1):
        found = {
            "lua": search_for(
                1, "sample-size", sources / "lua", home / "a", link=LINK, exclude="luac.c"
            ),
            "leveldb": search_for(1, "sample-size", sources / "leveldb", home / "b", link=IMAGE),
        }
    found["small"] = search_for(
        3, "sample-size", home / "small", home / "c", link=twice, exclude="old", jobs=1
    )
    together = pd.concat([pd.read_csv(each.folder.exceptions) for each in found.values()])
    together.to_csv(home / "exceptions.csv", index=False)
    exported = ms.export(
        {"size": ms.optimize("sample-size")}, home / "out", exceptions=home / "exceptions.csv"
    )
    (line,) = [each for each in exported.files["README.md"].splitlines() if "-shared" in each]
    tool("llvm-config-22")
    # Unoptimised, which takes half the time.
    run("sh", "-c", line.replace("clang++", "clang++-22").replace("-O2", "-O0"), cwd=home / "out")
    return found, f"-fpass-plugin={home / 'out/size_plugin.so'}", entries


def test_lua_is_built_to_the_byte_and_runs(shipped, sources, tmp_path):
    found, plugin, _ = shipped
    objects = compiled(sources / "lua", tmp_path, plugin)
    del objects["src/luac.c"]
    assert found["lua"].best_bytes < found["lua"].policy_bytes
    assert linked_bytes(LINK, objects.values(), tmp_path / "lua") == found["lua"].best_bytes
    assert_lua_works(tmp_path / "lua")


def test_leveldb_is_built_to_the_byte(shipped, sources, tmp_path):
    found, plugin, _ = shipped
    objects = compiled(sources / "leveldb", tmp_path, plugin).values()
    assert found["leveldb"].best_bytes < found["leveldb"].policy_bytes
    assert linked_bytes(IMAGE, objects, tmp_path / "image") == found["leveldb"].best_bytes


def test_a_source_that_is_compiled_twice_shares_its_answers_and_a_namesake_does_not(
    shipped, tmp_path
):
    found, plugin, entries = shipped
    for entry in entries:
        run(*entry["arguments"], plugin, cwd=entry["directory"])
    objects = [f"{entries[0]['directory']}/{number}.o" for number in range(3)]
    link = f"{IMAGE} --allow-multiple-definition"
    assert found["small"].best_bytes < found["small"].policy_bytes
    assert set(pd.read_csv(found["small"].folder.exceptions)["source"]) == {"game.c", "old/game.c"}
    named = [(each.caller, each.callee) for each in found["small"].mistakes]
    assert len(named) == len(set(named))
    assert linked_bytes(link, objects[:2], tmp_path / "image") == found["small"].best_bytes
    assert linked_bytes(link, objects[:1], tmp_path / "a") < linked_bytes(
        link, objects[2:], tmp_path / "b"
    )


@pytest.mark.parametrize(
    ("declared", "is_called"),
    [
        ("static", False),
        ("static __attribute__((noinline))", True),
        ("__attribute__((weak))", True),
    ],
)
def test_a_stale_entry_inlines_nothing_that_llvm_forbids(
    shipped, tmp_path, clang, declared, is_called
):
    found, plugin, _ = shipped
    entries = pd.read_csv(found["small"].folder.exceptions)
    assert "inline" in set(entries.query("callee == 'grey'")["answer"])
    edited = (SOURCES / "game.c").read_text().replace("static int grey", f"{declared} int grey")
    source = written(tmp_path / "small/game.c", edited)
    assembly = run(clang, "-Oz", plugin, "-S", source, "-o", "-")
    assert assembly.count("callq\tgrey") == 2 * is_called


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the header lacks version"),
        (f"{HEADER}1,a.c,f,g,1,inline\n1,a.c,f,h,1,inl", "line 3: the answer 'inl'"),
        (f"{HEADER}1,a.c,f,g,0,inline\n", "line 2: the number '0'"),
        (f"{HEADER}1,a.c,f,g\n", "line 2: it has 4 of the 6 cells"),
        (f"{HEADER}1,a.c,f,g,1,inline,1,a.c,f,h,1,inline\n", "line 2: it has 12 cells"),
        (f"{HEADER}2,a.c,f,g,1,inline\n", "line 2: its version is '2'"),
        (f"{HEADER}1,/src/a.c,f,g,1,inline\n", "line 2: /src/a.c is not a path within"),
        (f"{HEADER}1,a.c,f,g,1,inline\n\n1,a.c,f,g,1,do not inline\n", "line 4: an earlier line"),
        (f"{HEADER}<<<<<<< HEAD\n", "line 2: it has a merge conflict"),
        (f"{HEADER}1,src\\a.c,f,g,1,inline\n", "line 2: src.a.c is not a path .* with / between"),
        (f"{HEADER}1,a.c,f,,1,inline\n", "line 2: a name is empty"),
        (HEADER.encode("utf-16"), "line 1: it is not UTF-8"),
        (f'{HEADER}1,a.c,"f,g,1,inline\n1,a.c,f,h,1,inline\n', "line 2: a quote is not closed"),
        (HEADER.encode() + b"1,a.c,f,g\xff,1,inline\n", "line 2: it is not UTF-8"),
    ],
)
def test_a_damaged_file_is_refused_by_its_line(tmp_path, text, message):
    with refused(message):
        ms.export({"a": "three-features"}, exceptions=written(tmp_path / "exceptions.csv", text))


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_people_save_it(tmp_path, separator, newline):
    rows = [
        ["version", "source", "caller", "callee", "number", "answer", "in_short"],
        ["1", "a.c", "f", "g", "1", "inline", '"g<a, b> in f"'],
        ["1", "a.c", "f", "h", "2", "do not inline"],
        ["1", "tests/a.c", "", "", "0", ""],
        ["  "],
    ]
    text = "\ufeff" + newline.join(map(separator.join, rows))
    assert read_exceptions(written(tmp_path / "saved.csv", text.encode())) == {
        "a.c": {Call("f", "g", 1): True, Call("f", "h", 2): False},
        "tests/a.c": {},
    }


def test_names_stay_text_in_a_spreadsheet_and_in_cpp(tmp_path):
    exceptions = {"a b/é.m": {Call("-[View draw:]", '=x"); evil(', 2): True}}
    text = exceptions_text(exceptions)
    path = written(tmp_path / "saved.csv", "\ufeff" + text.replace("\n", "\r\n"))
    assert read_exceptions(path) == exceptions
    assert not pd.read_csv(path).astype(str).stack().str.match("[=+@-]").any()
    assert "evil(" not in ms.export({"a": "three-features"}, exceptions=path).files["a_plugin.cpp"]


@pytest.mark.parametrize("models", [["sample-eviction"], ["three-features", "always-inline"]])
def test_exceptions_need_exactly_one_inliner(tmp_path, models):
    with refused("exactly one inliner"):
        ms.export(
            dict(zip("ab", models, strict=False)), exceptions=written(tmp_path / "e.csv", HEADER)
        )
