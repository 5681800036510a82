"""Look inside LLVM's MLGO policies: what they compile to, what they decide, why, and at what cost.

The names in `__all__`, and `mlgoscope.plots`, are public. Everything else is internal.
"""

# Every worker process imports this package, so a name's module is imported when it is first used.
# __init__.pyi lists the names, for this and for type checkers.
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
