"""The dashboard in Chromium: from a key press until all that it changes has been redrawn."""

import re
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measuring import Figure, inliner_logs, reference
from tests.browser.driver import Visitor, chromium, serving

_PRESSES = 12
_STOPWATCH = """figure => {
  const watched = `${figure}, .js-plotly-plot .cartesianlayer`;
  const state = () => [...document.querySelectorAll(watched)].map(node => node.outerHTML);
  const before = state();
  const isDone = (now) => now.length === before.length && now.every((s, i) => s !== before[i]);
  window.elapsed = null;
  addEventListener('keydown', ({timeStamp}) => {
    const look = () => isDone(state())
      ? window.elapsed = performance.now() - timeStamp : requestAnimationFrame(look);
    look();
  }, {once: true, capture: true});
}"""
_FIRST_FIGURE = "[data-testid=stColumn]:first-child [data-testid=stMetric]"


def run(scratch: Path) -> Iterator[Figure]:
    model = reference("models/inliner-llvm11/model.tflite")
    with chromium() as browser:
        yield from _edits(browser, model)
        yield from _filter(browser, model, inliner_logs(scratch, 10_000_000))


def _edits(browser: Any, model: Path) -> Iterator[Figure]:
    command = (sys.executable, "-m", "streamlit", "run", Path(__file__).with_name("one_slider.py"))
    with (
        serving(command=command, port_flag="--server.port") as (plain_url, _),
        serving(model, reference("logs/inliner")) as (url, _),
    ):
        plain, visitor = Visitor(browser, plain_url).open(), Visitor(browser, url).open("What_if")
        for tab in ("Why", "Curve", "Map"):
            visitor.tab(tab)
            # They take turns, so that both meet the same noise.
            times = [
                (
                    _redraw(plain, "Slide", key, "[data-testid=stMetric]"),
                    _redraw(visitor, "Slide cost_estimate", key, ".st-key-verdict"),
                )
                for key in ("End", "Home") * (_PRESSES // 2)
            ]
            least, edit = map(statistics.median, zip(*times, strict=True))
            work = f"What if, {tab}: an edit until the chart has changed, against a one-slider page"
            yield Figure(work, edit / least, f"{edit:.0f} and {least:.0f} ms", at_most=10)
        plain.close()
        visitor.close()


def _filter(browser: Any, model: Path, logs: Path) -> Iterator[Figure]:
    times = []
    for corpus in ("sample-inliner-logs", logs):
        with serving(model, corpus) as (url, server):
            visitor = Visitor(browser, url)
            visitor.page.set_default_timeout(600_000)
            visitor.open("Corpus")
            keys = ("PageDown", "PageUp") * (_PRESSES // 2)
            times.append(
                statistics.median(_redraw(visitor, "Confidence", k, _FIRST_FIGURE) for k in keys)
            )
            visitor.close()
            status = Path(f"/proc/{server.pid}/status").read_text()
    work, (short, long) = "Corpus page, 10 million rows", times
    yield Figure(
        f"{work}: a filter until the small multiples have changed, against the sample",
        long / short,
        f"{long:.0f} and {short:.0f} ms",
        at_most=5,
    )
    peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e9
    yield Figure(f"{work}: memory", peak, "peak resident, loading included", at_most=2, unit=" GB")


def _redraw(visitor: Any, slider: str, key: str, figure: str) -> float:
    """The milliseconds until `figure` and every chart on the page have changed."""
    visitor.page.get_by_role("slider", name=slider).last.focus()
    visitor.page.evaluate(_STOPWATCH, figure)
    visitor.page.keyboard.press(key)
    elapsed = visitor.page.wait_for_function("elapsed", timeout=30_000, polling=200).json_value()
    visitor.settle()
    return float(elapsed)
