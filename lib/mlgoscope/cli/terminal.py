"""Results go to standard output; progress, warnings and errors to standard error."""

import io
import json
import math
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol, runtime_checkable

import click

from mlgoscope.core.errors import MlgoscopeError, MlgoscopeWarning, printable, warn_all
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.progress import Advance, heeding_ctrl_c, showing_progress

INTERRUPTED = 128 + signal.SIGINT

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
advisor_option = click.option(
    "--advisor",
    metavar="NAME|FILE.toml",
    help=(
        "inliner, eviction, priority, or your own advisor's file; by default, the model's inputs"
        " tell."
    ),
)
features_option = click.option(
    "--features",
    metavar="A,B,C",
    help="For a model with one packed input: LLVM's feature in each column, in order.",
)


class Result(Protocol):
    """What a command prints, as text or as JSON."""

    def to_dict(self) -> dict[str, object]: ...


@runtime_checkable
class _Inputs(Protocol):
    """The `inputs` of a result that was measured on a build."""

    def change(self) -> str | None: ...


class UnusableInput(click.ClickException):
    """An error that click prints as one message, exiting with 2."""

    exit_code = 2


def show(result: Result, as_json: bool) -> None:
    if as_json:
        show_json(result.to_dict() | _staleness(result))
    else:
        click.echo(str(result))


def _staleness(result: Result) -> dict[str, object]:
    inputs = getattr(result, "inputs", None)
    if not isinstance(inputs, _Inputs):
        return {}
    if change := inputs.change():
        warn_all([f"The result is out of date: {change} has changed since it was measured."])
    return {"out_of_date": change}


def show_json(fields: object) -> None:
    click.echo(json.dumps(_jsonable(fields), indent=1))


@contextmanager
def terminal() -> Iterator[None]:
    said: set[str] = set()

    def show_warning(message: Warning | str, category: type[Warning], *_: object) -> None:
        if issubclass(category, MlgoscopeWarning) and str(message) not in said:
            said.add(str(message))
            click.echo(f"Warning: {printable(str(message))}", err=True)

    with warnings.catch_warnings(), showing_progress(_bar), _unwinding_on_sigterm():
        warnings.simplefilter("always", MlgoscopeWarning)
        warnings.showwarning = show_warning  # type: ignore[assignment]
        try:
            with heeding_ctrl_c(), reporting_os_errors("finish"), _flushed_output():
                yield
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(INTERRUPTED)
        except MlgoscopeError as error:
            raise UnusableInput(printable(str(error))) from error


@contextmanager
def warning_afterwards() -> Iterator[None]:
    """Hold warnings back, so that the answer comes first."""
    held: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as held:
            yield
    finally:
        sys.stdout.flush()
        for each in held:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)


@contextmanager
def _flushed_output() -> Iterator[None]:
    """Left to Python's exit, a failed write gives its own message and exit status."""
    stdout = sys.stdout
    if isinstance(getattr(stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, the rest of a write that was cut short is dropped silently.
        sys.stdout = os.fdopen(
            stdout.fileno(), "w", 1, stdout.encoding, stdout.errors, closefd=False
        )
    try:
        yield
    finally:
        with reporting_os_errors("write the standard output"):
            try:
                sys.stdout.flush()
            except OSError:
                with suppress(OSError):  # What is still buffered would fail again.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise
            finally:
                sys.stdout = stdout


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Python's default is to end at once, which leaves temporary files and workers behind."""
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@contextmanager
def _bar(label: str, total: int) -> Iterator[Advance]:
    from tqdm import tqdm

    with tqdm(
        desc=label, total=total, delay=1, leave=False, disable=None, unit_scale=total > 9999
    ) as bar:
        yield bar.update


def _jsonable(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
