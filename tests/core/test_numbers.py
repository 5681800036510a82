import pytest

from mlgoscope.core.numbers import number_text
from mlgoscope.recording.target_change import size_change


@pytest.mark.parametrize(
    ("value", "text"),
    [(20234.5678, "20,235"), (999.94, "999.9"), (9999.9, "10,000"), (-0.0, "0"), (1e30, "1e+30")],
)
def test_only_a_vast_number_has_an_exponent(value, text):
    assert number_text(value) == text


def test_a_change_that_rounds_to_nothing_has_no_minus():
    assert "(+0.0%)" in size_change(1_000_000, 999_999)
