"""A step of a build in which LLVM decides: a compile, or a link with LTO."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.corpus.log_format import header_line, parse_header
from mlgoscope.corpus.readers.remarks import parse_remarks
from mlgoscope.corpus.recording_format import CallSites, Size
from mlgoscope.ir.specs import Array
from mlgoscope.toolchain.binaries.sizes import is_bitcode, measure
from mlgoscope.toolchain.build.dialects import Dialect, filled
from mlgoscope.toolchain.build.flags import behind_mllvm
from mlgoscope.toolchain.build.link_commands import Word
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.channel import Decider, Exchange, converse
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.deciders import echoing, scripted
from mlgoscope.toolchain.process import CompileError, RunningCompiler, compiling
from mlgoscope.toolchain.remarks.call_sites import call_sites
from mlgoscope.toolchain.remarks.frames import FRAME_REMARKS, frame_sizes
from mlgoscope.toolchain.remarks.spills import call_counts, spill_costs
from mlgoscope.toolchain.workplaces import workplace_for

UNMEASURED = Size(0, 0, {})
"""Under LTO an object is bitcode, and has no size until it is linked."""

_REMARKS = "remarks"


@dataclass(frozen=True)
class Step(ABC):
    """One run of clang or lld in which an advisor decides. It writes only to `scratch`."""

    clang: Clang
    advisor: Advisor
    scratch: Path

    @abstractmethod
    def start(self, command: Sequence[str]) -> AbstractContextManager[RunningCompiler]: ...

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        """LLVM's own flags, as this command takes them."""

    @abstractmethod
    def remark_flags(self, passes: str) -> list[str]: ...

    @abstractmethod
    def hotness_flags(self) -> list[str]:
        """Make each remark give the profile's count, where the build has a profile."""

    @property
    def output(self) -> Path:
        return self.scratch / "output"

    @cached_property
    def heuristic(self) -> Decider:
        return echoing(self._default_feature)

    @property
    def uncapping_flags(self) -> list[str]:
        """Lift the cap on growth, which the plain build does not have, unless the user sets it."""
        flag = self.advisor.heuristic.uncapping_flag if self.advisor.heuristic else ""
        is_set = any(flag.partition("=")[0] in word for word in self.command())
        return [] if is_set else self.for_llvm([flag])

    @property
    def hit_size_cap(self) -> bool:
        """Whether, in `logged`, LLVM stopped asking because the module had doubled."""
        return bool(re.search(rb"\nName: +ForceStop\n", self.remarks()))

    def plain(self, flags: Sequence[str] = ()) -> None:
        """The build as it is."""
        self._clear()
        with self.start([*self.command(), *self._asking_for_remarks(), *flags]) as compilation:
            compilation.wait()
        self._require_output()

    def ask(
        self,
        decide: Decider,
        with_default: bool = True,
        flags: Sequence[str] = (),
        exchange: Exchange | None = None,
    ) -> Exchange:
        """A decider that needs to know which function is asking passes an `exchange` to watch."""
        self._clear()
        channel = list(self.advisor.channel_flags)
        if with_default and self.advisor.heuristic:
            channel.append(self.advisor.heuristic.flag)
        command = [*self.command(), *flags]
        exchange = converse(command, self.for_llvm(channel), self.start, decide, exchange)
        self._require_output()
        return exchange

    def logged(
        self, decide: Decider, flags: Sequence[str] = (), reads_default: bool = False
    ) -> tuple[Exchange, CallSites | None]:
        """As `ask`, but the rows hold all that LLVM can say about them.

        `reads_default` says that `decide` goes by the heuristic's answer, and not by the features.
        """
        remarks = self._asking_for_remarks()
        flags = [*flags, *remarks]
        if self.advisor.heuristic and self.clang.misplaces_default:
            exchange = self._asked_twice(decide, flags, reads_default)
        else:
            exchange = self.ask(decide, flags=flags)
        if not (remarks and self.advisor.call_site_remarks):
            return exchange, None
        return exchange, call_sites(exchange, list(parse_remarks(self.remarks())))

    def size(self) -> Size:
        return size_of(self.output.read_bytes(), self.remarks(), isinstance(self, Link))

    def frames(self) -> dict[str, int]:
        return frame_sizes(self.remarks())

    def _asking_for_remarks(self) -> list[str]:
        """A user's advisor names no pass, and its compiler need not be one that has remarks."""
        own = self.advisor.call_site_remarks or self.advisor.cost_remarks
        counts = self.hotness_flags() if self.advisor.cost_remarks else []
        return [*self.remark_flags(f"{own}|{FRAME_REMARKS}"), *counts] if own else []

    def remarks(self) -> bytes:
        """lld writes a file for each module, and numbers them."""
        paths = sorted(self.scratch.glob(f"{_REMARKS}*"), key=lambda p: (len(p.name), p.name))
        return b"".join(path.read_bytes() for path in paths)

    def _clear(self) -> None:
        """What an earlier run left would pass for this one's."""
        for path in (self.output, *self.scratch.glob(f"{_REMARKS}*")):
            path.unlink(missing_ok=True)

    def _require_output(self) -> None:
        if not self.output.is_file():
            raise CompileError(f"{self.command()[0]} ended without an error, but wrote no object.")

    @property
    def _default_feature(self) -> str:
        """Where this clang puts the heuristic's answer."""
        heuristic = self.advisor.heuristic
        assert heuristic, "an advisor that reports no heuristic's answer needs a policy"
        return heuristic.displaced_feature if self.clang.misplaces_default else heuristic.feature

    def _asked_twice(self, decide: Decider, flags: Sequence[str], reads_default: bool) -> Exchange:
        """LLVM 19 sends the block count or the default, never both, so it runs twice."""
        if reads_default:
            with_default = self.ask(decide, True, flags)
        else:
            decisions = self.ask(decide, False, flags).decisions
            with_default = self.ask(scripted(decisions, _diverged), True, flags)
        # Last, so that the remarks which stay hold the true block counts.
        exchange = self.ask(scripted(with_default.decisions, _diverged), False, flags)
        if exchange.header is None or with_default.header is None:
            return exchange
        defaults: Array = with_default.columns()[self._default_feature]
        payloads = [
            payload + default.tobytes()
            for payload, default in zip(exchange.payloads, defaults, strict=True)
        ]
        header = replace(
            parse_header(header_line(with_default.header.features)), advice=exchange.header.advice
        )
        return replace(exchange, header=header, payloads=payloads)


