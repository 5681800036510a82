import pytest

from mlgoscope.core.numbers import number_text, share_text
from mlgoscope.recording.target_change import size_change


@pytest.mark.parametrize(
    ("value", "text"),
    [(20234.5678, "20,235"), (999.94, "999.9"), (9999.9, "10,000"), (-0.0, "0"), (1e30, "1e+30")],
)
def test_only_a_vast_number_has_an_exponent(value, text):
    assert number_text(value) == text


def test_a_change_that_rounds_to_nothing_has_no_minus():
    assert "(-0.0001%)" in size_change(1_000_000, 999_999) and "(+0.0%)" in size_change(5, 5)


def test_a_share_is_all_or_nothing_only_if_it_is():
    shares = [0, 0.0004, 0.5, 0.9969, 0.99996, 1]
    assert list(map(share_text, shares)) == ["0%", "0.04%", "50%", "99.7%", "99.996%", "100%"]
