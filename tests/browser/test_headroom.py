"""From a policy's mistakes to a plugin that corrects them."""

import csv
import io
import re
import sys
import zipfile

import pandas as pd
import pytest

from tests.browser.driver import Visitor, serving
from tests.browser.test_compile import linked_bytes
from tests.browser.test_figures import charts_drawn
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("clang", "lld")


@pytest.fixture
def visitor(profile):
    command = sys.executable, "-m", "tests.browser.pausing_search", "app"
    with serving(command=command, cwd=ROOT) as (url, _):
        own = Visitor(profile, url)
        yield own
        own.close()


def saved_bytes(visitor):
    return int(re.search(r"leaves ([\d,]+) bytes on the table", visitor.text)[1].replace(",", ""))


def search_until_it_has_gained(visitor, button):
    visitor.awaits_tasks = False
    visitor.press(button).page.get_by_text(re.compile("So far: .* bytes smaller")).wait_for()
    return visitor.press("Cancel").finish()


def test_a_mistake_is_found_explained_and_exported(visitor):
    visitor.open("Compile").choose("File", "emitter.c")
    policy = linked_bytes(visitor.press("Compile with").tab("Headroom").type("Minutes", 10))
    assert not charts_drawn(visitor)
    saved = saved_bytes(search_until_it_has_gained(visitor, "Search for the best"))
    assert f"{policy - saved:,} (" in visitor.part("headroom").inner_text()

    assert saved_bytes(search_until_it_has_gained(visitor, "Search further")) >= saved
    doing, callee = re.search(r"(Inlining|Not inlining) (\w+) in .* saves", visitor.text).groups()
    better, own = ("inline", "do not inline")[:: 1 if doing == "Inlining" else -1]
    assert visitor.page.locator(".badge").first.inner_text() == f"better: {better} {callee}"
    visitor.page.get_by_text(re.compile(r"Corrected: [\d,]+ bytes")).wait_for()
    exceptions = visitor.download("Download exceptions.csv").decode().splitlines()
    assert any(callee in row for row in csv.reader(exceptions))
    priced = pd.read_parquet(io.BytesIO(visitor.download("Download priced.parquet")))
    assert visitor.press("Open the priced decisions").rows == len(priced)
    assert "bytes lost" in visitor.text
    assert visitor.go("Compile").press("See why the policy chose").metric("Decision") == own

    def plugin():
        packed = zipfile.ZipFile(io.BytesIO(visitor.download("Download the zip")))
        return "".join(packed.read(n).decode() for n in packed.namelist() if n.endswith(".cpp"))

    visitor.go("Compile").press("Export with the corrections").press("Optimise")
    assert f'"{callee}"' in plugin()
    visitor.do(visitor.page.get_by_text("Build the corrections for emitter.c").click)
    assert f'"{callee}"' not in plugin()
