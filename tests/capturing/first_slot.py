"""Runs a clang, and answers each of its evictions with the first legal slot."""

import json
import math
import os
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

WIDTHS = {"int64_t": 8, "int32_t": 4, "float": 4}


def answer(base):
    with Path(f"{base}.in").open("wb", 0) as replies, Path(f"{base}.out").open("rb") as questions:
        features = json.loads(questions.readline())["features"]
        lengths = {f["name"]: WIDTHS[f["type"]] * math.prod(f["shape"]) for f in features}
        for line in questions:
            if "observation" in json.loads(line):
                row = {name: questions.read(length) for name, length in lengths.items()}
                questions.readline()
                mask = list(memoryview(row["mask"]).cast("q"))
                replies.write(struct.pack("q", mask.index(1)))


with tempfile.TemporaryDirectory() as folder:
    base = f"{folder}/channel"
    os.mkfifo(f"{base}.in")
    os.mkfifo(f"{base}.out")
    threading.Thread(target=answer, args=[base], daemon=True).start()
    options = "-regalloc-enable-advisor=release", f"-regalloc-evict-interactive-channel-base={base}"
    flags = [word for option in options for word in ("-mllvm", option)]
    sys.exit(subprocess.call([*sys.argv[1:], "-Qunused-arguments", *flags]))
