"""What the pages know of a build before they compile it."""

import pytest

from mlgoscope.ui.state.descriptions import declared_names, description_digest
from tests.support import run
from tests.toolchain.projects import configured


@pytest.mark.parametrize(("generator", "program"), [("Ninja", "ninja"), ("Unix Makefiles", "make")])
def test_a_description_changes_with_a_link_flag_and_not_by_building(
    generator, program, data, tool, tmp_path
):
    for name in ("cmake", "clang-22", program):
        tool(name)
    source = data / "cases/targets/project"
    build = configured(source, tmp_path / "build", generator)
    assert set(declared_names(build)) == {"libnames.so", "lister", "stepper", "steps_test"}
    before = description_digest(build)
    run(program, "-C", build, "stepper")
    assert description_digest(build) == before
    configured(source, build, generator, "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections")
    assert description_digest(build) != before
