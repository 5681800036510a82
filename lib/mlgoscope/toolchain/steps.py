"""A step of a build in which LLVM decides: a compile, or a link with LTO."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlgoscope.advisors import Advisor
from mlgoscope.corpus.log_format import header_line, parse_header
from mlgoscope.corpus.readers.remarks import parse_remarks
from mlgoscope.corpus.recording_format import CallSites, Size
from mlgoscope.ir.specs import Array
from mlgoscope.toolchain.build.flags import behind_mllvm
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.call_sites import call_sites
from mlgoscope.toolchain.channel import Decider, Exchange, converse
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.deciders import echoing, scripted
from mlgoscope.toolchain.linking import Linker
from mlgoscope.toolchain.process import CompileError, compile_plainly
from mlgoscope.toolchain.sizes import measure
from mlgoscope.toolchain.spills import spill_costs

_REMARKS = "remarks"


@dataclass(frozen=True)
class Step(ABC):
    """One run of clang or lld in which an advisor decides. It writes only to `scratch`."""

    clang: Clang
    advisor: Advisor
    scratch: Path

    @property
    @abstractmethod
    def directory(self) -> Path: ...

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        """LLVM's own flags, as this command takes them."""

    @abstractmethod
    def remark_flags(self, passes: str) -> list[str]: ...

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
        return bool(re.search(rb"\nName: +ForceStop\n", self._remarks()))

    def plain(self, flags: Sequence[str] = ()) -> None:
        """The build as it is."""
        self._clear()
        passes = self.advisor.cost_remarks
        costs = self.remark_flags(passes) if passes else []
        compile_plainly([*self.command(), *costs, *flags], self.directory)
        self._require_output()

    def ask(
        self, decide: Decider, with_default: bool = True, flags: Sequence[str] = ()
    ) -> Exchange:
        self._clear()
        channel = list(self.advisor.channel_flags)
        if with_default and self.advisor.heuristic:
            channel.append(self.advisor.heuristic.flag)
        exchange = converse(
            [*self.command(), *flags], self.for_llvm(channel), self.directory, decide
        )
        self._require_output()
        return exchange

    def logged(
        self, decide: Decider, flags: Sequence[str] = (), reads_default: bool = False
    ) -> tuple[Exchange, CallSites | None]:
        """As `ask`, but the rows hold all that LLVM can say about them.

        `reads_default` says that `decide` goes by the heuristic's answer, and not by the features.
        """
        if passes := self.advisor.call_site_remarks or self.advisor.cost_remarks:
            flags = [*flags, *self.remark_flags(passes)]
        if self.advisor.heuristic and self.clang.misplaces_default:
            exchange = self._asked_twice(decide, flags, reads_default)
        else:
            exchange = self.ask(decide, flags=flags)
        if not self.advisor.call_site_remarks:
            return exchange, None
        return exchange, call_sites(exchange, list(parse_remarks(self._remarks())))

    def size(self) -> Size:
        costs = spill_costs(self._remarks()) if self.advisor.cost_remarks else {}
        return replace(measure(self.output.read_bytes()), spill_costs=costs)

    def _remarks(self) -> bytes:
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

    @property
    def directory(self) -> Path:
        return self.module.directory

    def command(self) -> list[str]:
        return self.clang.command_for(self.module, self.output)

    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        return behind_mllvm(flags)

    def remark_flags(self, passes: str) -> list[str]:
        """-fsave-optimization-record would give the same remarks, but add debug sections."""
        file = str(self.scratch / _REMARKS)
        return self.module.front_end("-opt-record-file", file, "-opt-record-passes", passes)


@dataclass(frozen=True)
class LtoLink(Step):
    """A link of bitcode, in which LLVM optimises again."""

    linker: Linker
    objects: Sequence[bytes]

    @property
    def directory(self) -> Path:
        return self.linker.directory

    def command(self) -> list[str]:
        return self.linker.command(self.objects, self.output)

    def for_llvm(self, flags: Sequence[str]) -> list[str]:
        """One channel serves one back end at a time, and a cached back end would ask nothing."""
        return self.linker.for_lld(*behind_mllvm(flags), "--thinlto-jobs=1", "--thinlto-cache-dir=")

    def remark_flags(self, passes: str) -> list[str]:
        file = str(self.scratch / _REMARKS)
        flags = ("--opt-remarks-filename", file, "--opt-remarks-passes", passes)
        return self.linker.for_lld(*flags, "--thinlto-cache-dir=")


def _diverged(*_: object) -> float:
    raise CompileError(
        "The compiler asked more on a second run. Its compiles are not deterministic."
    )
