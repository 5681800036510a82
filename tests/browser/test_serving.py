"""A server for a class, tried on loopback."""

import time
from urllib.parse import urlsplit

import psutil

from tests.browser.driver import CLASS_HOST, Visitor, serving
from tests.browser.proxy import proxying
from tests.support import ROOT, written

THREE_FEATURES = ROOT / "sample_models/three-features.tosa.mlir"


def eventually(holds):
    for _ in range(600):
        if holds():
            return True
        time.sleep(0.2)
    return False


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
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        visitor = Visitor(profile, url).open()
        assert visitor.metric("Inputs used") == "3 of 3"
        assert "Running compilers is off" in visitor.go("Compile").text
        assert visitor.source("corpus", "Path").field("Corpus path").count()
        assert visitor.upload("corpus", table).go("Corpus").rows == 2
        assert left_behind() == {".csv", ".parquet"}
        visitor.close()
        assert eventually(lambda: not left_behind())

        visitor = Visitor(profile, url).open("Export").upload("corpus", table)
        assert left_behind()
    visitor.close()
    assert eventually(lambda: not left_behind())
