"""What we rely on in Streamlit, held against its real runtime. A new version may break any."""

import asyncio
import re
import sys
import threading
import tomllib
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import pytest
import streamlit as st
from packaging.requirements import Requirement
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.runtime import Runtime, RuntimeConfig
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from mlgoscope.ui import internals
from mlgoscope.ui.visit import reporting
from tests.support import ROOT

INTERNALS = Path(internals.__file__)
SOURCES = [
    ROOT / "app.py",
    *ROOT.glob("pages/*.py"),
    *(path for path in INTERNALS.parent.rglob("*.*") if path.suffix in (".py", ".js", ".css")),
]


@pytest.fixture(autouse=True)
def private_runtime(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(Runtime, "_instance", None)
    monkeypatch.setattr(AppSession, "request_rerun", AppSession.request_rerun)
    internals.confine_polls()


class Client:
    """What a browser is to the runtime."""

    client_context = None

    def __init__(self, runtime):
        self.runtime, self.messages = runtime, []
        self.id = runtime.connect_session(self, {})
        self.session = runtime._session_mgr.get_session_info(self.id).session
        self.session.track_settling()

    def write_forward_msg(self, message):
        self.messages.append(message)

    def request(self, **fields):
        self.runtime.handle_backmsg(self.id, BackMsg(rerun_script=fields))
        return self

    async def answered(self):
        await asyncio.wait_for(self.session.wait_until_settled(), 60)

    def poll(self, **fields):
        (timer, *_) = (m.auto_rerun for m in self.messages if m.HasField("auto_rerun"))
        return self.request(fragment_id=timer.fragment_id, is_auto_rerun=True, **fields)

    def click(self):
        """The widgets' states, with the page's one button pressed."""
        (button, *_) = filter(None, (m.delta.new_element.button.id for m in self.messages))
        return {"widgets": [{"id": button, "trigger_value": True}]}


@asynccontextmanager
async def visiting(page):
    stores = MemoryMediaFileStorage("/media"), MemoryUploadedFileManager("/upload")
    runtime = Runtime(RuntimeConfig(__file__, *stores, script_entrypoint=page))
    await runtime.start()
    try:
        client = Client(runtime)
        await client.request().answered()
        yield client
    finally:
        runtime.stop()
        await runtime.stopped


def polled_page(events, on_click):
    def page():
        st.button("Act", key="act", on_click=on_click)
        st.fragment(lambda: events.append("bar"), run_every=1)()

    return page


def test_a_poll_that_reports_a_click_does_not_make_it_count_twice():
    async def visit():
        async with visiting(polled_page(events, lambda: events.append("click"))) as client:
            await client.poll(widget_states=client.click()).answered()
            await client.request(widget_states=client.click()).answered()

    events = []
    asyncio.run(visit())
    assert events == ["bar", "bar", "click", "bar"]


def test_a_poll_as_a_run_ends_does_not_cut_off_its_page():
    async def visit():
        async with visiting(polled_page(events, None)) as client:
            before = len(client.messages)
            client.request()
            client.session._scriptrunner._script_thread.join()  # Nothing is sent meanwhile.
            await client.poll().answered()
            assert any(m.delta.new_element.button.label for m in client.messages[before:])

    events = []
    asyncio.run(visit())


def test_a_callback_runs_to_its_end_though_a_newer_run_is_waiting():
    def act():
        begun.set()
        replaced.wait(60)
        reporting("act", events.append)()

    async def visit():
        async with visiting(polled_page([], act)) as client:
            client.request(widget_states=client.click())
            begun.wait(60)
            client.session.request_script_stop()  # As a newer run does, before it starts.
            replaced.set()
            await client.answered()

    events, begun, replaced = [], threading.Event(), threading.Event()
    asyncio.run(visit())
    assert events == [True]


def test_a_session_is_known_by_its_id_and_is_ended_only_once_it_has_left():
    async def visit():
        async with visiting(lambda: seen.append(internals.session_id())) as client:
            sessions = client.runtime._session_mgr
            await asyncio.to_thread(internals.end_session, client.id)
            assert seen == [client.id] and internals.is_connected(client.id)
            client.runtime.disconnect_session(client.id)
            assert not internals.is_connected(client.id) and sessions.get_session_info(client.id)
            await asyncio.to_thread(internals.end_session, client.id)
            assert not sessions.get_session_info(client.id)

    seen = []
    asyncio.run(visit())


def test_a_forgotten_upload_leaves_memory():
    async def visit():
        async with visiting(lambda: internals.forget_upload("taken")) as client:
            copies, names = client.runtime.uploaded_file_mgr, ["taken", "other"]
            for name in names:
                copies.add_file(client.id, UploadedFileRec(name, name, "text/csv", b"1"))
            await client.request().answered()
            assert [file.name for file in copies.get_files(client.id, names)] == ["other"]

    asyncio.run(visit())


def test_a_download_outlasts_other_runs_but_not_for_ever(monkeypatch):
    def after_two_runs():
        files.remove_orphaned_files()
        files.remove_orphaned_files()
        return [file.content for file in storage._files_by_id.values()]

    for name in ("execute_deferred", "_get_inactive_file_ids"):
        monkeypatch.setattr(MediaFileManager, name, getattr(MediaFileManager, name))
    internals.keep_downloads()
    files = MediaFileManager(storage := MemoryMediaFileStorage("/media"))
    files.execute_deferred(files.add_deferred(lambda: b"saved", "application/json", "place"))
    assert after_two_runs() == [b"saved"]
    monkeypatch.setattr(internals, "_FETCHING_SECONDS", -1)
    assert after_two_runs() == []


def test_streamlit_s_page_has_each_hook_that_we_name():
    scripts = "".join(path.read_text() for path in Path(st.__file__).parent.glob("static/**/*.js"))
    hooks = {hook for path in SOURCES for hook in re.findall(r"testid\^?=(\w+)", path.read_text())}
    assert "stMain" in hooks
    assert {hook for hook in hooks if hook not in INTERNALS.read_text()} == set()
    assert {hook for hook in hooks if not re.search(f"`{hook}(Up)?`", scripts)} == set()


def test_the_script_that_holds_presses_has_the_numbers_of_streamlit_s_messages():
    script = (INTERNALS.parent / "widgets/presses.js").read_text()
    declared = re.findall(r"^const (\w+) = \{ (.*) \};", script, re.MULTILINE)
    assert len(declared) == 5
    for name, numbers in declared:
        message = BackMsg.DESCRIPTOR.file.pool.FindMessageTypeByName(name)
        known = {**message.fields_by_name, **message.enum_values_by_name}
        for field, number in re.findall(r"(\w+): (\d+)", numbers):
            assert known[field].number == int(number)


def test_no_other_file_imports_streamlit_s_internals():
    private = re.compile(r"(from|import) streamlit\.(?!typing )")
    assert [path for path in SOURCES if private.search(path.read_text())] == [INTERNALS]


def test_only_the_minor_version_that_is_tested_may_be_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = (each.specifier for each in map(Requirement, listed) if each.name == "streamlit")
    major, minor, _ = map(int, version("streamlit").split("."))
    assert [f"{major}.{minor + step}.0" in allowed for step in (-1, 0, 1)] == [False, True, False]
