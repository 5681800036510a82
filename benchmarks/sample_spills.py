"""`sample-spills` against LLVM's heuristic at -O2: its spill cost, and real run times."""

import json
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import mlgoscope as ms
from benchmarks.measuring import Figure, folder
from sample_models.scripts.tuned import VALIDATION

_DRIVERS = Path(__file__).with_name("drivers")
_LINK = "clang-22 {objects} -lm -ldl -o {output}"


def run(scratch: Path) -> Iterator[Figure]:
    sources = folder("MLGOSCOPE_TEST_SOURCES")
    evaluation = ms.evaluate(
        "sample-spills", [sources / each for each in VALIDATION], flags=["-O2"]
    )
    (total,) = evaluation.totals().to_dict("records")
    each = [
        f"{name} {trial.spill_cost}"
        for name, trial in zip(VALIDATION, evaluation.results, strict=True)
    ]
    work = "`sample-spills`, the validation projects'"
    yield Figure(
        f"{work} spill cost", total["spill_percent"], ". ".join(each), at_most=-4, unit="%"
    )
    yield Figure.of_sizes(f"{work} size", total["baseline_bytes"], total["policy_bytes"], 0.5)

    text = shlex.quote(str(_joined_sources(sources / "lua", scratch / "text")))
    for project, arguments in (
        ("lua", shlex.quote(str(_DRIVERS / "work.lua"))),
        ("zlib", f"< {text}"),
        ("bzip2", f"< {text}"),
    ):
        (trial,) = ms.evaluate(
            "sample-spills",
            _with_driver(sources / project, scratch),
            run=f"{{output}} {arguments}",
            flags=["-O2"],
            exclude="*luac.c",
            link=_LINK,
        ).results
        assert trial.run and trial.run.ok, f"{project} fails under sample-spills: {trial.run}"
        basis = f"{trial.run}; spill cost {trial.spill_cost}"
        yield Figure(
            f"`sample-spills`, {project}'s CPU time", trial.run.percent or 0, basis, unit="%"
        )


def _joined_sources(project: Path, path: Path) -> Path:
    """Something to compress."""
    path.write_bytes(b"".join(map(Path.read_bytes, sorted(project.glob("src/*.c")))))
    return path


def _with_driver(project: Path, scratch: Path) -> Path:
    """A library's database, with a program that sends its input through the library and back."""
    driver = _DRIVERS / f"{project.name}.c"
    if not driver.exists():
        return project
    home = scratch / project.name
    home.mkdir()
    shutil.copy(driver, home / "driver.c")
    words = ["clang-22", f"-I{project}", "-c", "driver.c"]
    entries = json.loads((project / "compile_commands.json").read_text())
    entries.append({"directory": str(home), "file": "driver.c", "arguments": words})
    (home / "compile_commands.json").write_text(json.dumps(entries))
    return home
