"""A seeded walk of untidy use, held against a simple model after each step.

The model: a tab has one model, one row, its edits, a ticked row and some pasted code, which only
its own user changes; and a history, which only says which page or lesson is open. What is typed
counts for the next press, and no dialog opens by itself.
"""

import json
import os
import random
from dataclasses import dataclass, field, replace
from functools import cache, partial

import pytest

import mlgoscope as ms
from mlgoscope.engines.decision import probability_text
from tests.browser.driver import Visitor

SEEDS = range(int(os.environ.get("MLGOSCOPE_TEST_WALKS", 2)))
STEPS = 20
MODELS = ("three-features", "sample-inliner")
LESSONS = ("1. Where the compiler asks", "2. Features and quantiles", "3. A policy by hand")

loaded = cache(ms.load_model)


@pytest.fixture(scope="module")
def rows():
    return ms.load_corpus("sample-inliner-logs").to_frame()


@dataclass
class Walker:
    """One real tab, and what it should show."""

    tab: Visitor
    chance: random.Random
    model: str = MODELS[0]
    row: int = 0
    cost: int | None = None
    ticked: int = 0
    code: str = "int start;"
    lesson: str = LESSONS[0]
    history: list[str] = field(default_factory=lambda: ["What if"])
    place: int = 0

    @property
    def page(self):
        return self.history[self.place]

    def steps(self):
        own = {
            "What if": [
                self.edit,
                self.type_and_save,
                self.type_and_reset,
                self.choose_row,
                self.choose_model,
                self.double_click,
            ],
            "Compile": [self.paste, self.look_at_a_sample, self.choose_model],
            "Corpus": [self.tick_row],
            "Overview": [self.close_a_dialog],
        }.get(self.page, [self.choose_lesson])
        back = [self.back] * 2 * (self.place > 0)
        forward = [self.forward] * 3 * (self.place < len(self.history) - 1)
        return [*own, *back, *forward, self.go, self.go, self.tab.reload]

    def tour(self):
        """Steps that chance might leave out, from What if and back to it."""
        return [
            self.type_and_reset,
            self.type_and_save,
            partial(self.go, "Corpus"),
            self.tick_row,
            partial(self.go, "Overview"),
            self.close_a_dialog,
            self.back,
            self.forward,
            self.leave_a_dialog,
            self.back,
            self.back,
        ]

    def edit(self):
        self.tab.type("cost_estimate", self.new_cost())

    def new_cost(self):
        self.cost = self.chance.randrange(1000, 9000) * self.chance.choice([-1, 1])
        return str(self.cost)

    def type_and_save(self):
        self.tab.field("cost_estimate").fill(self.new_cost())
        assert json.loads(self.tab.download("Save"))["changes"] == {"cost_estimate": self.cost}
        self.tab.settle()

    def type_and_reset(self):
        """With no edit so far, the button is disabled as it is pressed."""
        self.tab.field("cost_estimate").fill(self.new_cost())
        self.tab.do(lambda: self.tab.button("Reset").click(force=True))
        self.cost = None

    def tick_row(self):
        self.ticked = self.chance.choice([row for row in range(5) if row != self.ticked])
        self.tab.click_cell(16, self.ticked)

    def open_a_dialog(self):
        self.tab.page.get_by_test_id("stMain").locator("[class*=st-key-cancel]").first.wait_for(
            state="detached"
        )
        self.tab.settle().click_bar("network", 2).page.get_by_role("dialog").wait_for()

    def close_a_dialog(self):
        self.open_a_dialog()
        self.tab.do(lambda: self.tab.page.keyboard.press("Escape"))

    def leave_a_dialog(self):
        self.open_a_dialog()
        self.tab.back().forward()

    def choose_row(self):
        self.row, self.cost = self.row + self.chance.randrange(1, 30), None
        self.tab.type("Start from row", self.row)

    def choose_model(self):
        self.model = MODELS[1 - MODELS.index(self.model)]
        self.tab.choose("Model sample", self.model)

    def double_click(self):
        """The button becomes Unpin, so a second click would undo the first."""
        self.tab.do(lambda: self.tab.button("Pin").dblclick(delay=150))
        self.tab.press("Unpin")

    def paste(self):
        self.code = f"int n{self.chance.randrange(10**6)};"
        self.tab.type("Code", self.code, "Control+Enter")

    def look_at_a_sample(self):
        self.tab.tick("Sample").tick("Paste")

    def choose_lesson(self):
        lesson = self.chance.choice([each for each in LESSONS if each != self.page])
        self.tab.pick_lesson(lesson)
        self.arrive(lesson)

    def go(self, name=None):
        pages = {name: name for name in ("What if", "Compile", "Corpus")} | {"Learn": self.lesson}
        name = name or self.chance.choice([name for name in pages if pages[name] != self.page])
        self.tab.go(name)
        if name == "Corpus":
            self.tab.tab("Rows")
        self.arrive(pages.get(name, name))

    def back(self):
        self.place -= 1
        self.tab.back()

    def forward(self):
        self.place += 1
        self.tab.forward()

    def arrive(self, page):
        self.history[self.place + 1 :] = [page]
        self.place += 1

    def check(self, rows):
        tab = self.tab
        assert not tab.page.get_by_role("dialog").count()
        if self.page in LESSONS:
            self.lesson = self.page
            assert tab.title == "Learn"
            assert tab.page.get_by_test_id("stMain").locator("h3").first.inner_text() == self.page
            return
        assert (tab.title, tab.value("Model sample")) == (self.page, self.model)
        if self.page == "Compile":
            assert tab.value("Code") == self.code
        elif self.page == "Corpus":
            assert tab.button(f"Open row {self.ticked} in What if").is_visible()
        elif self.page == "What if":
            self.check_row(rows)

    def check_row(self, rows):
        tab = self.tab
        names = [spec.name for spec in loaded(self.model).used_inputs]
        features = rows.loc[self.row, names].to_dict()
        if self.cost is not None:
            features["cost_estimate"] = self.cost
        assert int(tab.value("Start from row")) == self.row
        for name in ("cost_estimate", "callee_users"):
            if name == "cost_estimate" or tab.field(name).count():
                assert int(tab.value(name)) == features[name]
        decision = ms.decide(loaded(self.model), features)
        assert tab.metric("Decision") == decision.label
        assert tab.metric("Probability") == probability_text(decision.confidence)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_on_a_random_walk(busy, rows, seed):
    chance, visitor = random.Random(seed), busy
    first = Walker(visitor, chance)
    visitor.sample(first.model).type("Code", first.code, "Control+Enter")
    walkers, here, trail = [first], first, []
    visitor.go("What if")
    try:
        for step in first.tour() if seed == 0 else ():
            step()
            first.check(rows)
        for number in range(STEPS):
            if number == STEPS // 4:
                tab = Visitor(visitor.page.context, visitor.url)
                tab.awaits_tasks = False
                walkers.append(replace(here, tab=tab.open("What_if"), history=["What if"], place=0))
            if chance.random() < 0.3:
                here = chance.choice(walkers)
            step = chance.choice(here.steps())
            trail.append(f"{walkers.index(here)} {step.__name__}")
            step()
            for walker in walkers:
                walker.check(rows)
        for walker in walkers:  # A tab that is not redrawn could hide a change.
            walker.tab.reload()
            walker.check(rows)
    finally:
        print(*trail, sep="\n")
        for walker in walkers[1:]:
            walker.tab.close()
