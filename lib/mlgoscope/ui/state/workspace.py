"""What one visitor owns: their uploads, results and running work, and their tabs."""

import copy
import secrets
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from mlgoscope.core.files import reporting_os_errors
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.state.results import TaskRun
from mlgoscope.ui.state.shelves import Item, Shelf
from mlgoscope.ui.state.tab import Tab

_STOPPING_SECONDS = 30
_CLOSED_TABS = 30
"""So many stay, for a reload or for Back to find."""


class Workspace:
    """One browser's files and tabs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        """Holds the visitor's files and all that is derived from them."""
        self.models = Shelf(folder, reserved=SAMPLE_MODELS)
        self.corpora = Shelf(folder)
        self.advisors = Shelf(folder)
        self.checkpoints = Shelf(folder)
        self.lessons_done: set[str] = set()
        self.tabs: dict[str, Tab] = {}
        """By their ids, the last used last. Replaced whole on each change, as threads share it."""
        self.closed: frozenset[str] = frozenset()
        """The ids of the tabs that no browser is connected to."""
        self._lock = threading.Lock()

    def open_tab(self, parent: str | None) -> tuple[str, Tab]:
        """Each load of a page starts from a copy: of the tab that it was, or else of the last used.

        So a reload goes on where it was, and a duplicated tab parts ways with its original.
        """
        with self._lock:
            earlier = self.tabs.get(parent or "") or next(reversed(self.tabs.values()), None)
            tab = copy.deepcopy(earlier) or Tab(self.models, self.corpora, self.advisors)
            gone = [name for name in self.tabs if name in self.closed][:-_CLOSED_TABS]
            name = secrets.token_urlsafe(9)
            self.tabs = {n: each for n, each in self.tabs.items() if n not in gone} | {name: tab}
        return name, tab

    def use_tab(self, name: str, tab: Tab) -> None:
        if next(reversed(self.tabs), None) != name:
            with self._lock:
                self.tabs = {n: each for n, each in self.tabs.items() if n != name} | {name: tab}

    @property
    def runs(self) -> list[TaskRun[Any]]:
        """The work of all its tabs, running or ended, the last used tab's last."""
        held = (run for tab in self.tabs.values() for task in tab.tasks for run in task.runs)
        return list(dict.fromkeys(held))

    def is_shown_elsewhere(self, run: TaskRun[Any], here: Tab) -> bool:
        others = [tab for name, tab in self.tabs.items() if name not in self.closed]
        return any(task.run is run for tab in others if tab is not here for task in tab.tasks)

    @property
    def cache_home(self) -> Path | None:
        """With no files of their own, a visitor shares the cache, and a corpus is indexed once."""
        shelves = (self.models, self.corpora, self.advisors, self.checkpoints)
        return self.folder if any(shelf.items for shelf in shelves) else None

    def keep_model(self, name: str, tosa: str) -> Item:
        """Put a model that was made here on the shelf, unless it is there already."""
        contents = tosa.encode()
        with reporting_os_errors("keep this model"):
            for item in self.models.items.values():
                if (
                    item.paths[0].stat().st_size == len(contents)
                    and item.paths[0].read_bytes() == contents
                ):
                    return item
        return self.models.store([("model.tosa.mlir", contents)], name)

    def new_folder(self) -> Path:
        with reporting_os_errors("make a folder in the workspace"):
            return Path(tempfile.mkdtemp(dir=self.folder))

    def close(self) -> None:
        runs = self.runs
        for run in runs:
            run.cancel()
        for run in runs:
            run.wait(_STOPPING_SECONDS)
        shutil.rmtree(self.folder, ignore_errors=True)
