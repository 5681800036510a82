"""Parse a file with LIEF, which is imported only then, since that takes most of a second.

It reads as much of a damaged file as it can and says nothing, so its callers check the result.
"""

import io
import warnings
from typing import Any, Literal

from mlgoscope.toolchain.binaries.binary import Damage


def parsed(parser: Literal["MachO", "PE", "COFF"], content: bytes, **settings: bool) -> Any:
    import lief

    lief.logging.disable()
    # It warns of each number that its enums lack, which then fails where it is used.
    warnings.filterwarnings("ignore", r"-?\d+ is not a valid", RuntimeWarning, __package__)
    module = getattr(lief, parser)
    config = module.ParserConfig()
    for name, value in settings.items():
        setattr(config, name, value)
    file = module.parse(io.BytesIO(content), config)
    if file is None:
        raise Damage("its headers cannot be read")
    return file


def text(name: str | bytes) -> str:
    """LIEF gives a name that is not UTF-8 as bytes."""
    return name if isinstance(name, str) else name.decode(errors="replace")
