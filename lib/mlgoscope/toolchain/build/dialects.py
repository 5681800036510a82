"""What differs between the linkers of ELF, WebAssembly, Mach-O and PE/COFF files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Dialect:
    """How one family of linkers spells what we ask of it. In a flag, {} stands for the value."""

    format: str
    lld: str
    """The name of the lld that links this format's inferred targets."""
    library_suffix: str

    # For that lld. The system's libraries are not known, so whatever is undefined stays so.
    lenient: tuple[str, ...]
    as_program: tuple[str, ...] = ()
    as_library: tuple[str, ...] = ()
    as_lto_image: tuple[str, ...] = ()
    """LTO would drop all that an entry point does not reach."""
    whole_archives: str = "--whole-archive"
    as_archive: tuple[str, str] = ("--start-lib", "--end-lib")
    output: tuple[str, ...] = ("-o", "{}")

    # For the build's own links. A flag that is empty is one that the family lacks.
    list_inputs: str = "--reproduce={}.tar"
    """Writes a file that names all that the link opened."""
    llvm_option: tuple[str, ...] = ("-mllvm", "{}")
    one_lto_job: str = "--thinlto-jobs=1"
    remarks: str = ""
    trace_symbol: str = ""
    """Makes it say where a symbol is defined."""
    report_undefined: tuple[str, ...] = ()
    """Failing that, these make it name each symbol that is not."""
    indirect_libraries: str = ""
    """Names a folder of the shared libraries that its shared libraries need."""
    import_library: str = ""
    debug_database: str = ""
    """The path that the file stores for it."""
    implied_suffix: str = ""
    """What the compiler driver adds to an output that has none."""

    def written_for(self, output: Path) -> Path:
        return output if output.suffix else output.with_name(output.name + self.implied_suffix)


ELF = Dialect(
    "ELF",
    "ld.lld",
    ".so",
    # Only --noinhibit-exec lets a part of a library link, where it needs the hidden symbols of
    # the rest.
    lenient=(
        *("--unresolved-symbols=ignore-all", "--allow-multiple-definition", "--noinhibit-exec"),
        *("-z", "norelro"),
    ),
    as_program=("-e", "0"),
    as_library=("-shared",),
    as_lto_image=("-r",),
    list_inputs="--dependency-file={}.d",
    # The one spelling that lld shares with LLVM's plugin for the GNU linkers.
    llvm_option=("-plugin-opt={}",),
    one_lto_job="-plugin-opt=jobs=1",
    remarks="-plugin-opt=opt-remarks-{}",
    trace_symbol="--trace-symbol={}",
    indirect_libraries="-rpath-link={}",
)
WASM = Dialect(
    "WebAssembly",
    "wasm-ld",
    ".wasm",
    lenient=("--no-entry", "--export-all", "--allow-undefined"),
    trace_symbol="--trace-symbol={}",
)
MACH_O = Dialect(
    "Mach-O",
    "ld64.lld",
    ".dylib",
    lenient=("-dylib", "-undefined", "dynamic_lookup", "-install_name", "image"),
    whole_archives="-all_load",
    report_undefined=("-undefined", "error", "--error-limit=0"),
)
MSVC = Dialect(
    "PE/COFF",
    "lld-link",
    ".dll",
    lenient=("/dll", "/noentry", "/nodefaultlib", "/opt:noref", "/force", "/safeseh:no"),
    as_lto_image=("/includeglob:*",),
    whole_archives="/wholearchive",
    as_archive=("/start-lib", "/end-lib"),
    output=("/out:{}",),
    list_inputs="/reproduce:{}.tar",
    llvm_option=("/mllvm:{}",),
    one_lto_job="/opt:lldltojobs=1",
    import_library="/implib:{}",
    debug_database="/pdbaltpath:{}",
)
MINGW = replace(
    MSVC,
    lenient=(*MSVC.lenient, "-lldmingw", "/exclude-all-symbols"),
    list_inputs="--reproduce={}.tar",
    llvm_option=("-mllvm", "{}"),
    one_lto_job="--thinlto-jobs=1",
    import_library="--out-implib={}",
    debug_database="",
    implied_suffix=".exe",
)
MINGW_BINUTILS = replace(MINGW, list_inputs=ELF.list_inputs, output=ELF.output)

_BY_TRIPLE = {
    r".*-elf": ELF,
    r"wasm.*": WASM,
    r".*-(apple|darwin|macho).*": MACH_O,
    r".*-(mingw|cygwin|windows-(gnu|cygnus)).*": MINGW,
    r".*-(windows|win32|uefi).*": MSVC,
}
_BY_NAME = {
    r"wasm-ld(-[\d.]+)?": WASM,
    r"ld64(\.lld)?(-[\d.]+)?": MACH_O,
    r"lld-link(-[\d.]+)?": MSVC,
    r".*-mingw32-(gcc|g\+\+|ld)(-.*)?": MINGW_BINUTILS,
}


def dialect_of(triple: str, program: Sequence[str] = ()) -> Dialect:
    """By the name of the `program` that links, or else by the machine of its objects."""
    names = [Path(word).name for word in program]
    named = (d for pattern, d in _BY_NAME.items() for name in names if re.fullmatch(pattern, name))
    implied = (d for pattern, d in _BY_TRIPLE.items() if re.fullmatch(pattern, triple))
    return next(named, None) or next(implied, ELF)


def filled(flag: str, *values: object) -> list[str]:
    """The flag once for each value, or nothing if the linker lacks it."""
    return [flag.format(value) for value in values if flag]
