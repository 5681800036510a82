"""Tell what a link or an archiver's command makes and reads, and take out what else it writes."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from mlgoscope.toolchain.build.actions import Action
from mlgoscope.toolchain.build.commands import COMPILER, SOURCE, environment_in, program_in
from mlgoscope.toolchain.build.flags import (
    OUTPUT_FLAGS,
    TAKES_A_VALUE,
    expanded,
    has_side_effects,
    is_exported_plugin,
    is_llvm_output,
    is_mlgo_option,
)
from mlgoscope.toolchain.build.shell import Invocation, invocations, located

FileKind = Literal["program", "shared library", "static library", "image"]

LINKER = re.compile(r"([\w.]+-)*(ld(64)?(\.\w+)?|lld(-link)?|mold)(-[\d.]+)?")
EMSCRIPTEN = re.compile(r"em(cc|\+\+)")
NOT_EMSCRIPTEN = (
    "{} runs its own clang and then Binaryen, which we cannot follow. Its compiles can be measured"
    " as WebAssembly, from a compile_commands.json alone, or with --link and wasm-ld."
)
_ARCHIVER = re.compile(r"([\w.]+-)*(em)?ar(-[\d.]+)?")
_LINKS = re.compile(rf"{COMPILER.pattern}|{LINKER.pattern}|(em|mpi)(cc|\+\+|cxx|c\+\+)")
_STOPS_SHORT = re.compile(
    r"-[cSE]|-MM?|--precompile|-fsyntax-only|(-x)?(objective-)?c(\+\+)?-header"
)
_OBJECT_OR_ARCHIVE = re.compile(r".*\.(o|obj|a|lib)")
_KINDS: dict[str, FileKind] = {
    ".so": "shared library", ".dylib": "shared library", ".dll": "shared library",
    ".a": "static library", ".lib": "static library", ".o": "image", ".obj": "image",
}  # fmt: skip
_SHARED = re.compile(r"--?shared|-Bshareable|-dylib|-dynamiclib|-bundle|(?i:[-/]dll)")
# lld-link's options start with either sign, in any case, and have their value after a colon.
_COFF_OPTION = re.compile(
    r"[-/](out|implib|libpath|wholearchive|defaultlib|mllvm):(.+)", re.IGNORECASE
)
# The words of the launchers that run their command unchanged, so that it can run without them.
_TRANSPARENT = re.compile(
    r"(s?ccache|buildcache|distcc|icecc|rewrapper|env|time|nice|cmake|python[\d.]*"
    r"|gcc_(link|solink|ar)_wrapper\.py|\d+)"
)

# The linker's options that write a file, or run a program. The first kind may stand apart from
# their value.
_WRITES_TO = re.compile(
    r"--?(Map|dependency-file|out-implib|reproduce|error-handling-script|opt-remarks-\w+"
    r"|thinlto-cache-(dir|policy)|print-symbol-(order|counts))"
    r"|-(map|dependency_info|(object|cache)_path_lto)"
)
_WRITES = re.compile(
    rf"({_WRITES_TO.pattern})=.*|--?(why-extract|print-archive-stats|print-gc-sections|stats)=.*"
    r"|--?(time-trace|save-temps|lto-obj-path).*"
    r"|--?plugin-opt=(cache-|obj-path|dwo_dir|stats-file|save-temps|opt-remarks-).*"
    r"|(?i:[-/](implib|pdb(stripped)?|(lld)?map|manifestfile|reproduce|linkrepro\w*|lldltocache"
    r"|output-def|dwodir):.*|[-/]lldsavetemps.*)"
)
_CACHES = re.compile(
    r"--?(thinlto-cache-dir|plugin-opt=cache-dir|cache_path_lto)=.*|(?i:[-/]lldltocache:.*)"
)
_PASSING_ON = (
    "-plugin-opt",
    "--plugin-opt",
    "-mllvm",
    "--mllvm",
    "--load-pass-plugin",
    "-load-pass-plugin",
)


class Word(NamedTuple):
    """An argument of a link, and whether a compiler driver is told to pass it on unread."""

    text: str
    is_forwarded: bool = False

    @property
    def spelled(self) -> tuple[str, ...]:
        return ("-Xlinker", self.text) if self.is_forwarded else (self.text,)


@dataclass(frozen=True)
class LinkCommand:
    """The run of a linker or an archiver that makes one file. Its words do not name the output."""

    directory: Path
    environment: tuple[str, ...]
    program: str
    words: tuple[Word, ...]
    output: Path
    kind: FileKind
    dropped: tuple[str, ...] = ()
    """The flags that selected a policy."""
    import_library: Path | None = None
    """The file through which other links read it, if it is a DLL."""
    obstacle: str = ""
    """Why we cannot run it as the build would, if we cannot."""

    @property
    def sources(self) -> list[str]:
        """Those that it compiles as well."""
        texts = [word.text for word in self.words if not word.is_forwarded]
        return [
            text
            for before, text in pairwise(["", *texts])
            if SOURCE.fullmatch(text)
            and before not in TAKES_A_VALUE
            and not (self.directory / text).is_dir()
        ]

    @property
    def reads_objects(self) -> bool:
        return any(_OBJECT_OR_ARCHIVE.fullmatch(word.text) for word in self.words)

    @property
    def is_driver(self) -> bool:
        return self.kind != "static library" and not LINKER.fullmatch(Path(self.program).name)

    @property
    def soname(self) -> str | None:
        return next(self._values("-soname", "--soname", "-h", "-install_name"), None)

    @property
    def library_folders(self) -> list[str]:
        return [*self._values("-L", "--library-path"), *self.coff_values("libpath")]

    def coff_values(self, name: str) -> list[str]:
        found = (coff_option(word.text) for word in self.words)
        return [value for option, value in found if option == name]

    def reading(self, objects: Mapping[str, Path]) -> "LinkCommand":
        """The same link, with an object in place of each source that it compiles."""
        words = [
            Word(str(objects[word.text])) if word.text in objects else word
            for before, word in pairwise([Word(""), *self.words])
            if word.is_forwarded or not (before == Word("-x") or word.text.startswith("-x"))
        ]
        return replace(self, words=tuple(words))

    def inputs(self) -> Iterator[Path]:
        """Every path that it may read: any word, and each library in each folder of -L."""
        for word in self.words:
            if not word.text.startswith("-"):
                yield located(self.directory, word.text)
        folders = self.library_folders
        for name in self._values("-l", "--library"):
            files = library_files(name)
            yield from (located(self.directory / d, file) for d in folders for file in files)
        for name in self.coff_libraries:
            yield from (located(self.directory / d, name) for d in (".", *folders))

    @property
    def coff_libraries(self) -> list[str]:
        """lld-link looks for these in its own folder, and then in those of /libpath."""
        bare = [w.text for w in self.words if re.fullmatch(r"[^-/]+[^/]*\.lib", w.text)]
        named = [*self.coff_values("wholearchive"), *self.coff_values("defaultlib")]
        by_driver = [name for name in self._values("-l") if self.output.suffix in (".dll", ".exe")]
        return [*bare, *(n if Path(n).suffix else f"{n}.lib" for n in (*named, *by_driver))]

    def _values(self, *flags: str) -> Iterator[str]:
        texts = [word.text for word in self.words]
        for text, following in pairwise([*texts, ""]):
            for flag in flags:
                prefix = flag if len(flag) == 2 else f"{flag}="
                if text == flag:
                    yield following
                elif text.startswith(prefix):
                    yield text.removeprefix(prefix)


def coff_option(text: str) -> tuple[str, str]:
    """The name and the value of a word such as /OUT:a.exe. Both are empty for any other word."""
    found = _COFF_OPTION.fullmatch(text)
    return (found[1].lower(), found[2]) if found else ("", "")


def library_files(name: str, is_static: bool = False) -> list[str]:
    """Those that -lNAME may stand for, the preferred first."""
    shared = [] if is_static else [".so", ".dylib", ".dll.a"]
    return [name[1:]] if name.startswith(":") else [f"lib{name}{each}" for each in (*shared, ".a")]


def kind_made_by(flags: Sequence[str]) -> FileKind:
    if any(map(_SHARED.fullmatch, flags)):
        return "shared library"
    return "image" if {"-r", "--relocatable"} & set(flags) else "program"


def link_command(action: Action) -> LinkCommand | None:
    """The step of the action that makes its file. Those before and after it are the user's own."""
    steps = [_parsed(step) for step in invocations(action.words, action.directory)]
    wanted = located(action.directory, action.output)
    found = [s for s in steps if s and (s.output == wanted or not (s.sources and action.output))]
    if not found:
        return _by_unknown_program(action)
    first = next((step for step in found if step.output == wanted), found[0])
    if first.kind != "static library":
        return first
    # CMake fills a large archive in several goes.
    words = list(first.words)
    for step in steps[steps.index(first) + 1 :]:
        if step is None or step.output != first.output:
            break
        words += [word for word in step.words[1:] if not word.text.startswith("-")]
    return replace(first, words=tuple(words))


