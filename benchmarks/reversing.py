"""From the click on Reverse to its diff, in a browser, on LevelDB's largest file."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measuring import Figure, command_seconds, folder
from tests.browser.driver import Visitor, chromium, serving

ROUNDS = 5


def run(scratch: Path) -> Iterator[Figure]:
    project = folder("MLGOSCOPE_TEST_SOURCES") / "leveldb"
    entries = json.loads((project / "compile_commands.json").read_text())
    entry = max(entries, key=lambda each: Path(each["directory"], each["file"]).stat().st_size)
    name = Path(entry["file"]).name
    command = ["env", "-C", entry["directory"], *entry["arguments"], "-o", scratch / "plain.o"]
    plain, clicks = [], []
    with serving() as (url, _), chromium() as browser:
        visitor = Visitor(browser, url).open("Compile").tick("Build").type("Path", project)
        visitor.press("Compile with").choose("Module", name)
        for number in range(ROUNDS):
            plain.append(command_seconds(*command))
            visitor.open_list("Call site")
            visitor.do(visitor.page.get_by_role("option", selected=False).nth(number).click)
            started = time.perf_counter()
            visitor.button("Reverse it").click()
            visitor.page.locator(".banner").or_(
                visitor.page.get_by_text("No function's")
            ).wait_for()
            clicks.append(time.perf_counter() - started)
            visitor.settle()
    basis = f"{median(clicks):.2f} s against {median(plain):.2f} s, medians of {ROUNDS}"
    basis += f"; the first click, which also reads the code as decided, took {clicks[0]:.2f} s"
    ratio = median(clicks) / median(plain)
    yield Figure(f"Reverse to its diff, against compiling {name}", ratio, basis, at_most=3)
