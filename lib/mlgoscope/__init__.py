"""Look inside LLVM's MLGO policies: what they compile to, what they decide, why, and at what cost.

The names in `__all__`, and `mlgoscope.plots`, are public. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from mlgoscope.core.errors import MlgoscopeError

if TYPE_CHECKING:
    from mlgoscope.analysis.checks import check
    from mlgoscope.analysis.comparison import compare
    from mlgoscope.analysis.explanation import explain
    from mlgoscope.analysis.scoring import decide, score
    from mlgoscope.compiler.blaming import blame
    from mlgoscope.compiler.recording import record
    from mlgoscope.corpus.loading import load_corpus
    from mlgoscope.deploy.exporting import export
    from mlgoscope.deploy.optimizer import optimize
    from mlgoscope.lowering.driver import lower
    from mlgoscope.models.loading import load_model

__all__ = [
    "MlgoscopeError",
    "blame",
    "check",
    "compare",
    "decide",
    "explain",
    "export",
    "load_corpus",
    "load_model",
    "lower",
    "optimize",
    "record",
    "score",
]

# Every worker process imports this package, so each function's module waits until it is used.
_HOMES = {
    "blame": "compiler.blaming",
    "check": "analysis.checks",
    "compare": "analysis.comparison",
    "decide": "analysis.scoring",
    "explain": "analysis.explanation",
    "export": "deploy.exporting",
    "load_corpus": "corpus.loading",
    "load_model": "models.loading",
    "lower": "lowering.driver",
    "optimize": "deploy.optimizer",
    "record": "compiler.recording",
    "score": "analysis.scoring",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "plots":
            return import_module("mlgoscope.plots")
        if name not in _HOMES:
            raise AttributeError(f"module 'mlgoscope' has no attribute {name!r}")
        return getattr(import_module(f"mlgoscope.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "plots"]
