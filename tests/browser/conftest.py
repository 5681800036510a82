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
