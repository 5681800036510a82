"""Background work and the keeping of workspaces, without a browser."""

import threading
import time
from contextlib import suppress

import pytest

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.progress import Cancelled, progress
from mlgoscope.ui.state import keeper as keeping
from mlgoscope.ui.state.keeper import Keeper
from mlgoscope.ui.state.results import Task

HOUR = 3600


def endless():
    with progress("Counting", 10) as advance:
        while True:
            advance(0)
            time.sleep(0.01)


def ended(run):
    run.wait(60)
    assert not run.is_running
    return run


def test_a_second_click_is_ignored_and_other_inputs_cancel_the_run(tmp_path):
    task = Task("Work", "Page", "Again.")
    task.start({"the source": 1}, endless, tmp_path)
    first = task.run
    task.start({"the source": 1}, lambda: "twice", tmp_path)
    assert task.run is first
    task.start({"the source": 2}, lambda: "second", tmp_path)
    assert ended(first).value is None and ended(task.run).value == "second"
    assert task.run.changed({"the source": 1}) == ["the source"]


def test_cancelled_work_may_return_what_it_has(tmp_path):
    def best_so_far():
        with suppress(Cancelled):
            endless()
        return "best"

    task = Task("Work", "Page", "Again.")
    task.start({}, best_so_far, tmp_path)
    task.run.cancel()
    assert ended(task.run).value == "best"


def test_a_refusal_is_kept_as_its_message(tmp_path):
    def refuse():
        raise MlgoscopeError("No.")

    task = Task("Work", "Page", "Again.")
    task.start({}, refuse, tmp_path)
    assert ended(task.run).error == "No."


def test_a_workspace_lasts_while_its_visitor_is_here_and_goes_with_its_work():
    connected = threading.Event()
    connected.set()
    keeper = Keeper(lambda session: connected.is_set(), lambda session: None)
    ticket, space = keeper.admit("made up", "session")
    assert ticket != "made up"
    upload = space.corpora.store([("rows.csv", b"a\n1\n")]).paths[0]
    blame = space.open_tab(None)[1].compile.blame
    blame.start({}, endless, space.folder)

    now = time.monotonic() + HOUR
    keeper.sweep(now)
    connected.clear()
    keeper.sweep(now + 60)
    assert upload.exists() and blame.is_running
    keeper.sweep(now + HOUR)
    assert not (space.folder.exists() or blame.is_running)
    assert keeper.admit(ticket, "session")[1] is not space


def test_only_a_closed_tab_s_session_is_ended_and_not_before_a_reload_could_need_it():
    connected, over = {"staying", "leaving"}, []
    keeper = Keeper(connected.__contains__, over.append)
    ticket, space = keeper.admit(None, "staying")
    for session in sorted(connected):
        keeper.admit(ticket, session, space.open_tab(None)[0])
    connected.remove("leaving")
    keeper.sweep(now := time.monotonic())
    keeper.sweep(now + 3)
    assert not over
    keeper.sweep(now + 60)
    keeper.sweep(now + 120)
    assert over == ["leaving"]


def fail(*_):
    raise OSError("a fault")


@pytest.mark.parametrize("step", ["asking", "ending", "resting", "closing"])
def test_one_visitor_s_failed_clean_up_leaves_no_other_s_files(step, caplog):
    def failing_at(name):
        return lambda session: step == name and session == "first" and fail()

    keeper = Keeper(failing_at("asking"), failing_at("ending"))
    spaces = []
    for session in ("first", "second"):
        ticket, space = keeper.admit(None, session)
        name, tab = space.open_tab(None)
        keeper.admit(ticket, session, name)
        spaces.append((space, tab))
    (first, first_tab), (second, _) = spaces
    if step == "resting":
        first_tab.rest = fail
    if step == "closing":
        first.close = fail
    keeper.sweep(now := time.monotonic())
    keeper.sweep(now + HOUR)
    assert not second.folder.exists() and "a fault" in caplog.text
    assert first.folder.exists() == (step in ("asking", "closing"))


def test_the_watch_goes_on_after_a_fault(monkeypatch):
    def sweep(now):
        raise next(faults)

    faults = iter([OSError(), KeyError(), SystemExit()])
    keeper = Keeper(fail, fail)
    monkeypatch.setattr(keeper, "sweep", sweep)
    monkeypatch.setattr(keeping, "_SWEEP_SECONDS", 0)
    with pytest.raises(SystemExit):
        keeper.watch()
