"""Ask a clang which of a build's flags it rejects, by compiling an empty file with them."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlgoscope.toolchain.build.flags import Option, bare, words_of
from mlgoscope.toolchain.build.modules import Module
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.process import CompileError, compile_plainly
from mlgoscope.toolchain.workplaces import workplace_for

# These name what the source needs, so a failure there is the build's to mend. They also differ
# from file to file, and the rest do not, so few questions serve a whole build.
_NEVER_DROPPED = re.compile(r"@.*|-[IDU].*|-i[a-z]+.*|-main-file-name|-fthinlto-index=.*")
_ACCEPTED = re.compile(r"-O[0-3sz]|-w|-g|-x.*|-cc1|-emit-obj|--?target.*|-triple")


class FlagJudge:
    """Finds the flags that one clang rejects, and remembers its verdicts."""

    def __init__(self, clang: Clang, extra_flags: Sequence[str]) -> None:
        """The user's `extra_flags` always stay, but may bear on the others, as --target does."""
        self._clang, self._extra_flags = clang, tuple(extra_flags)
        self._verdicts: dict[object, list[Option]] = {}

    def rejected(self, module: Module) -> list[Option]:
        options = [o for o in module.options if not _NEVER_DROPPED.fullmatch(bare(o)[0])]
        key = (module.compiler, module.path.suffix, *options)
        if key not in self._verdicts:
            self._verdicts[key] = self._ask(module, options)
        return self._verdicts[key]

    def accepts(self, module: Module, options: Sequence[Option]) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            empty = Path(scratch, f"empty{module.path.suffix}")
            empty.touch()
            trial = replace(
                module, flags=(*words_of(options), *self._extra_flags), source=str(empty)
            )
            try:
                with workplace_for(self._clang, trial) as folder:
                    compile_plainly(self._clang.command_for(trial, Path(scratch, "o")), folder)
            except CompileError:
                return False
        return True

    def _ask(self, module: Module, options: list[Option]) -> list[Option]:
        rejected = [option for option in options if not _ACCEPTED.fullmatch(option[0])]

        def accepted_with(tried: list[Option]) -> bool:
            return self.accepts(module, [o for o in options if o in tried or o not in rejected])

        if not rejected or accepted_with(rejected) or not accepted_with([]):
            return []
        for _ in range(2):  # A flag may need a later one, as -mthumb needs its target.
            for option in list(rejected):
                if accepted_with([option]):
                    rejected = [other for other in rejected if other != option]
        return rejected
