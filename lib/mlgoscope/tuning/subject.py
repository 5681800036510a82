"""What a tuning is for. Its prices and its best model mean nothing for anything else."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mlgoscope.core.errors import listing
from mlgoscope.toolchain.build.dependencies import content_digest
from mlgoscope.toolchain.build.targets import TREE
from mlgoscope.toolchain.builds import Build


@dataclass(frozen=True)
class TuningSubject:
    """The builds that are tuned, as tuning.json describes them."""

    sources: dict[str, str]
    """Each one's digest, by its path. They may be edited or moved, but not both at once."""
    targets: list[str]
    flags: list[str]
    """Of all the compiles and links."""
    compilers: list[str]

    @classmethod
    def of(cls, builds: Sequence[Build]) -> "TuningSubject":
        modules = [module for build in builds for module in build.modules]
        targets = [target for build in builds for target in build.targets]
        flags = {shlex.join(option) for module in modules for option in module.options}
        flags |= {shlex.join(build.link) for build in builds if build.link}
        own_links = [target.recipe for target in targets if target.origin == "build"]
        flags |= {w for link in own_links for w in link.words if w[:1] == "-" and TREE not in w}
        return cls(
            {_text(str(m.path)): content_digest(str(m.path)).hex()[:32] for m in modules},
            sorted(_text(target.name) for target in targets),
            sorted(map(_text, flags)),
            sorted({b.clang_for(module).version for b in builds for module in b.modules}),
        )

    def difference_from(self, earlier: "TuningSubject") -> str | None:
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


def _contrast(earlier: Collection[str], now: Collection[str]) -> str:
    gone, new = sorted({*earlier} - {*now}), sorted({*now} - {*earlier})
    parts = {"it had": gone, "this run has": new}
    return "; ".join(f"{whose} {listing(names, 3)}" for whose, names in parts.items() if names)


def _text(name: str) -> str:
    """JSON cannot hold a file's name that is not UTF-8."""
    return name.encode(errors="backslashreplace").decode()
