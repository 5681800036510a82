"""The walkthrough's steps, as its page gives them."""

import re
import subprocess
from dataclasses import dataclass

from tests.support import ROOT

PAGE = ROOT / "docs/walkthrough.md"


def work_folder(parent):
    """An empty folder beside the samples, as at the top of a checkout."""
    (parent / "sample_models").symlink_to(ROOT / "sample_models")
    (parent / "work").mkdir()
    return parent / "work"


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


@dataclass(frozen=True)
class Step:
    commands: str
    quoted: list[str]
    """The lines of output that the page shows."""

    def run(self, folder, environment, statuses=(0,)):
        finished = subprocess.run(
            ["/bin/sh", "-ec", self.commands],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert finished.returncode in statuses, finished.stdout + finished.stderr
        return finished

    def missing_from(self, output):
        """Columns widen with their contents, so runs of spaces count as one."""
        printed = " ".join(output.split())
        return [line for line in self.quoted if " ".join(line.split()) not in printed]


def steps():
    """By their titles, in order."""
    _, *sections = re.split(r"^## \d+\. ", PAGE.read_text(), flags=re.M)
    return {
        section.partition("\n")[0]: Step(
            "".join(blocks(section, "sh")), "".join(blocks(section, "text")).splitlines()
        )
        for section in sections
    }