def parsed_link(
    directory: Path, environment: tuple[str, ...], program: str, arguments: Sequence[str]
) -> LinkCommand | None:
    """What one call of a compiler or a linker links, unless it stops short of that."""
    parsed = _link(directory, ["-o", "a.out", *arguments])
    link = LinkCommand(directory, environment, program, *parsed) if parsed else None
    return None if link and link.is_driver and _stops_short(arguments, directory) else link


def _parsed(step: Invocation) -> LinkCommand | None:
    for programs, parse in ((_ARCHIVER, _archive), (_LINKS, _link)):
        if (start := program_in(step.words, programs)) is not None:
            arguments = list(expanded(step.words[start + 1 :], step.directory))
            if parsed := parse(step.directory, arguments):
                launcher = step.words[:start]
                environment = environment_in(launcher)
                link = LinkCommand(step.directory, environment, step.words[start], *parsed)
                if not (link.is_driver and _stops_short(arguments, step.directory)):
                    return replace(link, obstacle=_obstacle(link, launcher))
    return None


def _stops_short(arguments: Sequence[str], directory: Path) -> bool:
    words = _unforwarded(arguments, directory)
    return any(_STOPS_SHORT.fullmatch(word.text) for word in words if not word.is_forwarded)


def _obstacle(link: LinkCommand, launcher: Sequence[str]) -> str:
    programs = [word for word in launcher if word[:1] != "-" and not environment_in([word])]
    if not all(_TRANSPARENT.fullmatch(Path(word).name) for word in programs):
        return (
            f"{link.output.name} is made through `{shlex.join(launcher)}`, which may change the"
            " command and is not run."
        )
    if EMSCRIPTEN.fullmatch(name := Path(link.program).name):
        return NOT_EMSCRIPTEN.format(name)
    if link.sources and link.kind != "static library":
        return f"The link of {link.output.name} also compiles {link.sources[0]}."
    return ""


