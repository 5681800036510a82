"""The docs' examples run, their links lead somewhere, and their tables are the code's."""

import os
import re
import sys
from pathlib import Path

import pytest

from mlgoscope.checks.checking import CHECKS
from mlgoscope.core import limits
from tests.product.walkthrough import PAGE, blocks
from tests.support import ROOT, run

DOCS = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "sample_models/README.md"]
SHELLS = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}
EXAMPLES = {
    f"{doc.name} {language}": [*shell, "\n".join(found)]
    for doc in sorted(set(DOCS) - {PAGE})  # The walkthrough has a test of its own.
    for language, shell in SHELLS.items()
    if (found := blocks(doc.read_text(), language))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_run(name, tmp_path, new_python):
    (tmp_path / "sample_models").symlink_to(ROOT / "sample_models")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run(*EXAMPLES[name], cwd=tmp_path, env=os.environ | {"PATH": path})


def test_links_lead_somewhere():
    for doc in DOCS:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", doc.read_text()):
            target = doc.parent / file if file else doc
            assert target.exists(), (doc, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_check_is_listed():
    text = (ROOT / "docs/command-line.md").read_text()
    listed = re.findall(r"^\| `(.*?)` \| (error|warning|note) ", text, re.M)
    assert set(listed) == {(check.code, check.severity) for check in CHECKS}


def test_every_limit_is_listed():
    text = (ROOT / "docs/formats.md").read_text()
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            amount = f"{limit.most >> 20:,} MiB" if limit.unit == "bytes" else f"{limit.most:,}"
            assert f"{limit.what[1:]} | {amount}" in text
