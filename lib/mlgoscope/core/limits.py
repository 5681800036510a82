"""Every limit on size and time. Each sits well above real use."""

import os
from dataclasses import dataclass

from mlgoscope.core.errors import MlgoscopeError


@dataclass(frozen=True)
class Limit:
    """The most of something that is accepted, with the words for refusing more."""

    what: str
    most: int
    unit: str

    def enforce(self, amount: int, subject: str) -> None:
        if amount > self.most:
            raise MlgoscopeError(f"{subject} is over {self}: it needs {amount:,}.")

    def __str__(self) -> str:
        return f"the limit on {self.what} ({self.most:,} {self.unit})"


MODEL_BYTES = Limit("a model file", 256 << 20, "bytes")
MODEL_OPS = Limit("a model's graph", 50_000, "ops")
TENSOR_ELEMENTS = Limit("one tensor", 16 << 20, "elements")
GRAPH_ELEMENTS = Limit("all of a model's tensors", 256 << 20, "elements")
TREE_DEPTH = Limit("a decision tree's depth", 1_000, "levels")
RUNTIME_BYTES = Limit("a runtime's working memory", 512 << 20, "bytes")
LOG_LINE_BYTES = Limit("a log's text lines", 1 << 20, "bytes")
ROW_BYTES = Limit("one logged row", 16 << 20, "bytes")
TABLE_COLUMNS = Limit("a CSV table's width", 20_000, "columns")
TRACE_RECORD_BYTES = Limit("one TFRecord", 512 << 20, "bytes")
COMPANION_BYTES = Limit("a file beside a log", 256 << 20, "bytes")
ARRAY_FILE_BYTES = Limit("an unpacked .npz file", 2 << 30, "bytes")
UNPACKED_BYTES = Limit("an unpacked file", 16 << 30, "bytes")
ARCHIVE_MEMBERS = Limit("an archive's members", 200_000, "files")
ADVISOR_BYTES = Limit("an advisor's file", 4 << 20, "bytes")
SCENARIO_BYTES = Limit("a scenario", 4 << 20, "bytes")
EXCEPTIONS_BYTES = Limit("a file of exceptions", 64 << 20, "bytes")
SOURCE_BYTES = Limit("pasted source", 1 << 20, "bytes")
SHELF_BYTES = Limit("a visitor's uploads of one kind", 4 << 30, "bytes")
DOWNLOAD_CELLS = Limit("a download from the page", 50_000_000, "values")
COPY_BYTES = Limit("a folder that is copied to be built", 16 << 30, "bytes")
COPY_FILES = Limit("the files of a folder that is copied to be built", 2_000_000, "files")
CACHE_BYTES = Limit("the cache", 4 << 30, "bytes")

LOAD_SECONDS = Limit("loading a model", 60, "seconds")
CONVERT_SECONDS = Limit("converting a SavedModel", 300, "seconds")
LOWER_SECONDS = Limit("lowering a model", 120, "seconds")
ENGINE_SECONDS = Limit("one batch in a native engine", 300, "seconds")
BUILD_SECONDS = Limit("listing a build's commands", 600, "seconds")
COMPILE_SECONDS = Limit("compiling one file", 900, "seconds")
COMMAND_SECONDS = Limit("one run of a user's build command", 4 * 3600, "seconds")
RUN_SECONDS = Limit("one run of a user's command", 300, "seconds")
OUTLIVING_SECONDS = Limit("a process that outlives a user's command", 10, "seconds")


def keep_minutes() -> float:
    """How long the dashboard keeps a visitor's files after they have left."""
    setting = os.environ.get("MLGOSCOPE_KEEP_MINUTES") or "30"
    try:
        return float(setting)
    except ValueError:
        raise MlgoscopeError(f"MLGOSCOPE_KEEP_MINUTES is {setting}, not a number.") from None