@dataclass(frozen=True)
class Compile(Step):
    """The compile of one module."""

    module: Module
    interface_flags: tuple[str, ...] = ()
    """Say where the C++20 interfaces that it imports were compiled to."""

    @contextmanager
    def start(self, command: Sequence[str]) -> Iterator[RunningCompiler]:
        with (
            workplace_for(self.clang, self.module) as folder,
            compiling(command, folder) as running,
        ):
            yield running

    def command(self) -> list[str]:
        if self.module.obstacle:
            raise CompileError(self.module.obstacle)
        return [*self.clang.command_for(self.module, self.output), *self.interface_flags]

    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        return behind_mllvm(flags)

    def remark_flags(self, passes: str) -> list[str]:
        """-fsave-optimization-record would give the same remarks, but add debug sections."""
        file = str(self.scratch / _REMARKS)
        return self.module.front_end("-opt-record-file", file, "-opt-record-passes", passes)

    def hotness_flags(self) -> list[str]:
        """Without a profile clang warns that the flag is unused."""
        hotness = self.module.front_end("-fdiagnostics-show-hotness")
        return [*hotness, "-Wno-unused-command-line-argument"]


@dataclass(frozen=True)
class Link(Step):
    """The link of one file. If it `is_lto`, LLVM optimises again in it, and so decides."""

    words: Sequence[str]
    folder: Path
    linked_file: Path
    is_driver: bool
    is_lto: bool
    dialect: Dialect

    @property
    def directory(self) -> Path:
        return self.folder

    def start(self, command: Sequence[str]) -> AbstractContextManager[RunningCompiler]:
        return compiling(command, self.folder)

    @property
    def output(self) -> Path:
        return self.linked_file

    def command(self) -> list[str]:
        return list(self.words)

    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        """One channel serves one back end at a time."""
        if self.is_lto and self.advisor.cost_remarks and not self.dialect.remarks:
            raise CompileError(f"A {self.dialect.format} link reports no spill costs under LTO.")
        spelled = [word.format(flag) for flag in flags for word in self.dialect.llvm_option]
        return self._for_lto([*spelled, self.dialect.one_lto_job])

    def remark_flags(self, passes: str) -> list[str]:
        file = self.scratch / _REMARKS
        return self._for_lto(filled(self.dialect.remarks, f"filename={file}", f"passes={passes}"))

    def hotness_flags(self) -> list[str]:
        return self._for_lto(filled(self.dialect.remarks, "with-hotness"))

    def for_linker(self, flags: Sequence[str]) -> list[str]:
        """The linker's own flags, as this command takes them."""
        return [word for flag in flags for word in Word(flag, self.is_driver).spelled]

    def _for_lto(self, flags: Sequence[str]) -> list[str]:
        return self.for_linker(flags) if self.is_lto else []


def size_of(content: bytes, remarks: bytes, is_target: bool = False) -> Size:
    """An object's or an image's, with what the remarks of its compile add."""
    if is_bitcode(content):
        return UNMEASURED
    return replace(
        measure(content, is_target=is_target),
        spill_costs=spill_costs(remarks),
        calls=call_counts(remarks),
        frames=frame_sizes(remarks),
    )


def _diverged(*_: object) -> float:
    raise CompileError(
        "The compiler asked more on a second run. Its compiles are not deterministic."
    )
