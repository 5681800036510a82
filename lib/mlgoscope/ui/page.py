"""What every page starts with: the navigation, and the one choice of model and corpus."""

from dataclasses import dataclass

import streamlit as st

from mlgoscope.core.errors import MlgoscopeError, counted
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.binding import Binding
from mlgoscope.models.model import Model
from mlgoscope.ui import sources
from mlgoscope.ui.widgets.elements import guarded, md, message, warn

PAGES = {
    "Overview": ("app.py", "visibility"),
    "Lowering": ("pages/Lowering.py", "layers"),
    "What if": ("pages/What_if.py", "tune"),
    "Corpus": ("pages/Corpus.py", "bar_chart"),
    "Compare": ("pages/Compare.py", "compare_arrows"),
    "Compile": ("pages/Compile.py", "build"),
    "Export": ("pages/Export.py", "package_2"),
    "Learn": ("pages/Learn.py", "school"),
}

_COMPACT = """<style>
[data-testid=stMainBlockContainer] {padding: 3rem 2.5rem 4rem}
[data-testid=stSidebarHeader] {height: 2rem; margin-bottom: 0}
[data-testid=stSidebar] [data-testid=stVerticalBlock] {gap: .5rem}
[data-testid=stSidebar] [data-testid=stButtonGroup] button {padding: 0 .6rem}
[data-testid=stMetricValue] {font-size: 1.6rem}
</style>"""


@dataclass(frozen=True)
class Sources:
    model: Model | None
    corpus: Corpus | None

    def need_model(self) -> Model:
        if self.model is None:
            st.info("Choose a model in the sidebar: a sample, an upload or a path.")
            st.stop()
        return self.model

    def need_corpus(self) -> Corpus:
        if not self.corpus:
            st.info("Choose a corpus with rows in the sidebar, or record one on the Compile page.")
            st.stop()
        return self.corpus


def open_page(title: str) -> Sources:
    st.set_page_config(f"{title} · mlgoscope", layout="wide", initial_sidebar_state="expanded")
    st.html(_COMPACT)
    sources.apply_requests()
    model = corpus = None
    with st.sidebar:
        st.markdown("### mlgoscope")
        columns = st.columns(2, gap=None)
        for index, name in enumerate(PAGES):
            with columns[index * 2 // len(PAGES)]:
                link_to(name)
        with st.container(key="model_source"), guarded():
            if model := sources.pick_model("Model", "model", optional=True):
                with st.container(key="advisor_source"):
                    model = sources.with_advisor(model)
                st.caption(f"{md(model.name)}: {model.advisor.name}, {model.format}")
        with st.container(key="corpus_source"), guarded():
            if (
                corpus := sources.pick_corpus("Corpus", "corpus", model, optional=True)
            ) is not None:
                st.caption(
                    f"{md(corpus.name)}: {counted(len(corpus), f'{corpus.advisor.name} row')}"
                )
                warn(corpus.warnings)
            if model and corpus:
                try:
                    warn(Binding(model, corpus).warnings)
                except MlgoscopeError as error:
                    st.error(message(error))
                    corpus = None
    st.header(title, anchor=False)
    return Sources(model, corpus)


def link_to(page: str, label: str | None = None) -> None:
    script, icon = PAGES[page]
    st.page_link(script, label=label or page, icon=f":material/{icon}:")


def go_to(page: str) -> None:
    st.switch_page(PAGES[page][0])
