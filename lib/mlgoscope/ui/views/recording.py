"""One policy in a real clang: what it did to the size, or to the cost of spills."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from mlgoscope.core.errors import counted
from mlgoscope.core.numbers import number_text, percent_text
from mlgoscope.models.model import Model
from mlgoscope.recording.changes import FrameChanges, of_linked_functions
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.report import answer
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.recording.target_change import growth
from mlgoscope.ui.page import go_to
from mlgoscope.ui.state.compiling import CompileResult
from mlgoscope.ui.views import call_sites, evaluation
from mlgoscope.ui.views.blame import blame
from mlgoscope.ui.views.builds import ChosenBuild, Snippet, source
from mlgoscope.ui.views.code import policys_code
from mlgoscope.ui.views.headroom import HEADROOM, headroom, outside_a_search
from mlgoscope.ui.views.spills import spills
from mlgoscope.ui.views.split import split_in_detail, split_in_words
from mlgoscope.ui.views.targets import differs_from_own_build, harm, number_table, show_targets
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.sections import brought_into_view, lazy_tabs
from mlgoscope.ui.widgets.text import md, message, warn

POLICIES = "Policies"

_SHOWN_FUNCTIONS = 1000
_LINKED = "The code and data of the programs and libraries that ship, once they are linked."


def show_result(
    result: CompileResult, build: ChosenBuild, model: Model | None, is_lacking: bool
) -> None:
    """`is_lacking` says whether the form asks for an evaluation, and none is on its way."""
    recording = result.recording
    with brought_into_view("result", id(recording)):
        with st.container():
            _answer(recording, model)
            if result.evaluation:
                evaluation.verdict(result.evaluation)
            elif result.problem:
                st.error(message(result.problem))
            elif is_lacking:
                st.info("Compile again to add the other policies or the run time to this result.")
            if _leads_with_targets(recording):
                show_targets(recording.targets)
            # What is amiss with a target must not be folded away among the other warnings.
            names = tuple(f"{target.name} " for target in recording.targets)
            # The notes on the targets have already pointed to the build command.
            others = [each for each in recording.warnings if not each.endswith("--build-with.")]
            warn(sorted(others, key=lambda warning: not warning.startswith(names)))
        _tabs(result, build, model)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open this recording as the corpus", disabled=not recording.rows):
            call_sites.use_as_corpus(recording)
            go_to("Corpus")
        logged = f"{counted(recording.rows, 'decision')}, recorded with"
        st.caption(message(f"{logged} {recording.manifest.compiler}"))


def _answer(recording: Recording, model: Model | None) -> None:
    """One sentence, and the one figure that the policy is judged by."""
    sentence, linked, cost = answer(recording.compiled), recording.linked, recording.spill_cost
    left, right = st.columns([3, 1], vertical_alignment="center")
    with left:
        if model and recording.harms:
            harm(sentence, recording.harms[1:])
        else:
            st.markdown(message(f"{sentence}.", bold=True))
        if recording.compiled.coverage:
            st.markdown(message(recording.compiled.coverage))
        split_in_words(recording.split)
    with right:
        if linked and cost:
            st.metric("Spill cost", percent_text(cost.percent / 100, 2), help=CAVEAT)
        elif linked:
            _size("Linked size", linked.heuristic_bytes, linked.policy_bytes, _LINKED)


def _leads_with_targets(recording: Recording) -> bool:
    """The answer says all that there is to say of one target that was measured well."""
    targets = recording.targets
    return len(targets) > 1 or any(not t.after or differs_from_own_build(t) for t in targets)


def _tabs(result: CompileResult, build: ChosenBuild, model: Model | None) -> None:
    recording, compared = result.recording, result.evaluation
    crates = [module for module in recording.compiled.build.modules if module.is_crate]
    has_code = not crates
    inlines = has_code and recording.compiled.build.advisor.call_site_remarks and recording.rows
    cost = recording.spill_cost
    frames = this_tab().compile.frames.of(recording, lambda: FrameChanges.of(recording.compiled))

    def of_the_code(view: Callable[..., object], *arguments: object) -> Callable[[], None]:
        return partial(outside_a_search, recording, partial(view, recording, *arguments))

    offered: dict[str, tuple[Callable[[], object], object]] = {
        "Errors": (partial(_errors, recording), _messages(recording)),
        "Spill costs": (partial(spills, recording, model), cost),
        "Call sites": (of_the_code(call_sites.call_sites, model), inlines),
        "Code": (
            of_the_code(policys_code),
            has_code and model and recording.modules and not cost,
        ),
        "Sizes": (partial(_sizes, recording), recording.modules),
        "Stack": (partial(_stack, frames), frames.largest),
        "Blame": (of_the_code(blame, model), inlines and model),
        HEADROOM: (partial(headroom, recording, model), recording.modules),
        "Source": (partial(source, build), not inlines and isinstance(build, Snippet)),
    }
    views = {name: draw for name, (draw, suits) in offered.items() if suits}
    if compared and len(compared.results) > 1:
        views = {POLICIES: partial(evaluation.policies, compared), **views}
    if crates:
        st.caption(message(crates[0].obstacle))
    if views:
        lazy_tabs(this_tab().compile.tab, views)


def _messages(recording: Recording) -> dict[str, str]:
    """What the compiler and the linker said where only the policy's build fails."""
    broken = recording.compiled.measurement.objects.broken
    if recording.compiled.measurement.failure:  # The answer has a failed command's output.
        return dict(broken)
    return dict(broken) | {
        each.name: each.problem
        for each in recording.targets
        if each.before and each.problem and each.target.required.isdisjoint(broken)
    }


