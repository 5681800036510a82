"""The pipeline parser, on seeded random text."""

from hypothesis import given, settings
from hypothesis import strategies as st

import mlgoscope as ms
from mlgoscope.lowering.pipelines import parse_pipeline

PIECES = [*"(){},\n '\"#=é", "//", "func.func(", "builtin.module(", "a-pass", "cse"]
PASSES = st.tuples(
    st.lists(st.sampled_from(["func.func", "any"]), max_size=2).map(tuple),
    st.sampled_from(["cse", "a-pass"]),
    st.sampled_from(["", "{a=1 b=2}", "{a={b,c}}", "{a=f(x)}"]),
)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_passes_or_a_message(text):
    try:
        passes = parse_pipeline(text)
    except ms.MlgoscopeError:
        return
    assert passes and all(step.name in text.split("\n")[step.line - 1] for step in passes)


@given(st.lists(PASSES, min_size=1, max_size=5), st.sampled_from([",", ",\n", " // note\n"]))
def test_no_pass_is_lost_or_moved(passes, separator):
    text = separator.join(
        "".join(f"{anchor}(" for anchor in anchors) + name + options + ")" * len(anchors)
        for anchors, name, options in passes
    )
    for form in (text, f"builtin.module({text})"):
        assert [(p.anchors, p.name, p.options) for p in parse_pipeline(form)] == passes
