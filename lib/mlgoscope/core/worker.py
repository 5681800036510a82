"""Run native code that may crash or hang in another process, so that only its own call fails."""

import atexit
import itertools
import os
import queue
import shutil
import signal
import tempfile
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from mlgoscope.core.errors import CrashError, MlgoscopeError
from mlgoscope.core.limits import Limit
from mlgoscope.core.progress import stop_if_cancelled

T = TypeVar("T")

_IDLE_SECONDS = 300
_IDLE_WORKERS = 2
_POLL_SECONDS = 0.5
_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Without huge pages, a third of the time that a wide model takes goes to page faults.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}

# A crash fails every job in a pool, so each call borrows a pool of one.
_idle: queue.LifoQueue[Any] = queue.LifoQueue()
atexit.register(_idle.queue.clear)  # Collected any later, a pool prints a traceback.
_scratch: weakref.WeakKeyDictionary[Executor, Path] = weakref.WeakKeyDictionary()
"""Each pool's folder of temporary files."""

_numbers = itertools.count()
_living: set[int] = set()
"""In the parent, the numbers of the residents that still exist."""
_prepared: dict[int, Callable[..., Any]] = {}
"""In a worker, what those residents have prepared."""


class Resident(Generic[T]):
    """A native function that is slow to prepare. Workers keep it while this object exists."""

    def __init__(self, doing: str, limit: Limit, prepare: Callable[[], Callable[..., T]]) -> None:
        number = next(_numbers)
        self._call = partial(in_worker, doing, limit, _call_resident, number, prepare)
        _living.add(number)
        weakref.finalize(self, _living.discard, number)

    def __call__(self, *arguments: Any) -> T:
        return cast(T, self._call(*arguments))


def in_worker(doing: str, limit: Limit, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a worker. `doing` opens the message should that fail."""
    try:
        pool = _idle.get_nowait()
    except queue.Empty:
        pool = process_pool(1)
    outcome = _outcome(pool, doing, limit, function, *arguments)
    if _idle.qsize() < _IDLE_WORKERS:
        _idle.put(pool)
    else:
        pool.shutdown()
    if isinstance(outcome, MlgoscopeError):
        raise outcome
    return outcome


def in_own_worker(doing: str, limit: Limit, function: Callable[..., T], *arguments: Any) -> T:
    """As `in_worker`, in a process that serves no other call before or after."""
    with process_pool(1) as pool:
        outcome = _outcome(pool, doing, limit, function, *arguments)
    if isinstance(outcome, MlgoscopeError):
        raise outcome
    return outcome


def _outcome(
    pool: Any, doing: str, limit: Limit, function: Callable[..., T], *arguments: Any
) -> T | MlgoscopeError:
    """The call's result or refusal. Any other end of it kills the pool."""
    try:
        call = pool.submit(_guarded, limit.most, frozenset(_living), function, *arguments)
        return cast("T | MlgoscopeError", _awaited(call, limit.most))
    except BaseException as error:
        pool.shutdown(kill_workers=True)
        if isinstance(error, TimeoutError):
            raise MlgoscopeError(f"{doing} was stopped at {limit}.") from None
        if isinstance(error, BrokenExecutor):
            _retry_writes(_scratch[pool])
            raise CrashError(
                f"{doing} crashed in native code. Nothing else was affected; the model or its "
                "input is probably malformed."
            ) from None
        raise


def _retry_writes(scratch: Path) -> None:
    """LLVM aborts when a write fails. Adding a byte to the files that it left raises the cause."""
    for path in filter(Path.is_file, scratch.rglob("*")):
        with suppress(PermissionError), path.open("ab") as file:
            file.write(b"\0")


def stop_idle_workers() -> None:
    """Free the memory of idle workers. Each holds MLIR, and whatever it last worked on."""
    with suppress(queue.Empty):
        while True:
            _idle.get_nowait().shutdown()


def _awaited(call: Future[T], seconds: float) -> T:
    deadline = time.monotonic() + seconds
    while wait([call], min(_POLL_SECONDS, seconds)).not_done and time.monotonic() < deadline:
        stop_if_cancelled()
    return call.result(0)


def process_pool(workers: int) -> Executor:
    # multiprocessing would run the Streamlit page or the user's script again in each child.
    from loky import ProcessPoolExecutor

    # MLIR alone is large enough for loky to suspect a leak. Its restart loses no job.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
    # A worker that is killed cleans nothing up, so its temporary files go in a folder of the
    # pool's.
    scratch = tempfile.mkdtemp(prefix="mlgoscope-")
    pool: Executor = ProcessPoolExecutor(
        workers,
        timeout=_IDLE_SECONDS,
        initializer=_start,
        initargs=(os.getpid(), scratch),
        env=_SETTINGS,
    )
    _scratch[pool] = Path(scratch)
    weakref.finalize(pool, shutil.rmtree, scratch, ignore_errors=True)
    return pool


def _start(parent: int, scratch: str) -> None:
    tempfile.tempdir = os.environ["TMPDIR"] = scratch
    # Native libraries chatter on both streams; what matters comes back as an exception.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(parent, scratch), daemon=True).start()


def _follow(parent: int, scratch: str) -> None:
    """End this worker and remove its files once the parent has died, which loky does not do."""
    while os.getppid() == parent:
        time.sleep(0.2)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def _call_resident(number: int, prepare: Callable[[], Callable[..., T]], *arguments: Any) -> T:
    if number not in _prepared:
        _prepared[number] = prepare()
    return cast(T, _prepared[number](*arguments))


def _guarded(
    seconds: int, living: frozenset[int], function: Callable[..., T], *arguments: Any
) -> T | MlgoscopeError:
    for number in _prepared.keys() - living:
        del _prepared[number]
    # A hang that holds the GIL starves _follow. The alarm ends it even if the parent is gone.
    alarm = getattr(signal, "alarm", int)
    alarm(seconds + 5)
    try:
        return function(*arguments)
    except MlgoscopeError as error:
        # With tblib, causes are pickled too, and the parent would import the library behind them.
        error.__cause__ = error.__context__ = None
        return error
    finally:
        alarm(0)
