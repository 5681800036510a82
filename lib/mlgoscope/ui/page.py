"""What every page starts with: the navigation, and the one choice of model and corpus."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.models.model import Model
from mlgoscope.ui import pickers
from mlgoscope.ui.internals import STYLE
from mlgoscope.ui.state.results import Inputs
from mlgoscope.ui.visit import arrive, this_tab, workspace
from mlgoscope.ui.widgets.browser import greet_browser, let_typing_count
from mlgoscope.ui.widgets.sections import NotYet, guarded, progress_here
from mlgoscope.ui.widgets.tasks import watch
from mlgoscope.ui.widgets.text import md, warn

PAGES = {
    "Overview": ("app.py", "visibility"),
    "Corpus": ("pages/Corpus.py", "bar_chart"),
    "What if": ("pages/What_if.py", "tune"),
    "Compare": ("pages/Compare.py", "compare_arrows"),
    "Compile": ("pages/Compile.py", "build"),
    "Tune": ("pages/Tune.py", "trending_down"),
    "Lowering": ("pages/Lowering.py", "layers"),
    "Export": ("pages/Export.py", "package_2"),
    "Learn": ("pages/Learn.py", "school"),
}
"""In the order of work: see what it decides and why, try it in a compiler, improve it, ship it."""


@dataclass(frozen=True)
class Sources:
    """The model and corpus that the sidebar has loaded, if any."""

    model: Model | None
    corpus: Corpus | None

    @property
    def inputs(self) -> Inputs:
        """For a task that depends on both."""
        return {
            "the model": self.model and (self.model.name, self.model.digest),
            "the corpus": self.corpus.digest if self.corpus else None,
        }

    def need_model(self) -> Model:
        if self.model is None:
            raise NotYet("Choose a model in the sidebar: a sample, an upload or a path.")
        return self.model

    def need_corpus(self) -> Corpus:
        if not self.corpus:
            raise NotYet(
                "Choose a corpus with rows in the sidebar, or record one on the Compile page."
            )
        return self.corpus


@contextmanager
def open_page(
    title: str, on_link: Callable[[Mapping[str, str]], None] | None = None
) -> Iterator[None]:
    """`on_link` gets the parameters of the link that led here, before anything is drawn."""
    st.set_page_config(f"{title} · mlgoscope", layout="wide", initial_sidebar_state="expanded")
    st.html(STYLE)
    with st.sidebar:
        greet_browser()
        let_typing_count()
    if (query := arrive(title)) and on_link:
        on_link(query)
    with st.sidebar:
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            st.markdown("### mlgoscope", width="content")
            if title != "Learn":  # There it stands among the lessons.
                _glossary_link()
        for name, (script, icon) in PAGES.items():
            st.page_link(script, label=name, icon=f":material/{icon}:")
        with st.container():
            _work_elsewhere(title)
    st.header(title, anchor=False)
    with guarded():
        yield


def chosen_model() -> Model | None:
    """As `chosen_sources`, for a page that needs no corpus."""
    tab, show_error, model = this_tab(), st.empty().error, None
    with st.sidebar, progress_here(), st.container(key="model_source"), guarded(show_error):
        if plain := pickers.pick_model("Model", tab.model, optional=True):
            features_place = st.container(key="features_source")
            with st.container(key="advisor_source"):
                advisor = pickers.pick_advisor(tab.model)
            with features_place:
                features = pickers.pick_features(tab.model, plain, advisor)
            model = tab.model.read_as(plain, advisor, features)
            st.caption(md(f"{model.name}: {model.advisor.name}, {model.format}"))
    return model


def chosen_sources() -> Sources:
    """Draws the choice in the sidebar. What cannot be loaded is None, and the page says why."""
    tab, model, show_error = this_tab(), chosen_model(), st.empty().error
    corpus = None
    with st.sidebar, progress_here(), st.container(key="corpus_source"), guarded(show_error):
        loaded = pickers.pick_corpus("Corpus", tab.corpus, model, optional=True)
        if loaded is not None:
            rows = counted(len(loaded), f"{loaded.advisor.name} row")
            st.caption(md(f"{loaded.name}: {rows}"))
            warn(loaded.warnings)
        if model and loaded:
            warn(Binding(model, loaded).warnings)
        corpus = loaded
    return Sources(model, corpus)


def go_to(page: str) -> None:
    st.switch_page(PAGES[page][0])


def open_row(model: Model, corpus: Corpus | None, row: int) -> None:
    this_tab().what_if.begin_at(model, corpus, int(row))
    go_to("What if")


def _glossary_link() -> None:
    st.page_link(
        PAGES["Learn"][0],
        label="Glossary",
        icon=":material/dictionary:",
        query_params={"lesson": "glossary"},
    )


def _work_elsewhere(page: str) -> None:
    """That of other pages, and of the browser's other tabs."""
    shown_here = [task.run for task in this_tab().tasks if task.page == page]
    for run in workspace().runs:
        if run.is_running and run not in shown_here:
            watch(run, key=f"elsewhere {id(run)}")
