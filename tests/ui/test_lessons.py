"""The Learn page, without a browser. A picture's clickable parts become buttons here."""

from xml.etree import ElementTree

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

import mlgoscope as ms
from mlgoscope.lessons.experiments.remembering import changed_in_disguise, contest
from mlgoscope.lessons.pictures.canvas import Box, Picture
from mlgoscope.lessons.pictures.contest import contest_on
from mlgoscope.ui import access
from mlgoscope.ui.lessons import LESSONS
from mlgoscope.ui.widgets import picture
from tests.support import ROOT

RIGHT_ANSWERS = {
    1: "do not inline",
    2: "from -40 to -20",
    3: "do not inline",
    4: "one-shot-bufferize",
    5: "cost_estimate",
    6: "evict slot 13",
    7: "cost_estimate",
    8: "Make it more likely",
    9: "Inline both",
    10: "It grows by about 900 bytes",
    11: "That figure does not say",
}
CLICKS = {
    1: ("Go to: Runner", "“do not inline”"),
    2: ("Drop 20,000", "The network sees 1.000"),
    3: ("cost_estimate ≥ 200", "rank 1 × weight -8"),
    4: ("Follow tosa.reduce_sum", "linalg.reduce"),
    5: ("Rename cost_estimate", "“inline”"),
    6: ("Mask slot 32", "wins: its range leaves"),
    7: ("Probe cost_estimate", "ranks it at 0.553"),
    8: ("Start at limit -40, bonus 0", "-Oz: "),
    9: ("Inline", "deleted"),
    10: ("Reverse the decision in reader.cpp", "digest is inlined"),
    11: ("Validation projects", "pugixml"),
}
"""A part of each lesson's picture, and what a click on it shows."""


def picture_as_widgets(key, data, on_part_change):
    def click(label):
        st.session_state[key] = {"part": label}
        on_part_change()

    drawn = ElementTree.fromstring(data["svg"])
    st.text("\n".join(text.text or "" for text in drawn.findall(".//{*}text")))
    for part in drawn.findall(".//*[@role='button']"):
        st.button(part.get("aria-label"), on_click=click, args=(part.get("aria-label"),))


@pytest.fixture(autouse=True)
def private_server(pages_in_process, monkeypatch):
    monkeypatch.setattr(picture, "component", lambda name: picture_as_widgets)
    monkeypatch.setattr(access, "is_shared", lambda: False)


class Student:
    def __init__(self, lesson):
        self.app = AppTest.from_file(ROOT / "app.py", default_timeout=120)
        self.app.switch_page("pages/Learn.py").query_params["lesson"] = str(lesson)
        self.settle()

    def settle(self):
        self.app.run()
        assert not self.app.exception
        while running := [t for t in self.app.session_state.visit.tab.tasks if t.is_running]:
            running[0].run.wait(120)
            self.app.run()
        assert not (self.app.exception or self.app.error)
        return self

    def click(self, label):
        next(button for button in self.app.button if button.label.startswith(label)).click()
        return self.settle()

    def answer(self, option):
        self.app.radio[0].set_value(option)
        return self.settle()

    @property
    def picture(self):
        return self.app.text[0].value

    @property
    def text(self):
        kinds = ("subheader", "markdown", "caption", "info", "success", "warning")
        return "\n".join(each.value for kind in kinds for each in self.app.get(kind))


@pytest.mark.parametrize(("number", "title"), list(enumerate(LESSONS, 1)))
def test_a_lesson_marks_each_answer_and_a_click_changes_its_picture(number, title, clang):
    student, right = Student(number), RIGHT_ANSWERS[number]
    assert student.app.subheader[0].value == title and student.picture
    options = [option.replace("\\", "") for option in student.app.radio[0].options]
    for wrong in [option for option in options if option != right][:4]:
        text = student.answer(wrong).text
        assert "Not that one" in text and "Right." not in text and "0 of 11 lessons done" in text
    text = student.answer(right).text
    assert "Right." in text and "Not that one" not in text and "1 of 11 lessons done" in text
    part, shown = CLICKS[number]
    assert shown not in student.picture
    assert shown in student.click(part).picture


def test_the_game_scores_a_finished_play(clang):
    student = Student(9)
    while "no more to ask" not in student.picture:
        assert not student.app.metric
        student.click("Keep the call")
    assert "You did not beat" in student.text
    student.click("Start again")
    for answer in student.app.session_state.visit.tab.learn.game.run.value.best.answers:
        student.click("Inline" if answer else "Keep the call")
    scores = {metric.label.replace("\\", ""): metric.value for metric in student.app.metric}
    assert "That is the optimum" in student.text
    assert scores["You"] == scores["The optimum"] != scores["-Oz"] and "sample-size" in scores


@pytest.mark.parametrize("lesson", [6, 8, 9, 10])
def test_without_a_compiler_a_lesson_says_so_and_goes_on(lesson, monkeypatch):
    monkeypatch.setenv("MLGOSCOPE_CLANG", "no-such-clang")
    assert "needs a clang" in Student(lesson).text
    monkeypatch.delenv("MLGOSCOPE_CLANG")
    monkeypatch.setattr(access, "is_shared", lambda: True)
    student = Student(lesson)
    assert "MLGOSCOPE_ALLOW=compilers" in student.text
    assert not any(task.run for task in student.app.session_state.visit.tab.tasks)
    assert "Right." in student.answer(RIGHT_ANSWERS[lesson]).text


def test_the_network_is_fooled_by_a_disguise_and_its_successor_is_not():
    corpus = ms.load_corpus("sample-inliner-logs")
    earlier, later = (
        changed_in_disguise(ms.load_model(name), corpus)
        for name in ("sample-size-1", "sample-size")
    )
    assert max(earlier.values()) > 0.02 and not any(later.values())


def test_the_glossary_finds_words_and_features():
    student = Student("glossary")
    words = set(student.app.table[0].value["word"])
    assert {"logit", "quantile", "margin", "Shapley value", "TOSA", "EmitC", "COMDAT"} <= words
    assert {"target", "unmeasured", "harm", "checkpoint", "rule", "slot"} <= words
    student.app.text_input[0].set_value("URGENT")
    (found,) = student.settle().app.table
    assert list(found.value["feature"]) == ["nr_urgent"]


def test_a_name_in_a_picture_stays_text():
    name, drawn = 'operator<<"><script>&', Picture("names", 100)
    with drawn.clickable(name, None):
        drawn.card(Box(0, 0, 400, 50), [name])
    (button,) = ElementTree.fromstring(drawn.svg)
    assert button.get("aria-label") == button.find("{*}text").text == name


def test_the_contest_tells_a_small_change_from_none():
    labels = set(ElementTree.fromstring(contest_on(contest(), True).svg).itertext())
    # The rules take 78 of Lua's 319,127 bytes, and leave bzip2 as it is.
    assert {"-0.02", "0"} <= labels and not {"+0.0", "-0.0"} & labels
