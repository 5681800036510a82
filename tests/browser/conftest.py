import os

import pytest

from tests.browser.driver import CHROMIUM, Visitor, chromium_profile, serving


@pytest.fixture(scope="session")
def profile_folder(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("chromium is not installed; MLGOSCOPE_TEST_CHROMIUM can name another")
    return tmp_path_factory.mktemp("chromium")


@pytest.fixture(scope="session")
def url(profile_folder):
    """One server for all, though other packages' tests may run between this one's files."""
    with serving() as (address, _):
        yield address


@pytest.fixture(scope="package")
def browser(profile_folder):
    """It ends with the package, since Playwright's event loop would stop other tests' own."""
    with chromium_profile(profile_folder) as launched:
        yield launched.browser


@pytest.fixture(scope="package")
def profile(browser):
    """The context whose cache is on disk."""
    return browser.contexts[0]


@pytest.fixture(scope="package")
def shared_visitor(profile, url):
    return Visitor(profile, url)


@pytest.fixture
def visitor(profile, shared_visitor):
    """With no cookie, it gets a new workspace."""
    profile.clear_cookies()
    yield shared_visitor
    shared_visitor.leave()


@pytest.fixture
def busy(visitor, clang, lld, tmp_path):
    """A visitor on Compile, whose tuning waits for a header that never comes. So its bar polls on
    every page, and the processors stay free."""
    os.mkfifo(tmp_path / "never.h")
    code = f'#include "{tmp_path / "never.h"}"'
    visitor.open("Tune").tick("Paste").type("Code", code, "Control+Enter").awaits_tasks = False
    yield visitor.press("Tune").go("Compile")
    visitor.press("Cancel").finish()
