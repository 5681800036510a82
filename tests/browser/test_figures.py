"""Every figure, by what Chromium draws of it: marks that have an area, and heat maps' pixels."""

from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pytest

import mlgoscope as ms
from mlgoscope import plots
from mlgoscope.tuning.folder import Round
from tests.advisors.unroll import ELEMENTS, LABELS, unroll_files
from tests.browser.driver import eventually
from tests.comparisons.test_checkpoints import INLINERS, copied
from tests.plots.test_size_charts import evaluation_of
from tests.plots.test_step_charts import steps_evaluated
from tests.toolchain.projects import project

# For each chart, the types of its traces of which nothing shows inside it.
BLANKS = """async () => {
  const overlaps = (mark, chart) => {
    const a = mark.getBoundingClientRect(), b = chart.getBoundingClientRect();
    return Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
      && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;
  };
  const isPainted = async (mark) => {
    if (mark.tagName !== 'image') {
      const style = getComputedStyle(mark);
      return +style.opacity > 0 && (style.fill !== 'none' || style.stroke !== 'none');
    }
    const image = Object.assign(new Image(), {src: mark.href.baseVal});
    await image.decode();
    const pen = new OffscreenCanvas(64, 64).getContext('2d');
    pen.drawImage(image, 0, 0, 64, 64);
    return pen.getImageData(0, 0, 64, 64).data.some(value => value);
  };
  const marks = {
    bar: '.barlayer .point path',
    waterfall: '.waterfalllayer .point path',
    scatter: '.scatterlayer .point, .scatterlayer .js-line, .scatterlayer .textpoint text',
    heatmap: '.heatmaplayer image',
  };
  const blanks = [];
  for (const chart of document.querySelectorAll('.js-plotly-plot')) {
    const types = new Set(chart.data.map(trace => trace.type ?? 'scatter'));
    if (!types.size) blanks.push('no traces');
    for (const type of types) {
      const shown = [...chart.querySelectorAll(marks[type])].filter(mark => overlaps(mark, chart));
      if (!(await Promise.all(shown.map(isPainted))).includes(true))
        blanks.push(`${type} of ${chart.layout.xaxis?.title?.text}`);
    }
  }
  return blanks;
}"""
ALL_PLOTTED = """() => [...document.querySelectorAll('[data-testid=stPlotlyChart], .live-chart')]
  .every(place => place.querySelector('.main-svg .cartesianlayer > *'))"""
NOT_FIGURES = {"what_if"}
NEED_A_COMPILER = {"blame", "headroom", "split"}


@pytest.fixture(scope="module")
def draw(profile):
    """Draws a figure on the one page, and returns what is blank in it."""
    page = profile.new_page()
    page.set_content("<div id=chart style='width: 900px'></div>")
    page.add_script_tag(path=str(files("plotly") / "package_data/plotly.min.js"))

    def blanks(figure):
        script = "text => Plotly.newPlot('chart', JSON.parse(text)).then(() => {})"
        page.evaluate(script, figure.to_json())
        return page.evaluate(BLANKS)

    blanks.page = page
    yield blanks
    page.close()


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    rows = ms.load_corpus("sample-inliner-logs").to_frame().iloc[::9]
    scores = ms.score("sample-inliner-next", rows.assign(reward=np.arange(len(rows)) % 37 + 1.0))
    return SimpleNamespace(
        scores=scores,
        survey=scores.survey(),
        why=ms.explain(scores.model, scores.corpus, 0),
        slots=ms.score("sample-eviction", "sample-eviction-logs").survey(),
        why_slot=ms.explain("sample-eviction", "sample-eviction-logs", 0),
        ranks=ms.score("sample-priority", "sample-priority-logs").survey(),
        steps=ms.compare(copied(tmp_path_factory.mktemp("run"), INLINERS), rows),
    )


def dense_layers():
    for name in ("three-features", "sample-size", "sample-eviction", "sample-priority.onnx"):
        model = ms.load_model(name)
        yield from ((model, layer.title) for layer in model.structure.layers if layer.dense)


