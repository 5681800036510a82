"""A real server on loopback, and a real Chromium to visit it."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Browser, BrowserContext, Locator, Page, expect, sync_playwright

from tests.support import MLGOSCOPE

CHROMIUM = shutil.which(os.environ.get("MLGOSCOPE_TEST_CHROMIUM", "chromium"))
LAPTOP = {"width": 1280, "height": 800}
CLASS_HOST = "class.test"
"""A name that is not loopback's, though this Chromium takes it there."""

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",  # With no graphics card, imitating one costs a third of a core.
    "--disable-software-rasterizer",
    "--disable-sync",
    "--disable-quic",
    f"--host-resolver-rules=MAP {CLASS_HOST} 127.0.0.1",
]
# A test's page is gone before optimising its scripts, or collecting its garbage, would pay.
_BRIEF_PAGES = (
    "--js-flags=--max-optimized-bytecode-size=0 --no-maglev --no-flush-bytecode"
    " --min-semi-space-size=64 --initial-old-space-size=512"
)
_ROW_PIXELS = 35
_WATCH = Path(__file__).with_name("watch.js")
_HOVERING = "[...document.querySelectorAll('.js-plotly-plot')].some(plot => plot._hoverdata)"
_DRAWING = "[data-testid=stSkeleton], [data-stale=true], .live-chart:empty, .holds-a-press"
_WORKING = "[class*=st-key-cancel]"


def eventually(holds):
    """Whether it comes to hold within three minutes."""
    deadline = time.monotonic() + 180
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def _is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextmanager
def serving(*arguments, command=(MLGOSCOPE, "app"), port_flag="--port", env=None, cwd=None):
    """Yields the server's URL and its process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = (
        os.environ | {"STREAMLIT_SERVER_HEADLESS": "true", "BROWSER": "true"} | (env or {})
    )
    server = subprocess.Popen(
        [*command, *map(str, arguments), port_flag, str(port)],
        env=environment,
        cwd=cwd,
        stdout=subprocess.DEVNULL,
    )
    try:
        assert eventually(lambda: server.poll() is not None or _is_listening(port))
        assert server.poll() is None, "the server ended"
        yield f"http://127.0.0.1:{port}", server
    finally:
        server.kill()
        server.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


@contextmanager
def chromium_profile(folder):
    """A browser's context that keeps its scripts compiled in `folder`, for each new page."""
    with sync_playwright() as playwright:
        flags = [*_FLAGS, _BRIEF_PAGES]
        launch = playwright.chromium.launch_persistent_context
        with launch(folder, executable_path=CHROMIUM, args=flags, viewport=LAPTOP) as profile:
            yield profile


