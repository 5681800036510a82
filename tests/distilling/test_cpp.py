import pytest

from mlgoscope.distilling.cpp import _identifier


@pytest.mark.parametrize("name", ["and", "catch", "class", "true", "int64_t", "asm", "a b", "2x"])
def test_a_feature_that_cpp_cannot_name_is_numbered(name):
    assert (_identifier(name, 3), _identifier("callee_users", 3)) == ("Feature3", "callee_users")
