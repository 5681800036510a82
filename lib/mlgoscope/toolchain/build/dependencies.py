"""Read the Makefile rule in which clang lists the files that a compile read."""

import os
import re
from pathlib import Path


def dependencies_in(rule: Path) -> list[str]:
    text = os.fsdecode(rule.read_bytes()).partition(": ")[2] if rule.exists() else ""
    words = re.findall(r"(?:\\[ #]|[^\s\\])+", text)
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
