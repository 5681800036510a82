import re

import pytest
from playwright.sync_api import expect

from tests.recording.test_reversal import CHAIN


def pane(visitor, title):
    return visitor.page.locator(".pane", has=visitor.page.locator(".title", has_text=title))


def click_in_view(visitor, place):
    """Playwright would scroll to it. A person must find it without."""
    expect(place).to_be_in_viewport(ratio=0.9)
    return visitor.do(place.click)


def test_a_reversed_decision_s_assembly_is_three_clicks_away(visitor):
    click_in_view(visitor, visitor.open("Compile").button("Compile with"))
    busy_line = visitor.page.locator(".line", has_text="return holds(one").get_attribute(
        "data-number"
    )
    mark = visitor.page.locator(f".badges[data-number='{busy_line}'] .badge")
    expect(mark).to_contain_text("2 calls, none inlined")
    mark.click()
    click_in_view(visitor, visitor.page.locator(".menu .badge", has_text="holds in touches").first)
    assert "do not inline holds in touches" in visitor.value("Call site")
    assert "% sure" in visitor.text and "For: " in visitor.text
    click_in_view(visitor, visitor.button("Reverse it"))
    before, after = pane(visitor, "As decided"), pane(visitor, "Reversed")
    expect(before.locator(".removed", has_text="holds").first).to_be_in_viewport()
    expect(after.locator(".badge", has_text="holds").first).to_be_in_viewport()
    assert "Reversing this decision changes the linked image by" in visitor.text

    before.locator(".removed", has_text="holds").first.click()
    expect(visitor.page.locator(".banner .lit")).to_contain_text("return holds(one")
    visitor.page.locator(".banner .traced", has_text="return x >=").click()
    expect(after.locator(".lit").first).to_be_visible()
    expect(pane(visitor.tick("IR"), "As decided")).to_contain_text("@holds(")
    with visitor.lagging():  # The second click comes while the first one's compile runs.
        visitor.press("Reverse it").press("Reverse for every caller")
    visitor.choose("Changed function", "holds: went")
    expect(pane(visitor, "Reversed: no such function")).to_be_visible()


def test_cxx_opens_on_its_own_file_and_no_mark_covers_code(visitor):
    code = "#include <vector>\nvoid add(std::vector<int> &v) { v.push_back(1); v.push_back(2); }"
    visitor.open("Compile").sample("always-inline").tick("Paste")
    visitor.type("Code", code, "Control+Enter").press("Compile with")
    assert ".cpp" in visitor.value("Written in")
    code = visitor.page.locator(".scroller").bounding_box()
    assert code["width"] > 650
    assert visitor.page.locator(".badge").first.bounding_box()["x"] >= code["x"] + code["width"]
    visitor.choose("Written in", "stl_vector.h")
    expect(pane(visitor, "stl_vector.h")).to_be_visible()
    expect(pane(visitor.tab("Code"), "The heuristic's")).to_be_visible()


def test_calls_without_a_question_say_why_and_filters_narrow_the_marks(visitor):
    visitor.open("Compile").tick("Paste").type("Code", CHAIN, "Control+Enter").press("Compile with")
    marks = visitor.page.locator(".badge")
    for reason in ("recursion: again", "noinline: kept", "always_inline: forced"):
        expect(marks.filter(has_text=f"not asked, {reason}")).to_have_count(1)
    visitor.choose("Callee", "outer")
    expect(marks).to_have_count(1)


def test_a_blamed_callee_opens_on_its_best_change(visitor):
    visitor.open("Compile").sample("always-inline").choose("File", "emitter.c")
    visitor.press("Compile with").tab("Blame").press("Find the callees").press(
        "Show the best change"
    )
    expect(pane(visitor, "As decided").locator(".badge", has_text="put").first).to_be_in_viewport()
    assert "put: inlining it nowhere saves" in visitor.text
    caller = visitor.value("Changed function").partition(":")[0]
    assert f"{caller} calls put" in visitor.press("Open its call in").text


@pytest.mark.parametrize(
    ("lesson", "callee"), [("Can you beat the compiler?", "clamp"), ("Why objects lie", "digest")]
)
def test_a_lesson_shows_the_assembly_of_an_answer(visitor, lesson, callee):
    visitor.open("Learn").pick_lesson(lesson)
    visitor.do(visitor.page.locator(".picture [role=button]").first.click)
    expect(pane(visitor, "Left as a call").locator(".removed", has_text=callee)).to_have_count(1)
    expect(pane(visitor, "Inlined").locator(".badge", has_text=callee).first).to_be_visible()


def test_an_eviction_is_seen_in_the_code_and_answered_otherwise(visitor):
    visitor.open("Compile").sample("first-unmasked").press("Compile with")
    assert visitor.metric("Spill cost").startswith("+")
    reload = pane(visitor, "The policy's").locator(".badge", has_text="reload").first
    expect(reload).to_be_attached()
    assert re.search(r"The policy's: \d+ spills? to the stack and \d+ reload", visitor.text)
    visitor.button("Next new spill").click()
    expect(pane(visitor, "The policy's").locator(".found")).to_contain_text(
        re.compile("Spill|Reload")
    )
    assert "The evictions in scramble" in visitor.tab("Evictions").text
    visitor.choose("Instead", "evict nothing").press("Compile with that answer")
    expect(visitor.page.get_by_text("One call of scramble then costs")).to_be_in_viewport()
    assert visitor.press("Open in What if").metric("Output").startswith("evict slot")
