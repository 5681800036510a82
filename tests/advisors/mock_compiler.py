"""Asks about four loops through the channel, notes the answers, and lets clang write the object."""

import json
import struct
import subprocess
import sys
from pathlib import Path

FLAG = "-unroll-channel="

clang, answers, *arguments = sys.argv[1:]
for word in [word for word in arguments if word.startswith(FLAG)]:
    base = word.removeprefix(FLAG)
    del arguments[arguments.index(word) - 1 : arguments.index(word) + 1]
    header = {
        "features": [{"name": "input.1", "type": "float", "port": 0, "shape": [1, 3]}],
        "advice": {"name": "unroll_count", "type": "int64_t", "port": 0, "shape": [1]},
    }
    with Path(f"{base}.out").open("wb", 0) as out, Path(f"{base}.in").open("rb", 0) as replies:
        out.write(json.dumps(header).encode() + b'\n{"context":"f"}\n')
        received = []
        for number, trips in enumerate([35, 5, 25, 15]):
            out.write(b'{"observation":%d}\n%s\n' % (number, struct.pack("3f", trips, 7, 0)))
            received += struct.unpack("q", replies.read(8))
    Path(answers).write_text(json.dumps(received))
sys.exit(subprocess.call([clang, *arguments]))