def _by_unknown_program(action: Action) -> LinkCommand | None:
    """A step that reads objects is a link, even where we do not know the program that it runs."""
    if not (action.names or _OBJECT_OR_ARCHIVE.fullmatch(action.source)):
        return None
    steps = [step for step in invocations(action.words, action.directory) if step.words != [":"]]
    reading = [s for s in steps if any(_OBJECT_OR_ARCHIVE.fullmatch(word) for word in s.words)]
    directory, words = (reading or steps)[-1] if steps else (action.directory, [""])
    texts = list(expanded(words[1:], directory))
    named = [located(directory, name) for flag, name in pairwise(texts) if flag == "-o"]
    if action.output or not named:
        named = [located(action.directory, action.output or action.names[0])]
    output = named[-1]
    return LinkCommand(
        directory,
        (),
        words[0],
        tuple(map(Word, [*texts, str(action.directory / action.source)])),
        output,
        "shared library" if "-shared" in texts else _KINDS.get(output.suffix, "program"),
        obstacle=f"{output.name} is made by {words[0]}, which is no known compiler or linker and"
        " is not run.",
    )


_Parsed = tuple[tuple[Word, ...], Path, FileKind, tuple[str, ...], Path | None]


def _archive(directory: Path, arguments: list[str]) -> _Parsed | None:
    """As in `ar qc libx.a a.o`, or `ar -r -c libx.a a.o`."""
    place = next((i for i, word in enumerate(arguments) if i and not word.startswith("-")), None)
    if place is None or not re.search("[qr]", "".join(arguments[:place])):
        return None
    words = map(Word, [*arguments[:place], *arguments[place + 1 :]])
    return tuple(words), located(directory, arguments[place]), "static library", (), None


