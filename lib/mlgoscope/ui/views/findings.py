"""What is wrong with a policy, in sentences, each with the way to its remedy."""

from collections import Counter

import streamlit as st

from mlgoscope.checks.checking import Findings, check
from mlgoscope.checks.findings import Finding
from mlgoscope.core.errors import counted
from mlgoscope.ui.page import Sources, go_to
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.views.corpus import ONE_FEATURE
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.tasks import on_request, unasked
from mlgoscope.ui.widgets.text import md, message

_CHECKED_UNASKED_ROWS = 200_000
_COLOURS = {"error": "red", "warning": "orange", "note": "gray"}
_MARKS = {
    "error": ":red[:material/error:]",
    "warning": ":orange[:material/warning:]",
    "note": ":green[:material/check_circle:]",
}


def verdict(sources: Sources) -> Findings | None:
    """Runs the checks, and says in one line whether they found anything."""
    model, corpus, task = sources.need_model(), sources.corpus, this_tab().overview.findings
    with st.container(key="checked"):
        if corpus and len(corpus) > _CHECKED_UNASKED_ROWS:
            label = f"Check on {len(corpus):,} rows"
            found = on_request(label, task, sources.inputs, lambda: check(model, corpus))
        else:
            found = unasked(task, sources.inputs, lambda: check(model, corpus))
        if found is not None:
            st.markdown(verdict_line(found))
    return found


def verdict_line(found: Findings) -> str:
    counts = Counter(finding.severity for finding in found)
    faults = [counted(count, severity) for severity, count in counts.items() if severity != "note"]
    words = f"The checks for common faults found **{' and '.join(faults) or 'nothing wrong'}**"
    if counts["note"]:
        words += f", and left {counted(counts['note'], 'note')}"
    if found.skipped:
        words += f"; {counted(len(found.skipped), 'check')} could not run"
    link = " [See below](#checks)." if counts or found.skipped else ""
    return f"{_MARKS[next(iter(counts), 'note')]} {words}.{link}"


def findings(found: Findings | None) -> None:
    st.subheader("Checks", anchor="checks")
    if found is None:
        st.caption("They have no result yet. See the top of the page.")
        return
    st.markdown(f"**{found.summary}.** {message(found.scope)}")
    for place, finding in enumerate(found):
        card(finding, place)
    for code, why in found.skipped.items():
        st.caption(f"Skipped {md(code)}. {message(why)}")


def known_differences(sources: Sources) -> list[Finding]:
    """What the checks have found, if they have run, of C++ that departs from the trained model."""
    finished = this_tab().overview.findings.finished
    found = finished.value if finished and not finished.changed(sources.inputs) else None
    return [f for f in found or () if f.code in ("engines-disagree", "rounded-boundaries")]


def card(finding: Finding, place: int) -> None:
    with st.container(border=True, gap="xsmall"):
        badge = f":{_COLOURS[finding.severity]}-badge[{finding.severity}]"
        st.markdown(f"{badge} {message(finding.problem)}")
        with st.container(horizontal=True, vertical_alignment="center"):
            _remedy(finding, f"remedy {place}")
            with st.popover("Details", type="tertiary", key=f"details {place}"):
                st.markdown(f"**{finding.code}**. {message(finding.fix)}")
                if finding.evidence is not None:
                    table(finding.evidence)


def _remedy(finding: Finding, key: str) -> None:
    tab = this_tab()

    def pressed(label: str) -> bool:
        return st.button(label, key, icon=":material/arrow_forward:")

    match finding.remedy:
        case "repair" if pressed("Export with Repair"):
            tab.export.repair.set(True)
            go_to("Export")
        case "export" if pressed("Export it"):
            go_to("Export")
        case "lower" if pressed("See where LLVM's pipeline stops"):
            tab.lowering.pipeline.set("llvm")
            tab.lowering.tab.set(None)
            go_to("Lowering")
        case "record" if pressed("Record with your compiler"):
            go_to("Compile")
        case "drift" if pressed("Compare with training"):
            tab.compare.against.set(Against.TRAINING)
            tab.compare.feature.set(next(iter(finding.features), None))
            go_to("Compare")
        case "survey" if pressed("See it in the corpus"):
            tab.corpus_page.tab.set(ONE_FEATURE if finding.features else None)
            tab.corpus_page.feature.set(next(iter(finding.features), None))
            go_to("Corpus")
        case "rows" if pressed("Open such a row in What if"):
            assert finding.evidence is not None, "it lists the rows"
            tab.what_if.awaited = int(finding.evidence["row"].iloc[0])
            go_to("What if")
        case None:  # It lies outside mlgoscope, as retraining does.
            st.caption(message(finding.fix))
