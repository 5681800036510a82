import sys
from types import SimpleNamespace

import pytest

from mlgoscope.ui import visit
from mlgoscope.ui.state.workspace import Workspace


@pytest.fixture
def pages_in_process(monkeypatch, tmp_path):
    """Streamlit leaves a page as `__main__`, and a real keeper would outlive the test."""

    def admit(ticket, session, tab):
        ticket = ticket if ticket in workspaces else str(len(workspaces))
        return ticket, workspaces.setdefault(ticket, Workspace(tmp_path))

    workspaces = {}
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(visit, "_keeper", lambda: SimpleNamespace(admit=admit))
