"""Keep BLAS to one thread.

Its threads take longer to share out a policy's small products than to compute them, and how they
share them out changes the rounding.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# The setting is the whole process's, so the first caller in makes it and the last one out ends it.
_lock = threading.Lock()
_callers = 0
_setting = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _callers
    with _lock:
        if not _callers:
            _setting.enter_context(_libraries().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _setting.close()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")
