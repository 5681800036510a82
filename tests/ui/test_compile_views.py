"""The words and numbers of the Compile page, without a browser."""

from types import SimpleNamespace

import pandas as pd

from mlgoscope.recording.target_change import TargetChange
from mlgoscope.ui.views.marked_source import Mark, summary
from mlgoscope.ui.views.targets import readable, sizes_of


def test_a_busy_line_has_one_mark_that_counts_its_calls():
    inlined = [Mark("inline", "f", "blue", "g", number) for number in range(5)]
    kept = [Mark("do not inline", "h", "orange", "g", number, departs=True) for number in (5, 6)]
    assert summary([*inlined, *kept])[0] == "≠ 7 calls, 5 inlined"
    assert summary(inlined[:1]) == ("inline: f", "blue")


def test_a_table_s_costs_are_rounded_and_stay_numbers():
    shown, _ = readable(pd.DataFrame({"policy_cost": [9945770.18, 0.2105263]}))
    assert shown.to_dict("list") == {"policy's cost": [9945770, 0.2105]}


def test_the_user_s_own_file_has_a_column_only_if_its_size_differs():
    target = SimpleNamespace(name="a", kind="program", origin="build")
    size = SimpleNamespace(total=1000, ram=0)
    same, other = (sizes_of([TargetChange(target, size, size, None, n)]) for n in (1000, 1200))
    assert "your build's bytes" not in same and other["your build's bytes"].tolist() == ["1,200"]
