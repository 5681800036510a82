"""The JSON files of a recording, read and written here alone. docs/formats.md describes them."""

import dataclasses
import json
import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from mlgoscope.core.errors import MlgoscopeError, first_line
from mlgoscope.core.files import require_known_version

FORMAT = "mlgoscope recording"
VERSION = 4
MANIFEST = "manifest.json"
LINKED_SUFFIXES = {"ELF": ".elf", "WebAssembly": ".wasm", "Mach-O": ".macho", "PE/COFF": ".pe"}
"""Those of the linked files that a recording keeps, by their formats."""
LINK_MODULE = "linked"
"""The target of a link that the user gave; under LTO, also the module that holds its rows."""

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


Content = Literal["code", "unwinding", "data", "other"]
"""What a section holds. Unwinding includes exception tables."""


@dataclass(frozen=True)
class SectionSize:
    """The bytes that a file stores in the sections of one name."""

    name: str
    content: Content
    bytes: Count


@dataclass(frozen=True)
class Size:
    """The size of an object or an image, and of each function in it."""

    total: Count
    """The bytes that it stores. Before version 3, also those that it only reserves."""
    text: Count
    functions: dict[str, Count]
    spill_costs: dict[str, float] = field(default_factory=dict)
    """For one call of each function, in a recording of register allocation."""
    ram: Count = 0
    """Its writable sections, stored or not."""
    frames: dict[str, Count] = field(default_factory=dict)
    """Each function's stack frame."""
    calls: dict[str, Count] = field(default_factory=dict)
    """How often the build's profile says that each function with a spill cost was called."""
    exported: list[str] = field(default_factory=list)
    """The symbols that a linked file offers to others when it is loaded."""
    undefined: list[str] = field(default_factory=list)
    """Those that it cannot be loaded without."""
    sections: list[SectionSize] = field(default_factory=list)
    """A linked file's, in its order. They sum to the total."""
    file_bytes: Count = 0
    """Its length on disk."""


@dataclass(frozen=True)
class LinkedSizes:
    """The linked size, plainly built and as decided."""

    heuristic_bytes: Count
    policy_bytes: Count


@dataclass(frozen=True)
class CallSites:
    """Where each of a log's rows was asked: a list for each column."""

    caller: list[str]
    callee: list[str]
    file: list[str]
    line: list[Count]
    column: list[Count]
    outcome: list[str]


class ModuleState:
    """One module's line in the manifest."""

    module: str


@dataclass(frozen=True)
class Pending(ModuleState):
    """A module that the run had not reached."""

    module: str


@dataclass(frozen=True)
class Failed(ModuleState):
    """A module that did not compile, with clang's message."""

    module: str
    error: str
    by_policy: bool = False
    """Whether it compiles plainly."""


@dataclass(frozen=True)
class Compiled(ModuleState):
    """A module that compiled, with its totals."""

    module: str
    rows: Count
    identical: bool
    capped: bool
    illegal_choices: Count
    missing_features: list[str]
    heuristic_bytes: Count
    heuristic_text: Count
    policy_bytes: Count
    policy_text: Count
    heuristic_spill_cost: float = 0.0
    policy_spill_cost: float = 0.0


