"""A real server on loopback, and a real Chromium to visit it."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from tests.support import MLGOSCOPE

CHROMIUM = shutil.which(os.environ.get("MLGOSCOPE_TEST_CHROMIUM", "chromium"))
LAPTOP = (1366, 768)

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
_IDLE = """() => {
  const app = document.querySelector('[data-testid=stApp]');
  return app?.dataset.testScriptState === 'notRunning' && app.querySelector('h2')
    && !app.querySelector('[data-testid=stSkeleton], [data-stale=true]');
}"""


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
        for _ in range(1800):
            assert server.poll() is None, "the server ended"
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", server
    finally:
        server.kill()
        server.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


class Visitor:
    def __init__(self, browser: Browser, url: str, size=LAPTOP, scheme="light"):
        self.url = url
        self.page: Page = browser.new_page(
            viewport={"width": size[0], "height": size[1]}, color_scheme=scheme
        )
        self.page.set_default_timeout(120_000)
        self.outside_requests, self.script_errors = [], []
        self.page.on("request", self._note)
        self.page.on("pageerror", lambda error: self.script_errors.append(str(error)))

    def _note(self, request):
        target = urlsplit(request.url)
        if target.scheme.startswith(("http", "ws")) and target.hostname != "127.0.0.1":
            self.outside_requests.append(request.url)

    def open(self, path=""):
        self.page.goto(f"{self.url}/{path}")
        return self.settle()

    def settle(self):
        """Idle twice in a row, since one run may start the next."""
        for _ in range(2):
            self.page.wait_for_timeout(350)
            self.page.wait_for_function(_IDLE)
        problems = self.page.get_by_test_id("stException").all_inner_texts()
        assert not (problems or self.outside_requests or self.script_errors), (
            problems,
            self.outside_requests,
            self.script_errors,
        )
        return self

    @property
    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    @property
    def errors(self):
        return self.page.get_by_test_id("stAlertContentError").all_inner_texts()

    def part(self, key) -> Locator:
        return self.page.locator(f".st-key-{key}")

    def metric(self, label):
        metrics = self.page.get_by_test_id("stMetric").filter(
            has=self.page.get_by_text(label, exact=True)
        )
        return metrics.get_by_test_id("stMetricValue").first.inner_text()

    def go(self, title):
        self.page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
        return self.settle()

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()
        return self.settle()

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()
        return self.settle()

    def every_tab(self):
        names = self.page.get_by_role("tab").all_inner_texts()
        for name in names:
            assert not self.tab(name).errors, name
        return names

    def pick_lesson(self, title):
        self.page.get_by_test_id("stMain").get_by_role("radio", name=title.split(". ")[-1]).click()
        return self.settle()

    def tick(self, text, within=None):
        (self.part(within) if within else self.page.get_by_test_id("stMain")).get_by_text(
            text, exact=True
        ).first.click()
        return self.settle()

    def type(self, label, text, key="Enter"):
        field = self.page.locator("input, textarea").and_(self.page.get_by_label(label, exact=True))
        field.fill(str(text))
        field.press(key)
        return self.settle()

    def choose(self, label, option):
        box = self.page.get_by_role("combobox", name=label)
        box.click()
        box.fill(option)
        self.page.get_by_role("option", name=option, exact=True).click()
        self.page.keyboard.press("Escape")
        return self.settle()

    def upload(self, what, *paths):
        self.tick("Upload", f"{what}_source")
        self.part(f"{what}_source").locator("input[type=file]").first.set_input_files(list(paths))
        self.page.wait_for_timeout(700)
        return self.settle()

    def upload_advisor(self, path):
        self.tick("Your own advisor", "advisor_source")
        self.part("advisor_source").locator("input[type=file]").set_input_files(path)
        self.page.wait_for_timeout(700)
        return self.settle()

    def give_path(self, what, path):
        return self.tick("Path", f"{what}_source").type(f"{what.capitalize()} path", path)

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=name).click()
        return Path(started.value.path()).read_bytes()

    def close(self):
        self.page.context.close()
