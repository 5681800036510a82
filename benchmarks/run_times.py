"""Whether `evaluate --run` finds a slowdown that is there, and none where there is none."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure
from mlgoscope.evaluation.run_times import RunTime

TRIES = 20

# Only where `is_known` is inlined does the compiler know its argument.
_PROBE = """
int is_known(int x) { return __builtin_constant_p(x); }
int was_inlined(void) { return is_known(1); }
"""
_MAIN = """
int was_inlined(void);
int main(int count, char **words) {
  if (count > 1) return was_inlined();
  volatile unsigned long state = 1;
  for (long n = STEPS; n; n--) state = state * 6364136223846793005 + 1442695040888963407;
}
"""


def run(scratch: Path) -> Iterator[Figure]:
    slower = _run_time(_program(scratch / "slower", "was_inlined() ? 40000000 : 48000000"))
    work = "`--run` on a program with a fifth more work: the interval's low end"
    yield Figure(work, slower.low or 0, str(slower), at_least=10, unit="%")

    build = _program(scratch / "same", "10000000")
    tries = [_run_time(build) for _ in range(TRIES)]
    quiet = sum(str(each).startswith("no measurable difference") for each in tries)
    work = "`--run` on programs that differ in code that never runs: tries that claim no change"
    yield Figure(work, quiet, f"of {TRIES}", at_least=18, unit="")


def _program(folder: Path, steps: str) -> Path:
    folder.mkdir()
    sources = {"probe.c": _PROBE, "main.c": _MAIN.replace("STEPS", steps)}
    for name, text in sources.items():
        (folder / name).write_text(text)
    entries = [{"directory": ".", "file": n, "command": f"clang-22 -Oz -c {n}"} for n in sources]
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder


def _never(features: Mapping[str, object]) -> int:
    return 0


def _run_time(build: Path) -> RunTime:
    (trial,) = ms.evaluate(
        _never, build, run="{output}", link="clang-22 {objects} -o {output}"
    ).results
    assert trial.run
    return trial.run
