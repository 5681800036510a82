"""Run the user's command in a copy of their folder, and serve the compilers that it starts."""

import os
import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from mlgoscope.advisors import Advisor
from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.core.progress import progress
from mlgoscope.toolchain.binaries.sizes import code_sample
from mlgoscope.toolchain.build.adjustments import Adjustments
from mlgoscope.toolchain.capturing.cargo import crate_work, is_rustc
from mlgoscope.toolchain.capturing.compilers import Compilers
from mlgoscope.toolchain.capturing.copies import Copies, Tree
from mlgoscope.toolchain.capturing.products import Products
from mlgoscope.toolchain.capturing.shims import Call, Shims
from mlgoscope.toolchain.capturing.steps import Decide, Work
from mlgoscope.toolchain.process import CompileError, require_room
from mlgoscope.toolchain.process_tree import ending, process_tree

_POLL_SECONDS = 0.1
_LAST_BYTES, _LAST_LINES = 4000, 20


@dataclass(eq=False)
class Run:
    """One run of the command, and the tree that it built."""

    tree: Tree | None
    """None for the plain run's, which lies at the copies' path between turns."""
    decide: Decide
    products: Products
    steps: int = 0
    """How many compiles and links it has started."""
    failed_steps: list[tuple[Work, str]] = field(default_factory=list)
    """Each with its message. A `configure` has many, and still succeeds."""
    failure: str | None = None
    """How the command ended, if it failed."""
    last_lines: str = ""


class OwnCommand:
    """A user's build command, ready to be run again and again."""

    def __init__(
        self,
        line: str,
        copies: Copies,
        advisor: Advisor,
        clang: str | None,
        extra_flags: Sequence[str],
        noted: Adjustments,
    ) -> None:
        self.line, self.copies, self._advisor = line, copies, advisor
        self._compilers = Compilers(advisor, clang, extra_flags, noted)
        with reporting_os_errors(f"write to {copies.scratch}"):
            self._shims = Shims(copies.shims)

    @property
    def environment(self) -> Mapping[str, str]:
        """A target folder that Cargo shared between the copies would serve one the other's code."""
        own = {**self._shims.environment, "PWD": str(self.copies.path)}
        return {name: value for name, value in own.items() if name != "CARGO_TARGET_DIR"}

    def new_run(self, tree: Tree | None, decide: Decide) -> Run:
        return Run(tree, decide, Products(self.copies.may_be_the_builds))

    def build(self, run: Run, label: str, expected_steps: int = 0) -> None:
        """Fills in the `run`, whose tree must be at the copies' path."""
        deadline, shown = time.monotonic() + limits.COMMAND_SECONDS.most, 0
        words = ["/bin/sh", "-c", self.line]
        with (
            tempfile.TemporaryFile() as output,
            progress(label, expected_steps) as advance,
            self.serving(run) as errors,
            process_tree(words, self.copies.path, output, output, self.environment) as processes,
        ):
            while processes.status is None and not errors:
                if time.monotonic() > deadline:
                    raise MlgoscopeError(f"The command was stopped at {limits.COMMAND_SECONDS}.")
                processes.wait(_POLL_SECONDS)
                started = run.steps
                advance(started - shown)
                shown = started
            if errors:
                raise errors[0]
            if processes.status:
                run.failure = ending(processes.status)
                run.last_lines = self.copies.as_users(_last_lines(output))
                require_room("The command", run.last_lines)

    @contextmanager
    def serving(self, run: Run) -> Iterator[list[BaseException]]:
        """Meanwhile the build's compilers work. It yields the faults that are not the build's."""

        def handle(call: Call) -> None:
            with reporting_os_errors(f"follow {Path(call.program).name} in the build"):
                self._handle(call, run)

        with self._shims.serving(handle) as errors:
            yield errors

    def _handle(self, call: Call, run: Run) -> None:
        if is_rustc(call):
            work = crate_work(call, self._advisor, run.products)
        else:
            work = self._compilers.work_of(call, run.products)
        if not isinstance(work, Work):
            call.become(work)
            return
        self._require_outside_the_users_folder(work)
        run.steps += 1
        try:
            run.decide(work)
        except CompileError as error:
            if not call.status:
                raise
            run.failed_steps.append((work, self.copies.as_users(str(error))))
        else:
            _keep_products(work, run.products)
        call.finish()

    def _require_outside_the_users_folder(self, work: Work) -> None:
        if work.step.output.is_relative_to(self.copies.folder):
            raise MlgoscopeError(
                f"The command was stopped before it wrote {work.step.output}, in your own folder"
                " and not in the copy. It must not name that folder by its whole path, nor may the"
                " folder have been configured in place."
            )


def spelled(work: Work) -> str:
    """The step, as the build wrote it."""
    call = work.step.call
    return shlex.join([Path(call.program).name, *call.arguments])


def _keep_products(work: Work, products: Products) -> None:
    """Now, before the build moves or deletes them."""
    step = work.step
    is_written = (work.link or work.is_logged_alone) and step.output.is_file()
    content = step.output.read_bytes() if is_written else b""
    if work.is_logged_alone:
        work.sources[0].content, work.sources[0].remarks = content, step.remarks()
    if work.link:
        work.link.code = code_sample(content)
        work.link.remarks = step.remarks() if work.is_lto and not work.sources else b""
        products.add(work.link, content)
        return
    for each in work.sources:
        output = each.module.output
        if len(work.sources) > 1 and not each.is_text and output and output.is_file():
            each.content = output.read_bytes()  # As in `cc -c *.c`.
        products.add(each, each.content)


def _last_lines(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_BYTES))
    return "\n".join(output.read().decode(errors="replace").strip().splitlines()[-_LAST_LINES:])
