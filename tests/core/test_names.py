import pytest

from mlgoscope.core.names import short_name


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("luaK_code", "luaK_code"),
        ("my_operator_table", "my_operator_table"),
        ("db::(anonymous namespace)::Iter::Next()", "db::Iter::Next"),
        ("void db::sort<std::pair<int, int>>(void (*)(int))", "db::sort"),
        ("db::Key::text[abi:cxx11]() const &", "db::Key::text"),
        ("std::vector<int>::operator[](unsigned long) const", "std::vector::operator[]"),
        ("bool std::operator<<int, long>(int, long)", "std::operator<"),
        ("Out<char>& std::operator<<<char>(Out<char>&, char)", "std::operator<<"),
        ("Ptr<Key>::operator->() const", "Ptr::operator->"),
        ("Ptr<Key>::operator bool() const", "Ptr::operator bool"),
        ("operator delete[](void*)", "operator delete[]"),
        ("run(int)::$_0::operator()(int) const", "run::$_0::operator()"),
        ("void each<A::operator+(A)::$_0>(int)", "each"),
    ],
)
def test_a_short_name_keeps_only_the_scopes_and_the_name(name, short):
    assert short_name(name) == short
