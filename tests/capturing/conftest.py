import pytest

from tests.capturing.projects import walker


@pytest.fixture(scope="session", autouse=True)
def build_tools(tool, clang, lld):
    tool("make"), tool("llvm-readelf-22")


@pytest.fixture(scope="module", autouse=True)
def no_compiler_named():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CC", "CXX", "CFLAGS", "MAKEFLAGS", "RUSTC_WRAPPER", "CARGO_TARGET_DIR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path):
    return walker(tmp_path / "project")
