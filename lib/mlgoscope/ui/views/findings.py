"""What is wrong with a policy, in sentences, each with the way to its remedy."""

import streamlit as st

from mlgoscope.checks.checking import check
from mlgoscope.checks.findings import Finding
from mlgoscope.ui.page import Sources, go_to
from mlgoscope.ui.state.pages import Against
from mlgoscope.ui.views.corpus import ONE_FEATURE
from mlgoscope.ui.visit import this_tab
from mlgoscope.ui.widgets.elements import table
from mlgoscope.ui.widgets.tasks import on_request, unasked
from mlgoscope.ui.widgets.text import md, message

_CHECKED_UNASKED_ROWS = 200_000
_COLOURS = {"error": "red", "warning": "orange", "note": "gray"}
_ALERTS = {"error": st.error, "warning": st.warning, "note": st.success}


def findings(sources: Sources) -> None:
    st.subheader("Checks", anchor=False)
    model, corpus, task = sources.need_model(), sources.corpus, this_tab().overview.findings
    if corpus and len(corpus) > _CHECKED_UNASKED_ROWS:
        label = f"Check on {len(corpus):,} rows"
        found = on_request(label, task, sources.inputs, lambda: check(model, corpus))
    else:
        found = unasked(task, sources.inputs, lambda: check(model, corpus))
    if found is None:
        return
    worst = next((finding.severity for finding in found), "note")
    _ALERTS[worst](f"**{found.summary}.** {message(found.scope)}")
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
