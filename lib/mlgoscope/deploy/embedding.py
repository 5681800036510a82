"""Get a model into the shape that LLVM's build wants, or say why it cannot be."""

import re
from dataclasses import dataclass

import numpy as np

from mlgoscope.advisors.advisor import TRAINING_LEFTOVERS
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.ir import builder as tosa
from mlgoscope.ir.graph import Graph
from mlgoscope.lowering.driver import lower_graph, readable_tosa
from mlgoscope.models.model import Model

# NAME.h would stand in for one of these wherever the folder is on the include path.
_TAKEN_NAMES = """
    registry mlgo_runner alloca assert complex ctype endian errno features fenv float inttypes
    libintl limits locale malloc math memory pthread sched setjmp signal stdarg stdbool stdc-predef
    stddef stdint stdio stdlib string strings syscall time uchar unistd wchar wctype
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Embedded:
    name: str
    model: Model
    tosa: str
    cpp: str

    @property
    def namespace(self) -> str:
        """The suffix keeps it clear of keywords and macros."""
        prefix = "m" if self.name[0].isdigit() else ""
        return f"{prefix}{identifier(self.name)}_policy"


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")


def embedded(name: str, model: Model) -> Embedded:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}", name):
        raise MlgoscopeError(
            f"{name!r} cannot name a model: it becomes a file's name and a flag's value. Start with"
            " a letter or digit, and use up to 64 of those and _ . + -"
        )
    if name.lower() in _TAKEN_NAMES:
        raise MlgoscopeError(
            f"{name}.h would hide another header of that name. Choose another name."
        )
    try:
        _refuse_misfits(model)
        graph = _deciding(model)
        # A user's own runner takes the header, which need not come from LLVM's pipeline.
        lowering = lower_graph(graph, "auto" if model.advisor.is_users else "llvm")
        if lowering.cpp is None or lowering.llvm_objection:
            raise MlgoscopeError(f"LLVM's pipeline rejects it. {lowering.llvm_objection}")
    except MlgoscopeError as error:
        raise MlgoscopeError(f"Cannot export {model.name}. {error}") from error
    return Embedded(name, model, readable_tosa(graph), lowering.cpp)


def _refuse_misfits(model: Model) -> None:
    advisor = model.advisor
    if advisor.is_generic:
        names = listing(spec.name for spec in model.inputs)
        raise MlgoscopeError(
            f"Its inputs ({names}) are features of none of LLVM's advisors, so none could call it."
            " If it is for an advisor of your own, describe that with --advisor FILE.toml."
        )
    problems = list(model.misfits.values())
    supplied = {*advisor.by_name, *TRAINING_LEFTOVERS}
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


def _deciding(model: Model) -> Graph:
    """Named inputs, and one result of the type that the advisor reads."""
    graph, decision = model.require_graph("Exporting"), model.advisor.decision
    result = graph.result
    if result.size > 1:
        result = tosa.argmax(tosa.reshape(result, (1, result.size)), 1)
    return graph.returning(
        tosa.cast(tosa.reshape(result, decision.shape), np.dtype(decision.dtype)), decision.name
    )
