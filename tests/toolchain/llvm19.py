"""Stands between clang 22 and its host, and misplaces the default as LLVM 19 does."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

FLAG = "-inliner-interactive-channel-base="


def relay(inner, outer):
    with (
        Path(f"{inner}.out").open("rb") as questions,
        Path(f"{outer}.out").open("wb", 0) as relayed,
    ):
        header = questions.readline()
        relayed.write(header)
        names = [feature["name"] for feature in json.loads(header)["features"]]
        blocks = 8 * names.index("callee_basic_block_count")
        for line in questions:
            if b"observation" in line:
                payload = bytearray(questions.read(8 * len(names) + 1))
                payload[blocks : blocks + 8], payload[-9:-1] = payload[-9:-1], bytes(8)
                line += payload
            relayed.write(line)


arguments = sys.argv[1:]
if "-inliner-interactive-include-default" in arguments:
    outer = next(word for word in arguments if word.startswith(FLAG)).removeprefix(FLAG)
    inner = f"{outer}-inner"
    os.mkfifo(f"{inner}.out")
    Path(f"{inner}.in").symlink_to(f"{outer}.in")
    arguments[arguments.index(FLAG + outer)] = FLAG + inner
    threading.Thread(target=relay, args=(inner, outer), daemon=True).start()
sys.exit(subprocess.call(["clang-22", *arguments]))
