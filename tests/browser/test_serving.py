"""A server for a class, tried on loopback."""

import psutil
import pytest

from tests.browser.driver import Visitor, serving
from tests.support import ROOT, written

THREE_FEATURES = ROOT / "sample_models/three-features.tosa.mlir"


def test_ten_users_see_only_their_own_data(browser, url, tmp_path):
    users = [Visitor(browser, url).open("Corpus") for _ in range(10)]
    for number, user in enumerate(users):
        text = THREE_FEATURES.read_text().replace("callee_users", f"secret{number}")
        user.upload("model", written(tmp_path / f"{number}/model.mlir", text))
        table = "cost_estimate\n" + "1\n" * (number + 1)
        user.upload("corpus", written(tmp_path / f"{number}/rows.csv", table))
    assert "not a model" in users.pop().upload("model", written(tmp_path / "bad", "?")).errors[0]
    assert [user.metric("Rows") for user in users] == [*"123456789"]
    for user in users:  # All at once.
        user.page.get_by_role("link", name="Overview").click()
    for number, user in enumerate(users):
        text = user.settle().text
        assert [n for n in range(10) if f"secret{n}" in text] == [number]
        user.close()


@pytest.mark.parametrize("allowed", ["", "paths,pipelines,compilers"])
def test_a_shared_server_refuses_until_the_operator_allows(browser, allowed):
    with serving(env={"MLGOSCOPE_SHARED": "1", "MLGOSCOPE_ALLOW": allowed}) as (url, _):
        visitor = Visitor(browser, url).open("Compile")
        assert ("Compile with" in visitor.text) == bool(allowed)
        assert ("Running compilers is off" in visitor.text) != bool(allowed)
        assert ("Editing the pipeline is off" in visitor.go("Lowering").tick("edit").text) != bool(
            allowed
        )
        visitor.tick("Path", "model_source")
        assert visitor.page.get_by_label("Model path").count() == bool(allowed)


def test_the_command_opens_the_given_files_on_loopback_alone(browser):
    with serving(THREE_FEATURES, "sample-inliner-logs") as (url, server):
        assert Visitor(browser, url).open().metric("Inputs used") == "3 of 3"
        sockets = psutil.Process(server.pid).net_connections()
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
