"""The dashboard in Chromium: from a key press to the repainted result."""

import re
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measuring import Figure, inliner_logs, reference
from tests.browser.driver import Visitor, chromium, serving

_PRESSES = 12
_STOPWATCH = """selector => {
  const state = () => [...document.querySelectorAll(selector)].map(node => node.outerHTML).join();
  const before = state();
  window.elapsed = null;
  addEventListener('keydown', ({timeStamp}) => {
    const look = () => state() === before
      ? requestAnimationFrame(look) : window.elapsed = performance.now() - timeStamp;
    look();
  }, {once: true, capture: true});
}"""
_METRICS = "[data-testid=stMetricValue]"
_LAST_CHART = "[class*=st-key-confidence] .barlayer"


def run(scratch: Path) -> Iterator[Figure]:
    model = reference("models/inliner-llvm11/model.tflite")
    with chromium() as browser:
        yield _edit(browser, model)
        yield from _filter(browser, model, inliner_logs(scratch, 10_000_000))


def _edit(browser: Any, model: Path) -> Figure:
    command = (sys.executable, "-m", "streamlit", "run", Path(__file__).with_name("one_slider.py"))
    with serving(command=command, port_flag="--server.port") as (url, _):
        empty = _repaint(Visitor(browser, url).open(), "Slide", ("End", "Home"), _METRICS)
    with serving(model, reference("logs/inliner")) as (url, _):
        visitor = Visitor(browser, url).open("What_if")
        edit = _repaint(visitor, "Slide cost_estimate", ("End", "Home"), _METRICS)
    basis = f"{edit:.0f} and {empty:.0f} ms"
    return Figure("What if: an edit against a one-slider page", edit / empty, basis, at_most=3)


def _filter(browser: Any, model: Path, logs: Path) -> Iterator[Figure]:
    times = []
    for corpus in ("sample-inliner-logs", logs):
        with serving(model, corpus) as (url, server):
            visitor = Visitor(browser, url)
            visitor.page.set_default_timeout(600_000)
            times.append(
                _repaint(visitor.open("Corpus"), "Confidence", ("PageDown", "PageUp"), _LAST_CHART)
            )
            status = Path(f"/proc/{server.pid}/status").read_text()
    work, (short, long) = "Corpus page, 10 million rows", times
    yield Figure(
        f"{work}: a filter against the sample",
        long / short,
        f"{long:.0f} and {short:.0f} ms",
        at_most=5,
    )
    peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e9
    yield Figure(f"{work}: memory", peak, "peak resident, loading included", at_most=2, unit=" GB")


def _repaint(visitor: Any, slider: str, keys: tuple[str, ...], watched: str) -> float:
    """The median of the milliseconds until what is watched has changed."""
    times = []
    for key in keys * (_PRESSES // len(keys)):
        visitor.page.get_by_role("slider", name=slider).last.focus()
        visitor.page.evaluate(_STOPWATCH, watched)
        visitor.page.keyboard.press(key)
        times.append(float(visitor.page.wait_for_function("elapsed", timeout=30_000).json_value()))
        visitor.settle()
    visitor.close()
    return statistics.median(times)