COST, USERS = "cost_estimate", "callee_users"
ARGUMENTS = {
    "activations": lambda g: [(w, layer) for w in (g.why, g.why_slot) for layer in w.activations()],
    "agreement_by_step": lambda g: [(g.steps,)],
    "candidates": lambda g: [(g.slots,)],
    "changes": lambda g: [(ms.compare(g.scores.model, g.scores.corpus),)],
    "changes_by_step": lambda g: [(g.steps,)],
    "confidence": lambda g: [(g.survey,), (g.slots,)],
    "confidence_by_step": lambda g: [(g.steps,)],
    "confusion": lambda g: [(g.survey, "heuristic"), (g.slots,)],
    "curve": lambda g: [(g.why, COST), (g.why_slot, "liverange_size")],
    "decision_map": lambda g: [(g.why, COST, USERS)],
    "decisions": lambda g: [(g.survey,), (g.slots,), (g.ranks,)],
    "density": lambda g: [(g.survey, COST, USERS)],
    "dialects": lambda g: [(ms.lower("three-features"),)],
    "distillation": lambda g: [(ms.distill(g.scores.model, g.scores.corpus),)],
    "distribution": lambda g: [(g.survey, COST), (g.ranks, "li_size")],
    "drift": lambda g: [
        (ms.compare(g.scores.model, g.scores.corpus, "training"), f) for f in (None, COST)
    ],
    "evaluation": lambda g: [(evaluation_of(("p", "out", "app", 100, 90)),)],
    "features": lambda g: [(g.survey, 4), (g.slots, 4), (g.ranks,)],
    "importance": lambda g: [(g.scores.importance(),)],
    "importance_by_step": lambda g: [(g.steps,)],
    "margins": lambda g: [(g.survey,), (g.slots,)],
    "mistakes": lambda g: [(g.survey, COST)],
    "network": lambda g: [(g.scores.model,), (ms.load_model("always-inline"),)],
    "ranking": lambda g: [
        (g.survey, "module", "heuristic"),
        (g.survey, "callee"),
        (g.survey, "callee", None, "loss"),
    ],
    "rate": lambda g: [(g.survey, COST, "heuristic"), (g.ranks, "li_size")],
    "rates_by_step": lambda g: [(g.steps,)],
    "rewards": lambda g: [(g.survey,)],
    "size_by_step": lambda g: [(steps_evaluated(("a", 1, -1, False), ("b", 2, 0, True)),)],
    "tuning": lambda g: [(SimpleNamespace(rounds=[Round(30, 950, 1000)], baseline_bytes=1000),)],
    "waterfall": lambda g: [(g.why,), (g.why_slot,)],
    "weights": lambda g: list(dense_layers()),
}


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - NOT_FIGURES - NEED_A_COMPILER))
def test_each_figure_is_drawn(draw, given, name):
    found = [draw(getattr(plots, name)(*arguments)) for arguments in ARGUMENTS[name](given)]
    assert found and not any(found)


def test_the_figures_of_a_compile_are_drawn(draw, clang, tmp_path):
    build = project(tmp_path, ["emitter.c"])
    blamed = ms.blame("always-inline", build)
    assert not draw(plots.blame(blamed)) and not draw(plots.split(blamed.split))
    found = ms.headroom("always-inline", build, tmp_path / "searched", minutes=0)
    assert not draw(plots.headroom(found))


def test_a_heat_map_without_cells_counts_as_blank(draw):
    figure = plots.weights(ms.load_model("three-features"), "dense 1")
    assert draw(figure.update_traces(z=[[None, None]] * 4))


def test_an_advisors_names_are_drawn(draw, tmp_path):
    model = ms.load_model(*unroll_files(tmp_path))

    def ticks(figure, axis):
        assert not draw(figure)
        return draw.page.locator(f".{axis}tick text").all_text_contents()

    assert ticks(plots.weights(model, "dense 1"), "x") == LABELS
    assert ticks(plots.weights(model, "dense 1"), "y")[::-1] == [*ELEMENTS, "(bias)"]
    why = ms.explain(model, row=dict.fromkeys(ELEMENTS, 3))
    assert ticks(plots.activations(why, "normalised inputs"), "x") == ELEMENTS
    assert ticks(plots.activations(why, "dense 1"), "x") == LABELS


def charts_drawn(visitor):
    """How many charts the page has, once none is blank."""
    visitor.page.wait_for_function(ALL_PLOTTED)
    # Streamlit draws a chart again when it learns its width.
    assert eventually(lambda: not visitor.page.evaluate(BLANKS)), visitor.page.evaluate(BLANKS)
    return visitor.page.locator(".js-plotly-plot").count()


def test_the_pages_figures_are_drawn(visitor):
    visitor.page.bring_to_front()  # Chromium slows a tab that lies behind `draw`'s.
    assert charts_drawn(visitor.open().sample("sample-inliner-next")) == 2
    visitor.click_bar("network", 2).page.get_by_role("dialog").locator(".heatmaplayer").wait_for()
    assert charts_drawn(visitor) == 3
    visitor.do(lambda: visitor.page.keyboard.press("Escape"))
    for page in ("Corpus", "What if", "Lowering", "Compare"):
        tabs = visitor.go(page).page.get_by_role("tab").all_inner_texts()
        assert sum(charts_drawn(visitor.tab(name)) for name in tabs)
    assert charts_drawn(visitor.go("Overview").press("Compare with training")) == 2
    assert charts_drawn(visitor.go("Learn").pick_lesson("7. A debugging case")) == 2
