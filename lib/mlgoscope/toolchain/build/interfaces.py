"""Join the sources that import C++20 modules to those that export them.

A build's compiled interfaces may not exist yet, and serve only the clang that made them. So the
sources are read for their declarations, and the interfaces are compiled again in scratch.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mlgoscope.toolchain.build.flags import Option
from mlgoscope.toolchain.build.modules import INTERFACE_SUFFIXES, Module

_HAS_MODULES = re.compile(r"--?std=(c|gnu)\+\+2.")
_COMMENT = re.compile(r"//.*|(?s:/\*.*?\*/)")
_DECLARATION = re.compile(
    r"(?:^|(?<=;))\s*(export\s+)?(module|import)\b\s*([\w.]*)(:[\w.]+)?\s*;", re.M
)


@dataclass(frozen=True)
class _Declared:
    """What one source exports and imports."""

    exports: str | None
    imports: list[str]


def with_imports(modules: Sequence[Module]) -> list[Module]:
    declared = {module.name: _declared(module) for module in modules}
    exporters: dict[str, list[Module]] = defaultdict(list)
    for module in modules:
        if name := declared[module.name].exports:
            exporters[name].append(module)
    joined: dict[str, Module] = {}

    def join(module: Module) -> Module:
        if module.name not in joined:
            joined[module.name] = module  # For clang to report, should the imports form a circle.
            own = declared[module.name]
            imports = {
                name: join(max(exporters[name], key=module.flags_in_common))
                for name in own.imports
                if name in exporters
            }
            options = [o for o in module.options if not _names_an_interface(o, exporters)]
            if own.exports:
                options.append(("-x", "c++-module"))
            joined[module.name] = replace(module.with_options(options), imports=imports)
        return joined[module.name]

    return [join(module) if module.is_cxx else module for module in modules]


def _declared(module: Module) -> _Declared:
    text, exports, imports, own = "", None, [], ""
    if module.path.suffix in INTERFACE_SUFFIXES or any(map(_HAS_MODULES.match, module.flags)):
        with suppress(OSError):  # It may be generated, and then clang says that it is missing.
            text = module.path.read_text(errors="replace")
    if "module" in text or "import" in text:
        for export, keyword, name, partition in _DECLARATION.findall(_COMMENT.sub("", text)):
            if keyword == "import":
                imports.append((name or own) + partition)
            elif name:
                own = name
                if export or partition:
                    exports = name + partition
                else:
                    imports.append(name)
    return _Declared(exports, imports)


def _names_an_interface(option: Option, exporters: dict[str, list[Module]]) -> bool:
    """CMake writes the flags that do so into a .modmap file, and only while it builds."""
    flag, _, value = option[0].partition("=")
    if flag == "-fmodule-file":
        return value.partition("=")[0] in exporters or ("=" not in value and bool(exporters))
    return flag.startswith("@") and flag.endswith(".modmap")
