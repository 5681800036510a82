"""Get a model into the shape that LLVM's build wants, or say why it cannot be."""

import re
from dataclasses import dataclass

from mlgoscope.advisors.advisor import TRAINING_LEFTOVERS
from mlgoscope.advisors.inliner import INLINER
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.ir.graph import Graph
from mlgoscope.lowering.driver import portable_tosa
from mlgoscope.lowering.header import CppHeader
from mlgoscope.lowering.shipping import shipped
from mlgoscope.models.adapting import with_casts
from mlgoscope.models.model import Model

# NAME.h would stand in for one of these wherever the folder is on the include path.
_TAKEN_NAMES = """
    registry mlgo_runner alloca assert complex ctype endian errno features fenv float inttypes
    libintl limits locale malloc math memory pthread sched setjmp signal stdarg stdbool stdc-predef
    stddef stdint stdio stdlib string strings syscall time uchar unistd wchar wctype
""".split()  # noqa: SIM905
_OWN_ADVISOR = "If it is for an advisor of your own, describe that with --advisor FILE.toml."


@dataclass(frozen=True)
class Embedded:
    """A model that is ready for LLVM's build: its name there, its TOSA and its C++."""

    name: str
    model: Model
    tosa: str
    cpp: str
    """The class `Model`, without includes."""

    @property
    def namespace(self) -> str:
        """The suffix keeps it clear of keywords and macros."""
        prefix = "m" if self.name[0].isdigit() else ""
        return f"{prefix}{identifier(self.name)}_policy"

    @property
    def plugin(self) -> str | None:
        """The stem of its pass plugin's files. LLVM lets a plugin replace only the inliner."""
        if self.model.advisor != INLINER or self.plugin_obstacle:
            return None
        return f"{self.name}_plugin"

    @property
    def plugin_obstacle(self) -> str | None:
        """Why it has no plugin, although it is an inliner."""
        if self.model.advisor != INLINER or not self.model.open_flags:
            return None
        return (
            f"{self.name} has no plugin: it reads {listing(self.model.open_flags)}, which LLVM"
            " supplies only to a policy that is built in."
        )

    @property
    def reads_default(self) -> bool:
        """Whether it needs the heuristic's answer."""
        heuristic = self.model.advisor.heuristic
        return heuristic is not None and any(
            spec.name == heuristic.feature for spec in self.model.used_inputs
        )


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")


def embedded(name: str, model: Model) -> Embedded:
    require_name(name, model)
    graph, header = require_embeddable(model)
    code = header.code.replace("-9223372036854775808", "INT64_MIN")
    return Embedded(name, with_casts(model), portable_tosa(graph, "for LLVM_MLGO_MODELS"), code)


def require_name(name: str, model: Model) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}", name):
        raise MlgoscopeError(
            f"{name!r} cannot name a model: it becomes a file's name and a flag's value. Start with"
            " a letter or digit, and use up to 64 of those and _ . + -"
        )
    if name.lower() in _TAKEN_NAMES:
        raise MlgoscopeError(
            f"{name}.h would hide another header of that name. Choose another name."
        )
    if model.advisor.embedding and name in model.advisor.embedding.taken_names:
        raise MlgoscopeError(
            f"LLVM keeps the name {name} for its own heuristic, so no flag could select this model."
            " Choose another name."
        )


def require_embeddable(model: Model) -> tuple[Graph, CppHeader]:
    try:
        _refuse_misfits(model)
        graph, lowering = shipped(model)
        if lowering.header is None or lowering.llvm_objection:
            raise MlgoscopeError(f"LLVM's pipeline rejects it. {lowering.llvm_objection}")
    except MlgoscopeError as error:
        raise MlgoscopeError(f"Cannot export {model.name}. {error}") from error
    return graph, lowering.header


def _refuse_misfits(model: Model) -> None:
    model.require_decision()
    advisor = model.advisor
    if model.naming_hint:
        raise MlgoscopeError(f"{model.naming_hint} {_OWN_ADVISOR}")
    if advisor.is_generic:
        names = listing(spec.name for spec in model.inputs)
        raise MlgoscopeError(
            f"Its inputs ({names}) are features of none of LLVM's advisors, so none could call it."
            f" {_OWN_ADVISOR}"
        )
    problems = list(model.misfits.values())
    supplied = {*advisor.by_name, *TRAINING_LEFTOVERS, *model.misfits}
    if not advisor.is_users:  # A user's file need not list every feature.
        problems += [
            f"LLVM supplies no {s.name}" for s in model.used_inputs if s.name not in supplied
        ]
    if advisor.decision_kind.mask and model.mask not in model.used_inputs:
        problems.append(
            f"it does not read {advisor.decision_kind.mask}, and so could choose an illegal slot"
        )
    if problems:
        raise MlgoscopeError(f"It does not fit the {advisor.name} advisor: {'; '.join(problems)}.")
    taken: dict[str, str] = {}
    for name in (spec.name for spec in (*model.inputs, *model.features)):
        if (other := taken.setdefault(identifier(name), name)) != name:
            raise MlgoscopeError(f"{other} and {name} would get the same name in C++.")
