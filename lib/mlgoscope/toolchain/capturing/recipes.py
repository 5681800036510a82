"""Recipes that repeat a run's links from other objects, so that a search need not run it again."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from mlgoscope.toolchain.build.link_commands import LinkCommand
from mlgoscope.toolchain.build.targets import OUTPUT, TREE, Recipe, aliases_of, link_words
from mlgoscope.toolchain.capturing.cargo import NOT_REPEATED
from mlgoscope.toolchain.capturing.products import (
    Archive,
    Product,
    SeenLink,
    SeenObject,
    Stranger,
    held_by,
)

_MEMBERS = Path("/.mlgoscope/members")
"""Where archives' members lie in the mirror."""


class Recipes:
    """One for each link and archive. `names` has the module of each compile."""

    def __init__(
        self,
        links: Iterable[SeenLink],
        names: Mapping[SeenObject, str],
        origin_of: Callable[[Stranger], SeenObject | None],
        scratch: Path,
    ) -> None:
        self._names, self._origin_of, self._scratch = names, origin_of, scratch
        self._made: dict[Product, Recipe] = {}
        self._read_as: dict[Product, dict[Path, None]] = defaultdict(dict)
        for link in links:
            for path, product in link.inputs:
                self._read_as[product][path] = None

    def of(self, product: Archive | SeenLink) -> Recipe:
        if product not in self._made:
            if isinstance(product, Archive):
                recipe = self._archive(product)
            elif product.command:
                recipe = self._link(product, product.command)
            else:
                recipe = self.unrepeatable(product.output, [product], NOT_REPEATED)
            self._made[product] = self._unless_changed(recipe, product)
        return self._made[product]

    def unrepeatable(self, output: Path, sources: Iterable[Product], why: str) -> Recipe:
        """It only tells which modules the file holds."""
        sources = list(sources)
        kinds = [each.kind for each in sources if isinstance(each, SeenLink)]
        held = [name for source in sources for name in self._modules_in(source)]
        objects = {_MEMBERS / name: name for name in held}
        kind = kinds[0] if len(kinds) == 1 else "image"
        return Recipe(output, kind, output.parent, (), (), objects, obstacle=why)

    def _link(self, link: SeenLink, command: LinkCommand) -> Recipe:
        inputs = dict(link.inputs)
        if link.own:
            compiled = {
                each.module.source: link.output.with_name(f"{link.output.name}-{number}.o")
                for number, each in enumerate(link.own)
            }
            command = command.reading(compiled)
            inputs |= dict(zip(compiled.values(), link.own, strict=False))
        needs = tuple(
            dict.fromkeys(self.of(x) for x in inputs.values() if isinstance(x, Archive | SeenLink))
        )
        objects = {p: self._names[x] for p, x in inputs.items() if isinstance(x, SeenObject)}
        made = {path for need in needs for path in need.offered}
        ours = {*objects, *made, *(path.parent for path in made)}
        aliases = [*self._read_as[link], *aliases_of(command)]
        return Recipe(
            link.output,
            link.kind,
            command.directory,
            link.program,
            link_words(command, ours),
            objects,
            needs,
            tuple(
                path
                for path in dict.fromkeys(aliases)
                if path not in (link.output, command.import_library)
            ),
            command.environment,
            command.is_driver,
            import_library=command.import_library,
        )

    def _archive(self, archive: Archive) -> Recipe:
        """Its members keep their names, by which a linker script may select them."""
        home = _MEMBERS / archive.output.relative_to(archive.output.anchor)
        words, objects, needs = ["qcs", OUTPUT], {}, []
        for number, (name, member) in enumerate(archive.members):
            path = home / str(number) / Path(name).name
            if isinstance(member, SeenObject):
                objects[path] = self._names[member]
            elif isinstance(member, Stranger):
                words.append(str(self._kept(path, member)))
                continue
            else:
                needs.append(self.of(member))
                path = member.output
            words.append(f"{TREE}{path}")
        return Recipe(
            archive.output,
            "static library",
            archive.output.parent,
            (_archiver(archive),),
            tuple(words),
            objects,
            tuple(needs),
        )

    def _kept(self, path: Path, stranger: Stranger) -> Path:
        kept = self._scratch / path.relative_to(path.anchor)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(stranger.content)
        return kept

    def _unless_changed(self, recipe: Recipe, product: Product) -> Recipe:
        for each in held_by(product):
            if isinstance(each, Stranger) and self._origin_of(each):
                why = f"The build changes {each.name} after compiling it, which we cannot repeat."
                unrepeatable = self.unrepeatable(recipe.output, [product], why)
                return replace(unrepeatable, kind=recipe.kind, needs=recipe.needs)
        return recipe

    def _modules_in(self, product: Product) -> list[str]:
        held = (self._origin_of(x) if isinstance(x, Stranger) else x for x in held_by(product))
        return [self._names[each] for each in held if isinstance(each, SeenObject)]


def _archiver(archive: Archive) -> str:
    """LLVM's own can index bitcode, and objects of any machine."""
    clangs = [each.clang.command[0] for each in held_by(archive) if isinstance(each, SeenObject)]
    beside = (shutil.which(Path(clang).resolve().with_name("llvm-ar")) for clang in clangs[:1])
    return str(next(beside, None) or "ar")
