"""An advisor's file, damaged in seeded ways, gives an advisor that works or a message."""

import random
import re

import mlgoscope as ms
from tests.advisors.unroll import advisor_text, unroll_files
from tests.support import written

VALUES = [
    "1",
    "nan",
    "true",
    "[]",
    "[[]]",
    "{}",
    '""',
    '"{"',
    '"{x}{base}"',
    '"\\u0000"',
    "1979-05-27",
]
TOKENS = re.findall(r'"[^"]*"|\w+|.|\n', advisor_text())


def damaged(rng):
    tokens = TOKENS.copy()
    tokens[rng.randrange(len(tokens))] = rng.choice(["", *VALUES, *TOKENS])
    key = rng.choice(["name", "purpose", "channel_flags", "labels", "meaning", "elements"])
    retyped = re.sub(rf"(?m)^{key} = .*", lambda _: f"{key} = {rng.choice(VALUES)}", advisor_text())
    return rng.choice(["".join(tokens), retyped])


def test_a_damaged_file_works_or_is_refused(tmp_path):
    model, rng, decisions = ms.load_model(unroll_files(tmp_path)[0]), random.Random(0), []
    for _ in range(500):
        try:
            read = ms.load_model(model, written(tmp_path / "a.toml", damaged(rng)))
        except ms.MlgoscopeError:
            continue
        decisions.append(ms.decide(read, {"input.1": [25, 0, 0]}).decision)
    assert set(decisions) == {2} and 10 < len(decisions) < 250
