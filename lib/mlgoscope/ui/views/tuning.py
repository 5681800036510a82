"""Tune an inliner in the background, and put the result to use."""

from functools import partial

import streamlit as st

from mlgoscope import plots
from mlgoscope.advisors import INLINER
from mlgoscope.core.progress import progress
from mlgoscope.models.model import Model
from mlgoscope.plots.size_charts import size_against_time
from mlgoscope.tuning.folder import Round
from mlgoscope.tuning.tuner import Tuning, tune
from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.workspace import Workspace
from mlgoscope.ui.views.builds import ChosenBuild, Snippet, offer_targets, unless_edited
from mlgoscope.ui.views.corpus import MISTAKES
from mlgoscope.ui.views.targets import show_targets
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import bound, one_of
from mlgoscope.ui.widgets.live_chart import live_chart
from mlgoscope.ui.widgets.tasks import result_of, start_button
from mlgoscope.ui.widgets.text import md

_HEURISTIC, _MODEL = "the heuristic", "the current model"


def tuned(build: ChosenBuild, model: Model | None) -> Tuning | None:
    space = workspace()
    state = space.tune
    starts = [_HEURISTIC, _MODEL] if model and model.advisor is INLINER else [_HEURISTIC]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        chosen = one_of(st.radio, "Start from", state.start, starts, horizontal=True)
        start = model if chosen == _MODEL else None
        minutes = bound(st.number_input, "Minutes", state.minutes, 0.1, step=1.0, width=160)

        inputs = {**build.inputs, "the starting model": start and start.digest}
        start_button("Tune", state.tuning, inputs, partial(_run, space, build, start, minutes))
    latest = state.tuning.run and state.tuning.run.value
    if latest and _is_current(latest, model):
        inputs = dict(build.inputs)  # Using the result must not make it stale.
    tuning = result_of(state.tuning, inputs, lambda: _meanwhile(state.rounds))
    return unless_edited(state.tuning, tuning)


def outcome(tuning: Tuning, build: ChosenBuild, model: Model | None) -> None:
    space, name = workspace(), f"tuned on {build.name}"
    offer_targets(build, (target.name for target in tuning.targets))
    headline, *rest = tuning.summary()
    (st.success if tuning.model else st.info)(f"**{md(headline)}**")
    if not isinstance(build, Snippet):
        show_targets(tuning.targets, "start")
    for line in rest:
        st.caption(md(line))
    with st.container(horizontal=True):
        if tuning.model:
            is_current = _is_current(tuning, model)
            label = "It is the current model" if is_current else "Make it the current model"
            if st.button(label, type="primary", disabled=is_current):
                space.adopt(name, tuning.folder.tosa.read_text(), original=space.model)
                st.rerun()
            for label, path in (("TOSA", tuning.folder.tosa), ("ONNX", tuning.folder.onnx)):
                st.download_button(
                    f"Download {label}", path.read_bytes, path.name, on_click="ignore"
                )
        if tuning.folder.priced.exists() and st.button("Open the priced decisions as the corpus"):
            priced = space.corpora.link(f"priced decisions of {build.name}", tuning.folder.priced)
            space.corpus.use(priced)
            space.corpus_page.tab.set(MISTAKES)
            go_to("Corpus")
    if tuning.rounds:
        live_chart(plots.tuning(tuning).to_dict(), "rounds")


def _run(space: Workspace, build: ChosenBuild, start: Model | None, minutes: float) -> Tuning:
    folder = space.new_folder()
    rounds = space.tune.rounds = []
    with progress("Seconds of tuning", round(60 * minutes)) as advance:

        def ended(done: Round) -> None:
            rounds.append(done)
            advance(int(done.seconds) - (int(rounds[-2].seconds) if len(rounds) > 1 else 0))

        path, output = build.path_in(folder), folder / "tuned"
        return tune(path, output, start, minutes=minutes, on_round=ended, **vars(build.options))


def _is_current(tuning: Tuning, model: Model | None) -> bool:
    return bool(tuning.model and model and tuning.model.digest == model.digest)


def _meanwhile(rounds: list[Round]) -> None:
    st.caption("Cancel keeps the best so far. Tuning goes on while you look at other pages.")
    if rounds:
        live_chart(
            size_against_time(list(rounds), rounds[0].baseline_bytes).to_dict(), "rounds so far"
        )