class Visitor:
    def __init__(self, browser: Browser | BrowserContext, url: str):
        """In a browser, the page gets a context and so a workspace of its own."""
        self.url = url
        self.page: Page = browser.new_page()
        self.page.set_default_timeout(120_000)
        self.page.emulate_media(reduced_motion="reduce")
        self.page.add_init_script(path=_WATCH)
        self.page.on("request", self._note)
        self.page.on("pageerror", lambda error: self.script_errors.append(str(error)))
        self._begin()

    def _begin(self):
        self.page.set_viewport_size(LAPTOP)
        self.awaits_tasks, self._is_lagging = True, False
        self.outside_requests, self.script_errors = [], []

    def _note(self, request):
        target = urlsplit(request.url)
        if (
            target.scheme.startswith(("http", "ws"))
            and target.hostname != urlsplit(self.url).hostname
        ):
            self.outside_requests.append(request.url)

    def open(self, path=""):
        self.page.goto(f"{self.url}/{path}")
        return self.settle()

    def reload(self):
        self.page.reload()
        return self.settle()

    def back(self):
        return self.do(self.page.go_back)

    def forward(self):
        return self.do(self.page.go_forward)

    def second_tab(self, path=""):
        return Visitor(self.page.context, self.url).open(path)

    @property
    def title(self):
        return self.page.get_by_test_id("stMain").locator("h2").inner_text()

    def do(self, action):
        """Take an action that the server hears of, and wait for all that follows."""
        before = self.page.evaluate("traffic.actions")
        action()
        return self.settle(before)

    @contextmanager
    def lagging(self):
        """Meanwhile the server answers each action, but the page hears nothing of it."""
        self.page.evaluate("traffic.held = []")
        self._is_lagging = True
        yield self
        self._is_lagging = False
        self.page.evaluate("{const {held} = traffic; traffic.held = null; held.forEach(f => f())}")
        self.settle()

    def await_polls(self, count):
        self.page.wait_for_function(
            f"traffic.polls >= {self.page.evaluate('traffic.polls') + count}", polling=50
        )
        return self

    def settle(self, actions_before=0):
        if self._is_lagging:
            self.page.wait_for_function(
                f"traffic.actions > {actions_before} && !traffic.owed", polling=50
            )
            return self
        busy = f"{_DRAWING}, {_WORKING}" if self.awaits_tasks else _DRAWING
        self.page.wait_for_function("given => settled(...given)", arg=[actions_before, busy])
        problems = self.page.get_by_test_id("stException").all_inner_texts()
        assert not (problems or self.outside_requests or self.script_errors), (
            problems,
            self.outside_requests,
            self.script_errors,
        )
        return self

    def finish(self):
        """Wait for the work in the background, and from now on do so after each action."""
        self.awaits_tasks = True
        return self.settle()

    @property
    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    @property
    def errors(self):
        return self.page.get_by_test_id("stAlertContentError").all_inner_texts()

    @property
    def rows(self):
        return int(self.metric("Rows").replace(",", ""))

    def part(self, key) -> Locator:
        return self.page.locator(f".st-key-{key}")

    def metric(self, label):
        metrics = self.page.get_by_test_id("stMetric").filter(
            has=self.page.get_by_text(label, exact=True)
        )
        return metrics.get_by_test_id("stMetricValue").first.inner_text()

    def field(self, label) -> Locator:
        return self.page.locator("input, textarea").and_(self.page.get_by_label(label, exact=True))

    def value(self, label):
        """A new field is empty until the browser has found time to fill it."""
        expect(self.field(label)).not_to_have_value("", timeout=30_000)
        return self.field(label).input_value()

    def button(self, name) -> Locator:
        return self.page.get_by_role("button", name=name).first

    def go(self, title):
        return self.do(self.page.get_by_test_id("stSidebar").get_by_role("link", name=title).click)

    def press(self, name):
        return self.do(self.button(name).click)

    def tab(self, name):
        tab = self.page.get_by_role("tab", name=name, exact=True)
        return self if tab.get_attribute("aria-selected") == "true" else self.do(tab.click)

    def every_tab(self):
        names = self.page.get_by_role("tab").all_inner_texts()
        for name in names:
            assert not self.tab(name).errors, name
        return names

    def pick_lesson(self, title):
        return self._select(self.page.get_by_role("radio", name=title.split(". ")[-1]))

    def tick(self, text):
        main = self.page.get_by_test_id("stMain")
        return self.do(main.get_by_text(text, exact=True).first.click)

    def source(self, what, kind):
        return self._select(self.part(f"{what}_source").get_by_role("radio", name=kind))

    def _select(self, option):
        return self if option.is_checked() else self.do(option.click)

    def type(self, label, text, key="Enter"):
        self.field(label).fill(str(text))
        return self.do(lambda: self.field(label).press(key))

    def open_list(self, label) -> Locator:
        """Any scrolling closes a list, and the page hears of ours only with its next frame."""
        box = self.page.get_by_role("combobox", name=label)
        box.scroll_into_view_if_needed()
        self.page.evaluate("calm()")
        box.click()
        return box

    def choose(self, label, option):
        if self.page.get_by_role("combobox", name=label).input_value() == option:
            return self
        self.open_list(label).fill(option)
        self.do(self.page.get_by_role("option", name=option).first.click)
        self.page.keyboard.press("Escape")
        return self

    def sample(self, name):
        return self.source("model", "Sample").choose("Model sample", name)

    def drag(self, place, start, end):
        """From one point to another, each as shares of the width and height of `place`."""
        place.scroll_into_view_if_needed()
        box, mouse = place.bounding_box(), self.page.mouse
        (x0, y0), (x1, y1) = (
            (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)
        )
        mouse.move(x0, y0)
        mouse.down()
        mouse.move(x1, y1, steps=4)
        return self.do(mouse.up)

    def click_bar(self, chart, index=0):
        return self._click_mark(f"[class*=st-key-{chart}-] .barlayer .point", index)

    def click_dot(self, chart, index=0):
        return self._click_mark(f"[class*=st-key-{chart}-] .scatterlayer .point", index)

    def _click_mark(self, marks, index):
        """Plotly takes a click only on what it has seen the mouse hover over."""
        mark = self.page.locator(marks).nth(index)
        mark.hover(force=True)
        self.page.wait_for_function(_HOVERING)
        return self.do(lambda: mark.click(force=True))

    def click_cell(self, x, row):
        """In the page's first table, which is painted: `x` pixels from its left, in that row."""
        table = self.page.get_by_test_id("stDataFrame").first
        place = {"x": x, "y": _ROW_PIXELS * (row + 1.5)}
        table.hover(position=place)
        self.page.evaluate("calm()")
        return self.do(lambda: table.click(position=place))

    def upload(self, what, *paths):
        return self.source(what, "Upload").hand_over(self.part(f"{what}_source"), *paths)

    def upload_advisor(self, path):
        self.part("advisor_source").get_by_text("Your own advisor").click()
        return self.hand_over(self.part("advisor_source"), path)

    def hand_over(self, place, *paths):
        """An uploader is replaced by an empty one once the server has taken its files."""
        uploader = place.locator("input[type=file]").first.element_handle()
        uploader.set_input_files(list(paths))
        self.page.wait_for_function("uploader => !uploader.isConnected", arg=uploader)
        return self.settle()

    def give_path(self, what, path):
        return self.source(what, "Path").type(f"{what.capitalize()} path", path)

    def download(self, name):
        """Returns its contents, and leaves its name in `downloaded`."""
        with self.page.expect_download() as started:
            self.button(name).click()
        self.downloaded = started.value.suggested_filename
        return Path(started.value.path()).read_bytes()

    def leave(self):
        """Become a new visitor, in a page whose process still has Streamlit's scripts compiled."""
        self.page.goto(f"{self.url}/_stcore/health")
        self.page.evaluate("sessionStorage.clear()")
        self.page.mouse.move(0, 0)
        self._begin()

    def close(self):
        self.page.close()