@dataclass(frozen=True)
class ModuleRecord:
    """MODULE.json: all that is known of one module besides its log."""

    module: str
    rows: Count
    log_bytes: Count
    identical: bool
    """Whether the object is the plain build's, byte for byte."""
    capped: bool
    """Whether LLVM stopped asking because the module had doubled."""
    illegal_choices: Count
    missing_features: list[str]
    heuristic: Size
    policy: Size
    call_sites: CallSites | None
    flags: list[str] | None = None
    """What the user added to the build's flags. Version 1 does not say."""
    fingerprint: str = ""
    inputs: list[str] = field(default_factory=list)
    """The files that the compile read. With the fingerprint, they tell whether it can be kept."""
    asked: list[tuple[str, Count]] = field(default_factory=list)
    """In register allocation, each function that asked and its rows, in the order of the log."""

    def __post_init__(self) -> None:
        for name, column in vars(self.call_sites).items() if self.call_sites else ():
            if len(column) != self.rows:
                raise ValueError(
                    f"call_sites.{name} has {len(column)} entries for {self.rows} rows"
                )
        if self.asked and sum(rows for _, rows in self.asked) != self.rows:
            raise ValueError(f"asked does not add up to its {self.rows} rows")

    @cached_property
    def calls(self) -> dict[str, int]:
        return self.heuristic.calls | self.policy.calls

    def saving(self, function: str) -> float:
        """The spill cost that the policy saves in a function; with a profile, in all its calls."""
        before, after = (
            side.spill_costs.get(function, 0) for side in (self.heuristic, self.policy)
        )
        return (before - after) * (self.calls.get(function, 0) if self.calls else 1)

    @property
    def state(self) -> Compiled:
        return Compiled(
            self.module,
            self.rows,
            self.identical,
            self.capped,
            self.illegal_choices,
            self.missing_features,
            self.heuristic.total,
            self.heuristic.text,
            self.policy.total,
            self.policy.text,
            math.fsum(self.heuristic.spill_costs.values()),
            math.fsum(self.policy.spill_costs.values()),
        )


@dataclass(frozen=True)
class PolicyName:
    """Which policy decided."""

    name: str
    digest: str


@dataclass(frozen=True)
class Manifest:
    """manifest.json: who decided, and what became of each module."""

    advisor: str
    policy: PolicyName | None
    compiler: str
    complete: bool
    modules: list[ModuleState]
    flags: list[str] | None = None
    linked: LinkedSizes | None = None
    lto: bool = False
    targets: list[dict[str, Any]] = field(default_factory=list)
    harms: list[str] = field(default_factory=list)

    @property
    def compiled(self) -> list[Compiled]:
        return [state for state in self.modules if isinstance(state, Compiled)]

    @property
    def failures(self) -> dict[str, str]:
        return {state.module: state.error for state in self.modules if isinstance(state, Failed)}

    @property
    def totals(self) -> dict[str, int]:
        names = ("rows", "heuristic_bytes", "policy_bytes", "heuristic_text", "policy_text")
        return {name: sum(getattr(state, name) for state in self.compiled) for name in names}


Stored = TypeVar("Stored", Manifest, ModuleRecord)


def is_link(module: str) -> bool:
    return module == LINK_MODULE or module.startswith(f"{LINK_MODULE}-targets/")


def link_module(target: str) -> str:
    """The name under which a target's link is logged. A corpus would skip a hidden one."""
    parts = [re.sub(r"^\.", "_.", part) for part in target.split("/")]
    return target if target == LINK_MODULE else "/".join([f"{LINK_MODULE}-targets", *parts])


def is_recording(head: bytes) -> bool:
    return f'"{FORMAT}"'.encode() in head


def read(kind: type[Stored], data: bytes, name: str) -> Stored:
    try:
        fields = json.loads(data)
        require_known_version(fields, VERSION, name)
        return msgspec.convert(fields, kind, dec_hook=_state)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise MlgoscopeError(f"{name} is damaged: {first_line(error)}.") from error


def encoded(stored: Manifest | ModuleRecord) -> bytes:
    """The manifest is for people too, so it is indented and has the totals."""
    totals, indent = (stored.totals, 1) if isinstance(stored, Manifest) else ({}, None)
    fields = {"format": FORMAT, "version": VERSION} | totals
    fields |= {each.name: getattr(stored, each.name) for each in dataclasses.fields(stored)}
    return json.dumps(fields, indent=indent, default=vars).encode()


def _state(_: type, line: Any) -> ModuleState:
    if len(line) == 1:
        return msgspec.convert(line, Pending)
    return msgspec.convert(line, Failed) if "error" in line else msgspec.convert(line, Compiled)
