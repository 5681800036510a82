"""Compile one unit with someone deciding, and put names to the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mlgoscope.advisors import Advisor
from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.compiler.builds import Unit
from mlgoscope.compiler.channel import Decider, Exchange, converse
from mlgoscope.compiler.clang import Clang
from mlgoscope.compiler.deciders import echoing, scripted
from mlgoscope.compiler.process import CompileError, compile_plainly
from mlgoscope.corpus.log_format import header_line, parse_header
from mlgoscope.corpus.readers.remarks import Remark, parse_remarks
from mlgoscope.corpus.recording_format import CallSites
from mlgoscope.ir.specs import Array

_REMARKS = "remarks.yaml"
_UNNAMED = Remark("", "", "", 0, 0, "", (), (), inline=False)


@dataclass(frozen=True)
class Compiler:
    """Compiles one unit, writing only to `scratch`."""

    clang: Clang
    unit: Unit
    advisor: Advisor
    scratch: Path

    @property
    def object(self) -> Path:
        return self.scratch / "object.o"

    @property
    def _remarks(self) -> bytes:
        path = self.scratch / _REMARKS
        return path.read_bytes() if path.exists() else b""

    @property
    def hit_size_cap(self) -> bool:
        """Whether, in `logged`, LLVM stopped asking because the module had doubled."""
        return bool(re.search(rb"^Name: +ForceStop$", self._remarks, re.MULTILINE))

    def plain(self) -> list[str]:
        """The build as it is. Returns the files that it read."""
        rule = self.scratch / "object.d"
        listed = [] if self.unit.is_cc1 else ["-MD", "-MF", str(rule)]
        compile_plainly(
            [*self.clang.command_for(self.unit, self.object), *listed], self.unit.directory
        )
        text = rule.read_text(errors="replace").partition(": ")[2] if rule.exists() else ""
        names = [
            re.sub(r"\\([ #])", r"\1", word) for word in re.findall(r"(?:\\[ #]|[^\s\\])+", text)
        ]
        return [
            str(self.unit.directory / name) for name in dict.fromkeys([self.unit.source, *names])
        ]

    def ask(
        self, decide: Decider, with_default: bool = True, flags: Sequence[str] = ()
    ) -> Exchange:
        channel = list(self.advisor.channel_flags)
        if with_default and self.advisor.heuristic:
            channel.append(self.advisor.heuristic.flag)
        command = [*self.clang.command_for(self.unit, self.object), *flags]
        return converse(command, channel, self.unit.directory, decide)

    @property
    def heuristic(self) -> Decider:
        return echoing(self._default_feature)

    def logged(self, policy: Decider | None) -> tuple[Exchange, CallSites | None]:
        """With a policy or the heuristic deciding. Rows hold all that LLVM can say about them."""
        remarks = self.advisor.call_site_remarks
        flags = []
        if remarks:
            record = str(self.scratch / _REMARKS)
            flags = self.unit.front_end("-opt-record-file", record, "-opt-record-passes", remarks)
        if self.advisor.heuristic and self.clang.misplaces_default:
            exchange = self._asked_twice(policy, flags)
        else:
            exchange = self.ask(policy or self.heuristic, flags=flags)
        if not remarks:
            return exchange, None
        return exchange, _call_sites(exchange, list(parse_remarks(self._remarks)))

    def bitcode(self) -> "Compiler":
        """The same compile from the front end's output, so that it need not run again."""
        if self.unit.is_cc1:
            return self
        path = self.scratch / "front-end.bc"
        flags = ["-emit-llvm", *self.unit.front_end("-disable-llvm-passes", "-emit-llvm-uselists")]
        compile_plainly([*self.clang.command_for(self.unit, path), *flags], self.unit.directory)
        return replace(
            self, unit=replace(self.unit, flags=(*self.unit.flags, "-x", "ir"), source=str(path))
        )

    @property
    def _default_feature(self) -> str:
        """Where this clang puts the heuristic's answer."""
        heuristic = self.advisor.heuristic
        assert heuristic, (
            "only an advisor that reports its heuristic's answer can do without a policy"
        )
        return heuristic.displaced_feature if self.clang.misplaces_default else heuristic.feature

    def _asked_twice(self, decide: Decider | None, flags: list[str]) -> Exchange:
        """LLVM 19 sends the block count or the default, never both, so it compiles twice."""
        if decide is None:
            with_default = self.ask(self.heuristic)
            exchange = self.ask(scripted(with_default.decisions, _diverged), False, flags)
        else:
            exchange = self.ask(decide, False, flags)
            with_default = self.ask(scripted(exchange.decisions, _diverged))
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


def _diverged(*_: object) -> float:
    raise CompileError(
        "The compiler asked more on a second run. Its compiles are not deterministic."
    )


def _call_sites(exchange: Exchange, remarks: list[Remark]) -> CallSites:
    """Mandatory inlinings add remarks that had no question, so join in order on the values."""
    found = []
    if remarks and exchange.payloads:
        columns = exchange.columns()
        rows = np.stack(
            [columns[name].reshape(len(exchange.payloads), -1)[:, 0] for name in remarks[0].names],
            axis=1,
        )
        position = 0
        for values, decision in zip(
            map(tuple, rows.astype(np.int64).tolist()), exchange.decisions, strict=True
        ):
            ahead = (
                i
                for i in range(position, len(remarks))
                if (remarks[i].values, remarks[i].inline) == (values, decision)
            )
            match = next(ahead, None)
            found.append(_UNNAMED if match is None else remarks[match])
            position = position if match is None else match + 1
    found += [_UNNAMED] * (len(exchange.payloads) - len(found))
    return CallSites(**{name: [getattr(remark, name) for remark in found] for name in CALL_SITE})