def _errors(recording: Recording) -> None:
    for name, said in _messages(recording).items():
        st.markdown(message(f"{name}:\n{said}"))


def _size(label: str, before: int, after: int, meaning: str) -> None:
    change = f"{after - before:+,} ({percent_text(growth(before, after))})"
    st.metric(
        label,
        f"{after:,} bytes",
        change if after != before else None,
        "inverse",
        help=f"{meaning} With LLVM's heuristic: {before:,} bytes.",
    )


def _figures(recording: Recording) -> None:
    totals, linked, cost = recording.compiled.totals, recording.linked, recording.spill_cost
    if linked is None:
        return
    with st.container(horizontal=True):
        if cost:
            _size("Linked size", linked.heuristic_bytes, linked.policy_bytes, _LINKED)
        if recording.compiled.has_object_sizes:
            meaning = "The object files, before the linker drops what is unused or repeated."
            _size("Objects", recording.heuristic_bytes, recording.policy_bytes, meaning)
        meaning = "Their machine code alone."
        _size("Of which .text", totals["heuristic_text"], totals["policy_text"], meaning)
    if cost:
        st.caption(
            f"The functions' summed spill cost goes from {number_text(cost.heuristic)} to"
            f" {number_text(cost.policy)}."
        )


def _stack(frames: FrameChanges) -> None:
    st.markdown(f"{md(frames.sentence)}.")
    if len(grown := frames.grown):
        st.caption("The frames that grew, most first")
        number_table(grown.head(_SHOWN_FUNCTIONS))
    else:
        st.caption("No function that is in both builds has a larger frame.")


def _sizes(recording: Recording) -> None:
    _figures(recording)
    if recording.targets and not _leads_with_targets(recording):
        show_targets(recording.targets)
    split_in_detail(recording.split, "split")
    read = (
        partial(of_linked_functions, recording.compiled)
        if recording.linked
        else recording.functions
    )
    functions = this_tab().compile.functions.of((recording, "sizes"), read)
    st.caption(f"Each function's code in {'each target' if recording.linked else 'objects'}")
    number_table(functions.head(_SHOWN_FUNCTIONS))
    if recording.compiled.has_object_sizes:
        st.caption("Each object")
        number_table(recording.sizes())
