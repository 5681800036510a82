"""A server for a class, tried on loopback."""

import socket
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from mlgoscope.ui.origins import proxy_origin
from tests.browser.driver import CLASS_HOST, Visitor, eventually, serving
from tests.browser.proxy import proxying
from tests.support import ROOT, refused, written

THREE_FEATURES = ROOT / "sample_models/three-features.tosa.mlir"

# Starts a command with Streamlit's look-ups of this machine's addresses replaced by a mark.
MOCKED = """
from pathlib import Path
from streamlit import net_util
from {module} import main

if __name__ == "__main__":
    net_util.get_external_ip = net_util.get_internal_ip = Path(__file__).with_name("asked").touch
    main()
"""


def handshake(url, origin):
    """The status with which the server answers a page from `origin` that asks for a session."""
    connection = HTTPConnection(urlsplit(url).netloc)
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Sec-WebSocket-Version": "13",
        "Origin": origin,
    }
    connection.request("GET", "/_stcore/stream", headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


def test_visitors_see_only_their_own_data(browser, url, tmp_path):
    users = [Visitor(browser, url).open("Export") for _ in range(3)]
    for number, user in enumerate(users):
        text = THREE_FEATURES.read_text().replace("callee_users", f"secret{number}")
        user.upload("model", written(tmp_path / f"{number}/model.mlir", text))
    assert "not a model" in users[-1].upload("model", written(tmp_path / "bad", "?")).errors[0]
    users.pop().close()
    for user in users:  # All at once.
        user.page.get_by_role("link", name="Overview").click()
    for number, user in enumerate(users):
        user.page.get_by_text("Inputs used").wait_for()
        text = user.settle().text
        assert [n for n in range(3) if f"secret{n}" in text] == [number]
        user.close()


def test_behind_a_proxy_with_a_prefix_it_works_and_counts_as_shared(profile, url, tmp_path):
    with proxying(urlsplit(url).port, "/tools/mlgo") as port:
        home = f"http://{CLASS_HOST}:{port}/tools/mlgo"
        visitor = Visitor(profile, home).open("Corpus").sample("three-features")
        table = written(tmp_path / "rows.csv", "cost_estimate\n4321\n5\n")
        assert visitor.upload("corpus", table).reload().rows == 2
        assert b"4321" in visitor.tab("Rows").download("Download CSV")
        assert visitor.press("Open row 0 in What if").value("cost_estimate") == "4321"
        assert visitor.page.url.startswith(f"{home}/What_if?scenario=")
        for page in ("Compile", "Tune"):
            assert "Running compilers is off" in visitor.go(page).text
        assert "Editing the pipeline is off" in visitor.go("Lowering").tick("edit").text
        assert not visitor.source("model", "Path").field("Model path").count()
        visitor.close()


@pytest.mark.parametrize(
    ("module", "arguments", "port_flag"),
    [
        ("mlgoscope.cli.main", ["app"], "--port"),
        ("streamlit.web.cli", ["run", "app.py"], "--server.port"),
    ],
)
def test_either_command_serves_and_only_the_named_proxy_may_rewrite_the_host(
    profile, tmp_path, module, arguments, port_flag
):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    origin = f"http://{CLASS_HOST}:{port}"
    command = sys.executable, written(tmp_path / "start.py", MOCKED.format(module=module))
    settings = {"MLGOSCOPE_ORIGIN": f"{origin}/mlgo/"}
    with (
        serving(*arguments, command=command, port_flag=port_flag, env=settings, cwd=ROOT) as (
            url,
            _,
        ),
        proxying(urlsplit(url).port, "/mlgo", port, rewrites_host=True),
    ):
        assert handshake(url, url) == handshake(url, origin) == 101
        foreign = "http://other.test", f"http://{CLASS_HOST}", f"http://localhost:{port}", "null"
        assert {handshake(url, each) for each in foreign} == {403}
        visitor = Visitor(profile, f"{origin}/mlgo").open("Corpus")
        assert visitor.metric("Rows") == "8,586"
        assert visitor.upload("corpus", written(tmp_path / "t.csv", "cost_estimate\n1\n")).rows == 1
        assert "Running compilers is off" in visitor.go("Compile").text
        assert visitor.go("Overview").metric("Advisor") == "inliner"
        visitor.close()
    assert not (tmp_path / "asked").exists()


def test_the_proxys_address_is_read_as_a_browser_writes_it(monkeypatch):
    monkeypatch.setenv("MLGOSCOPE_ORIGIN", "https://Class.test:443/tools/")
    assert proxy_origin() == "https://class.test"
    for mistake in ("class.test", "*", "https://class.test:port"):
        monkeypatch.setenv("MLGOSCOPE_ORIGIN", mistake)
        with refused("no web address"):
            proxy_origin()


def test_an_operators_settings_and_the_deletion_of_what_visitors_leave(profile, tmp_path):
    home, table = tmp_path / "server", written(tmp_path / "t.csv", "cost_estimate\n1\n2\n")
    home.mkdir()
    settings = {
        "MLGOSCOPE_SHARED": "1",
        "MLGOSCOPE_ALLOW": "paths,pipelines",
        "MLGOSCOPE_KEEP_MINUTES": "0.05",
        "MLGOSCOPE_CACHE": str(home / "cache"),
        "TMPDIR": str(home),
    }

    def left_behind():
        return {path.suffix for path in home.rglob("*")} & {".csv", ".parquet"}

    with serving(THREE_FEATURES, "sample-inliner-logs", env=settings) as (url, server):
        sockets = psutil.Process(server.pid).net_connections()
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        visitor = Visitor(profile, url).open()
        assert visitor.metric("Inputs used") == "3 of 3"
        assert "Running compilers is off" in visitor.go("Compile").text
        assert visitor.go("Export").source("corpus", "Path").field("Corpus path").count()
        assert visitor.upload("corpus", table).go("Corpus").rows == 2
        assert left_behind() == {".csv", ".parquet"}
        visitor.close()
        assert eventually(lambda: not left_behind())

        visitor = Visitor(profile, url).open("Export").upload("corpus", table)
        assert left_behind()
    visitor.close()
    assert eventually(lambda: not left_behind())
