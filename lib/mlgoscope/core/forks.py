"""Share jobs among copies of this process, one for each core, and take their results in order.

A copy starts at once and has all that is loaded. It is safe only where no other thread is at work,
so a command may allow it, and a notebook or the dashboard never does.
"""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, NoReturn, TypeVar

from mlgoscope.core.errors import CrashError, MlgoscopeError
from mlgoscope.core.progress import progress

T = TypeVar("T")
U = TypeVar("U")
Job = Callable[[], Iterable[tuple[int, T]]]
"""Gives results, each with how much of the whole work it stands for."""

_MOST_COPIES = 8
_JOBS_FOR_A_COPY = 2

_cores: ContextVar[int] = ContextVar("cores", default=1)


@contextmanager
def forking(allowed: bool = True) -> Iterator[None]:
    # macOS's own libraries do not survive a fork, and Windows has none.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" and allowed else 1
    token = _cores.set(cores)
    try:
        yield
    finally:
        _cores.reset(token)


@dataclass(frozen=True)
class Shared(Generic[T]):
    """The jobs' results. A job may run in a copy, so it must change nothing that another reads."""

    label: str
    total: int
    jobs: Sequence[Job[T]]

    def __iter__(self) -> Iterator[T]:
        copies = min(_cores.get(), _MOST_COPIES, len(self.jobs) // _JOBS_FOR_A_COPY)
        with ExitStack() as stack:
            jobs = _handed_out(self.jobs, copies, stack) if copies > 1 else self.jobs
            advance = stack.enter_context(progress(self.label, self.total))
            for job in jobs:
                for amount, result in job():
                    yield result
                    advance(amount)


def mapped(function: Callable[[T], U], results: Iterable[T]) -> Iterable[U]:
    """As `map`, but where the results are shared out, so is `function`."""
    if not isinstance(results, Shared):
        return map(function, results)

    def extended(job: Job[T]) -> Iterator[tuple[int, U]]:
        return ((amount, function(result)) for amount, result in job())

    return Shared(results.label, results.total, [partial(extended, job) for job in results.jobs])


def _handed_out(jobs: Sequence[Job[T]], copies: int, stack: ExitStack) -> list[Job[T]]:
    """Jobs that receive what the copies compute. A full pipe keeps a copy from running ahead."""
    pipes: list[Connection] = []
    for copy in range(copies):
        receiver, sender = Pipe(duplex=False)
        pipes.append(stack.enter_context(receiver))
        with sender:
            if not (process := os.fork()):
                _work(jobs[copy::copies], sender, pipes)
        stack.callback(_end, process)
    return [partial(_received, pipes[number % copies]) for number in range(len(jobs))]


def _work(jobs: Sequence[Job[T]], sender: Connection, receivers: list[Connection]) -> NoReturn:
    try:
        for receiver in receivers:
            receiver.close()  # So that sending fails once the parent has gone.
        for job in jobs:
            for result in job():
                sender.send(result)
            sender.send(None)
    except MlgoscopeError as error:
        sender.send(error)
    except Exception:
        sender.send(RuntimeError(traceback.format_exc()))
    finally:
        os._exit(0)  # The files and workers that unwinding would clean up are the parent's.


def _received(pipe: Connection) -> Iterator[Any]:
    while True:
        try:
            message = pipe.recv()
        except (EOFError, OSError):
            raise CrashError(
                "A process that shared the work was killed, perhaps for lack of memory."
            ) from None
        if message is None:
            return
        if isinstance(message, Exception):
            raise message
        yield message


def _end(process: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
