"""The lesson on why sizes are measured after the link."""

from collections.abc import Mapping

import streamlit as st

from mlgoscope.lessons.experiments.samples import text_of
from mlgoscope.lessons.experiments.two_files import (
    HEADER,
    SOURCES,
    Built,
    Inlined,
    build_every_way,
)
from mlgoscope.lessons.pictures.link import link
from mlgoscope.toolchain.clang import Clang
from mlgoscope.ui.lessons.teaching import compiler_for, onward, question, show_inlining
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.binding import one_of
from mlgoscope.ui.widgets.picture import show_picture
from mlgoscope.ui.widgets.tasks import unasked


def why_objects_lie() -> None:
    if clang := compiler_for("Building the two files"):
        task = this_tab().learn.two_files
        if builds := unasked(task, {"the compiler": clang}, lambda: build_every_way(clang)):
            _compare(builds)
            _assembly(clang)
    st.markdown(
        "A C++ `inline` function or template is compiled into every object that calls it, in a"
        " section marked **COMDAT**, and the linker keeps one copy. Inline a file's only call, and"
        " that file's copy goes, so its object shrinks. But the copy was all but free, since the"
        " linker would have dropped it, whereas the inlined body stays.\n\nThe compiler sees one"
        " file at a time and cannot tell. A policy that is rewarded by the size of objects can"
        " learn to inline too much, and a sum of objects can show a gain where the program grew."
        " So mlgoscope links, and gives the linked size first."
    )
    with st.expander("The three files"):
        for name in (HEADER, *SOURCES):
            st.caption(name)
            st.code(text_of(name), "cpp")
    question(
        "Ten files each call an inline function of 100 bytes once. A policy inlines all ten calls,"
        " and every object shrinks a little. What happens to the linked program?",
        ["It grows by about 900 bytes", "It stays the same", "It shrinks as the objects do"],
        "It grows by about 900 bytes",
        "It had one copy of the body, and now has ten.",
    )
    onward("Compile", "See both sizes", "sample-size")


def _compare(builds: Mapping[Inlined, Built]) -> None:
    inlined = this_tab().learn.inlined
    built, plain = builds[inlined.value], builds[(False,) * len(SOURCES)]
    show_picture(
        "link",
        link(built, inlined.value),
        inlined.set,
        "Inline the call in one file, then in both, and watch the two totals.",
    )
    if any(inlined.value):
        st.info(
            f"Against inlining nothing, the objects change by **{built.summed - plain.summed:+}**"
            f" bytes, and the program by **{built.linked.total - plain.linked.total:+}**."
        )


def _assembly(clang: Clang) -> None:
    page = this_tab().learn
    inlining = [s for s, inlines in zip(SOURCES, page.inlined.value, strict=True) if inlines]
    if len(inlining) > 1:
        inlining = [one_of(st.radio, "The assembly of", page.code.module, SOURCES, horizontal=True)]
    for source in inlining:
        show_inlining(clang, source, ())
