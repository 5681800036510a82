import pytest

from mlgoscope.toolchain.languages import suffix_for


@pytest.mark.parametrize(
    ("code", "flags", "suffix"),
    [
        ("int f(int class) { return class; } // std::vector", [], ".c"),
        ("int f(int x) { return x; }", [], ".c"),
        ("int f(int x) { return x; }", ["-std=c++17"], ".cpp"),
        ("void f(int &x) { x++; }", [], ".cpp"),
        ("#include <cstddef>\nint broken(", [], ".cpp"),
        ("int f(void);\nint broken(", [], ".c"),
    ],
)
def test_the_language_is_the_one_that_parses_further(code, flags, suffix, clang):
    assert suffix_for(code, flags) == suffix
