"""A damaged record or manifest gives a message, or the rows; never a traceback."""

import contextlib
import json
import random
import shutil

import pytest

import mlgoscope as ms
from tests.toolchain.projects import project


def mutated(fields, rng):
    """With one key renamed or dropped, one list shortened, or one value of another type."""
    holder, key = fields, rng.choice(list(fields))
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8:
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    match rng.randrange(3):
        case 0 if isinstance(holder, dict):
            holder[f"{key}x"] = holder.pop(key)
        case 1:
            del holder[key]
        case _:
            holder[key] = rng.choice([None, -1, 10**30, 1.5, "", "../x", [], [None], {}, True])
    return fields


@pytest.mark.parametrize("name", ["manifest.json", "constants.c.json"])
def test_any_damage(tmp_path, name, long_compile):
    build, whole, damaged = (
        project(tmp_path / "tree", ["constants.c"]),
        tmp_path / "whole",
        tmp_path / "damaged",
    )
    rows, rng, refusals = ms.record(build, whole).rows, random.Random(0), 0
    for trial in range(200):
        shutil.copytree(whole, damaged, dirs_exist_ok=True)
        (damaged / name).write_text(
            json.dumps(mutated(json.loads((whole / name).read_text()), rng))
        )
        try:
            assert len(ms.load_corpus(damaged).to_frame()) == rows
        except ms.MlgoscopeError as error:
            assert name in str(error)
            refusals += 1
        if trial % 10 == 0:
            with contextlib.suppress(ms.MlgoscopeError):
                assert f"{rows} rows" in str(ms.record(build, damaged))
    assert refusals > 50