def _link(directory: Path, arguments: list[str]) -> _Parsed | None:
    kept: list[Word] = []
    dropped: list[str] = []
    output = import_library = None
    for joined, option in _options(arguments, directory):
        word, (name, value) = option[0], coff_option(joined)
        if word.text in ("-o", "--output"):
            output = option[1].text
        elif name == "out":
            output = value
        elif name == "implib" or joined.startswith("--out-implib="):
            import_library = located(directory, value or joined.partition("=")[2])
        elif _selects_a_policy(joined, directory):
            dropped.append(joined)
        elif not _writes(joined, word.is_forwarded):
            kept += option
    if not output:
        return None
    path, kind = located(directory, output), kind_made_by([word.text for word in kept])
    is_dll = kind == "shared library" and path.suffix.lower() == ".dll"
    import_library = (import_library or path.with_suffix(".lib")) if is_dll else None
    return tuple(kept), path, kind, tuple(dropped), import_library


def uses_lto_cache(words: Sequence[str], directory: Path) -> bool:
    return any(_CACHES.fullmatch(joined) for joined, _ in _options(words, directory))


def without_policy(words: Sequence[str], directory: Path) -> tuple[list[str], list[str]]:
    """A link of the user's own, and the flags taken out of it. It may write what it likes, but
    not use LTO's cache, where a back end would ask nothing."""
    kept: list[str] = []
    dropped = []
    for joined, option in _options(words, directory):
        if _selects_a_policy(joined, directory):
            dropped.append(joined)
        elif not _CACHES.fullmatch(joined):
            kept += [text for word in option for text in word.spelled]
    return kept, dropped


def _options(arguments: Iterable[str], directory: Path) -> Iterator[tuple[str, list[Word]]]:
    """Each option's words, and the same joined as `--name=value`."""
    words = _unforwarded(arguments, directory)
    for word in words:
        text = word.text
        has_value = text in (*_PASSING_ON, *OUTPUT_FLAGS, "-wrapper") or _WRITES_TO.fullmatch(text)
        option = [word, next(words, Word(""))] if has_value else [word]
        yield "=".join(each.text for each in option), option


def _unforwarded(arguments: Iterable[str], directory: Path) -> Iterator[Word]:
    """One word for each that the linker gets, from `-Wl,a,b` and from `-Xlinker a`."""
    remaining = iter(arguments)
    for text in remaining:
        if text == "-Xlinker" or text.startswith("-Wl,"):
            passed = [next(remaining, "")] if text == "-Xlinker" else text.split(",")[1:]
            yield from (Word(each, True) for each in expanded(passed, directory))
        else:
            yield Word(text)


def _writes(option: str, is_forwarded: bool) -> bool:
    if _WRITES.fullmatch(option) or option.partition("=")[0] in (*OUTPUT_FLAGS, "-wrapper"):
        return True
    flag, _, value = option.partition("=")
    if flag in _PASSING_ON and is_llvm_output(value.lstrip("-").partition("=")[0]):
        return True
    is_the_drivers = not is_forwarded and option.startswith(("-f", "-save", "-M"))
    return is_the_drivers and has_side_effects((option,))


def _selects_a_policy(text: str, directory: Path) -> bool:
    name, passed = coff_option(text)
    flag, _, value = (f"-mllvm={passed}" if name == "mllvm" else text).partition("=")
    if flag in ("-fpass-plugin", "--load-pass-plugin", "-load-pass-plugin"):
        return is_exported_plugin(directory / value)
    return flag in _PASSING_ON and is_mlgo_option(value.lstrip("-").partition("=")[0])
