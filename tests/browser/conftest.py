import os

import pytest

from tests.browser.driver import CHROMIUM, Visitor, chromium, serving


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not installed; MLGOSCOPE_TEST_CHROMIUM can name another")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def url(browser):
    with serving() as (address, _):
        yield address


@pytest.fixture(scope="package")
def profile(browser):
    """Its cache spares each test the loading of Streamlit's scripts."""
    return browser.new_context()


@pytest.fixture
def visitor(profile, url):
    profile.clear_cookies()
    opened = Visitor(profile, url)
    yield opened
    opened.close()


@pytest.fixture
def busy(visitor, clang, lld, tmp_path):
    """A visitor on Compile, whose tuning waits for a header that never comes. So its bar polls on
    every page, and the processors stay free."""
    os.mkfifo(tmp_path / "never.h")
    code = f'#include "{tmp_path / "never.h"}"'
    visitor.open("Tune").tick("Paste").type("Code", code, "Control+Enter").awaits_tasks = False
    yield visitor.press("Tune").go("Compile")
    visitor.press("Cancel").finish()
