"""Cap what a runtime may allocate. Call it only in a worker, as it holds for the whole process.

A model can compute a tensor's size as it runs, so no look at its file finds every huge one.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, first_line

_STATUS = Path("/proc/self/status")
_COPIES = 6
"""A runtime parses, optimises and repacks the weights."""


@contextmanager
def running(runtime: str, model_bytes: int) -> Iterator[None]:
    """Hold the block to the limit on memory, and put any failure of it in our words."""
    try:
        with capped_memory(model_bytes):
            yield
    except MlgoscopeError:
        raise
    except Exception as error:  # ONNX Runtime's errors derive from Exception directly.
        raise MlgoscopeError(
            f"{runtime} failed: {first_line(error).rstrip('.')}. It runs within"
            f" {limits.RUNTIME_BYTES}."
        ) from None


@contextmanager
def capped_memory(model_bytes: int) -> Iterator[None]:
    """An allocation beyond the limit fails at once. Only Linux enforces this."""
    in_use = re.search(rb"VmData:\s*(\d+) kB", _STATUS.read_bytes()) if _STATUS.exists() else None
    if in_use is None:
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    cap = int(in_use[1]) * 1024 + _COPIES * model_bytes + limits.RUNTIME_BYTES.most
    lowest = min(bound for bound in (cap, *before) if bound != resource.RLIM_INFINITY)
    resource.setrlimit(resource.RLIMIT_DATA, (lowest, before[1]))
    try:
        yield
    except MemoryError:
        raise MlgoscopeError(f"It is over {limits.RUNTIME_BYTES}.") from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
