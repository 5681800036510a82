"""The sidebar asks for the features of a packed input, and keeps them."""

from tests.browser.driver import Visitor, serving
from tests.models.packed import NAMES, linear

LABEL = "Features of its 3 columns, in order"


def test_the_names_outlast_a_reload_and_come_with_a_link(visitor, browser, url, tmp_path):
    model = linear(tmp_path / "mine.onnx")
    assert "name the feature in each column" in visitor.open().upload("model", model).text
    visitor.type(LABEL, "cost_estimate, callee_user, caller_users", "Control+Enter")
    assert "Did you mean callee_users?" in visitor.text
    visitor.type(LABEL, ", ".join(NAMES), "Control+Enter")
    assert "decides which function calls LLVM inlines" in visitor.reload().text
    visitor.go("What if").type("cost_estimate", 50)
    other = Visitor(browser, url).open(visitor.page.url.removeprefix(f"{url}/"))
    assert other.upload("model", model).value("cost_estimate") == "50"
    assert other.value(LABEL) == ", ".join(NAMES)
    assert other.metric("Probability") == visitor.metric("Probability")
    other.close()


def test_the_command_line_names_them(browser, tmp_path):
    with serving(str(linear(tmp_path / "mine.onnx")), "--features", ",".join(NAMES)) as (url, _):
        visitor = Visitor(browser, url).open()
        assert "mine.onnx: inliner, ONNX" in visitor.part("model_source").inner_text()
        visitor.close()
