"""Find a source that the build generates from one of its own programs or libraries.

We never run such a step, so the source still describes the file that was built before, as a table
of its addresses does. A policy's program may then fail, by no fault of the policy.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from mlgoscope.toolchain.build.link_commands import link_command
from mlgoscope.toolchain.build.shell import located
from mlgoscope.toolchain.build.systems import actions_in, build_folder, generators_in


def generated_from_a_target(build: Path, sources: Iterable[str]) -> str | None:
    """A clause that names the first such source or header, and the target that it comes from."""
    if not (folder := build_folder(build)):
        return None
    linked = {link.output for link in map(link_command, actions_in(folder)) if link}
    seen: set[Path] = set()
    with generators_in(folder) as read_to_make:
        for source in sorted({located(folder, name) for name in sources}):
            pending = [source]
            while pending:
                if (path := pending.pop()) in linked:
                    names = (os.path.relpath(each, folder) for each in (source, path))
                    return " is generated from ".join(names)
                if path not in seen:
                    seen.add(path)
                    pending += read_to_make(path)
    return None
