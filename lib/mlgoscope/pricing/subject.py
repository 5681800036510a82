"""What a search is for. Its prices and its best result mean nothing for anything else."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.recording.jobs import Job
from mlgoscope.toolchain.binaries.binary import STATING_FUNCTION_SIZES
from mlgoscope.toolchain.binaries.formats import format_of
from mlgoscope.toolchain.build.dependencies import content_digest
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.build.targets import TREE
from mlgoscope.toolchain.builds import Build

_CHOOSES_A_MACHINE = ("--target", "-target", "-triple")


@dataclass(frozen=True)
class Subject:
    """The builds that are searched, as the folder's journal describes them."""

    sources: dict[str, str]
    """Each one's digest, by its path. They may be edited or moved, but not both at once."""
    targets: list[str]
    flags: list[str]
    """Of all the compiles and links."""
    compilers: list[str]

    @classmethod
    def of(cls, builds: Sequence[Build]) -> "Subject":
        targets = [target for build in builds for target in build.targets]
        return cls(
            {
                _text(build.as_users(str(module.path))): content_digest(str(module.path)).hex()[:32]
                for build in builds
                for module in build.modules
            },
            sorted(_text(target.name) for target in targets),
            sorted({_text(build.as_users(flag)) for build in builds for flag in _flags(build)}),
            sorted({b.clang_for(module).version for b in builds for module in b.modules}),
        )

    def difference_from(self, earlier: "Subject") -> str | None:
        has_moved = sorted(self.sources.values()) == sorted(earlier.sources.values())
        compared: dict[str, tuple[Collection[str], Collection[str]]] = {
            "other targets": (earlier.targets, self.targets),
            "another build": (self.sources if has_moved else earlier.sources, self.sources),
            "other flags": (earlier.flags, self.flags),
            "another compiler": (earlier.compilers, self.compilers),
        }
        found = [
            f"{what} ({said})" for what, pair in compared.items() if (said := _contrast(*pair))
        ]
        return ", and ".join(found) or None


def require_priceable(builds: Sequence[Build]) -> None:
    """One plain compile for each machine tells its format. Later work finds it in the cache."""
    for build in (each.repeated.without_lto() for each in builds):
        by_machine = {_machine_words(module): module for module in build.modules}
        for module in by_machine.values():
            written = format_of(Job.of(build, module, None).plain().heuristic_output)
            if written and written not in STATING_FUNCTION_SIZES:
                raise MlgoscopeError(
                    f"{module.name} is built as {written}, which does not state its functions'"
                    " sizes, and each decision is priced by them. Use the same sources built for"
                    " Linux, then measure the policy on this build with `evaluate`."
                )


def _machine_words(module: Module) -> tuple[object, ...]:
    chosen = (each for each in module.options if each[0].startswith(_CHOOSES_A_MACHINE))
    return module.compiler, *map(tuple, chosen)


def _flags(build: Build) -> Iterator[str]:
    yield from (shlex.join(option) for module in build.modules for option in module.options)
    if build.link:
        yield shlex.join(build.link)
    for link in (target.recipe for target in build.targets if not target.assumed):
        yield from (word for word in link.words if word[:1] == "-" and TREE not in word)


def _contrast(earlier: Collection[str], now: Collection[str]) -> str:
    gone, new = sorted({*earlier} - {*now}), sorted({*now} - {*earlier})
    parts = {"it had": gone, "this run has": new}
    return "; ".join(f"{whose} {listing(names, 3)}" for whose, names in parts.items() if names)


def _text(name: str) -> str:
    """JSON cannot hold a file's name that is not UTF-8."""
    return name.encode(errors="backslashreplace").decode()
