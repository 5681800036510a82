"""Reference data and system tools. A test that lacks one skips, which CI counts as a failure."""

import os
import shutil
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings

import mlgoscope as ms
from tests.deploy.plugins import build_plugins
from tests.support import OWN_FEATURES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A test is slow if it uses one of these, itself or through another fixture.
SLOW_FIXTURES = {"browser", "data", "sources", "tool", "long_compile", "new_python", "scheduler"}
# These start first, and files of quick tests last, so that no worker ends alone on a long file.
LONGEST_FIRST = (
    "tests/deploy/test_plugin.py",
    "tests/headroom_search/",
    "tests/recording/test_real_projects.py",
    "tests/capturing/test_real_projects.py",
    "tests/browser/",
    "tests/tuning/",
    "tests/recording/",
    "tests/product/",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}

    def turn(item):
        places = (n for n, start in enumerate(LONGEST_FIRST) if item.nodeid.startswith(start))
        return next(places, len(LONGEST_FIRST)), item.path not in slow_files

    items.sort(key=turn)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("MLGOSCOPE_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, worker_id):
    """A folder that all the workers of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def private_settings(run_folder):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("MLGOSCOPE_") and not name.startswith("MLGOSCOPE_TEST_"):
                patch.delenv(name)
        patch.setenv("MLGOSCOPE_CACHE", str(run_folder / "cache"))
        yield


@pytest.fixture(autouse=True)
def one_job_for_small_builds(request, monkeypatch):
    """A pool takes longer to start than they do to compile. A test that needs one gives `jobs`."""
    if "sources" not in request.fixturenames:
        monkeypatch.setattr(
            "mlgoscope.recording.executors.os", SimpleNamespace(cpu_count=lambda: 1)
        )


@pytest.fixture
def ctrl_c():
    """A shell's background job ignores Ctrl-C, as does all that it starts. This undoes that."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, earlier)


def _folder(setting, what):
    if not os.environ.get(setting):
        pytest.skip(f"set {setting} to {what}; see CONTRIBUTING.md")
    return Path(os.environ[setting]).resolve(strict=True)


@pytest.fixture(scope="session")
def data():
    return _folder("MLGOSCOPE_TEST_DATA", "the reference models and logs")


@pytest.fixture(scope="session")
def sources():
    return _folder("MLGOSCOPE_TEST_SOURCES", "the sources of Lua, zlib, LevelDB and JsonCpp")


@pytest.fixture(scope="session")
def tool():
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def long_compile():
    """Declares that a test runs whichever compiler mlgoscope finds, or MLIR on a large model."""


@pytest.fixture(scope="session")
def new_python():
    """Declares that a test starts mlgoscope anew: as a command, a script or a notebook's kernel."""


@pytest.fixture(scope="session")
def tensorflow(new_python):
    if find_spec("tensorflow") is None:
        pytest.skip("TensorFlow is not installed; `make savedmodel` installs it")


@pytest.fixture(scope="session")
def clang(tool):
    return tool("clang-22")


@pytest.fixture(scope="session")
def lld(tool):
    return tool("ld.lld-22")


@pytest.fixture(scope="session")
def iree_opt(tool):
    """A newer MLIR than the bundled one. pip puts it beside Python."""
    return tool(Path(sys.executable).with_name("iree-opt"))


@pytest.fixture(scope="session")
def inliner(data):
    return ms.load_model(data / "models/inliner-llvm11/model.tflite")


@pytest.fixture(scope="session")
def optimised_inliner(inliner):
    return ms.optimize(inliner)


@pytest.fixture(scope="session")
def boosted_trees(data):
    return ms.load_model(data / "cases/own-models/boosted.onnx", features=OWN_FEATURES)


@pytest.fixture(scope="session")
def plugins(run_folder, optimised_inliner, boosted_trees, tool, clang):
    """Each plugin's path, by its policy's name. The first worker to need them builds them."""
    tool("cmake"), tool("make"), tool("llvm-config-22")
    folder = run_folder / "plugins with space"
    with FileLock(run_folder / "plugins.lock"):
        if not folder.exists():
            build_plugins(optimised_inliner, boosted_trees, folder)
    return {path.name.removesuffix("_plugin.so"): path for path in folder.glob("build/*.so")}


@pytest.fixture(scope="session")
def eviction(data):
    return ms.load_model(data / "models/eviction-untrained/model.tflite")


@pytest.fixture(scope="session")
def inliner_logs(data):
    return ms.load_corpus(data / "logs/inliner")


@pytest.fixture(scope="session")
def eviction_logs(data):
    return ms.load_corpus(data / "logs/eviction")


@pytest.fixture(scope="session")
def expected(data):
    return lambda name: pd.read_csv(data / "expected" / f"{name}.csv")


@pytest.fixture
def scheduler():
    """The address of a Dask cluster in this process."""
    from distributed import LocalCluster

    options = {"processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, protocol="tcp", **options) as cluster:
        yield cluster.scheduler_address
