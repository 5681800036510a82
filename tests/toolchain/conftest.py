import pytest

from tests.support import written
from tests.toolchain.small_project import SOURCES


@pytest.fixture
def tree(tmp_path, tool, clang, lld):
    """The small project's sources, with the tools that build it."""
    for name in ("cmake", "ninja", "make"):
        tool(name)
    for name, text in SOURCES.items():
        written(tmp_path / "tree" / name, text)
    return tmp_path / "tree"
