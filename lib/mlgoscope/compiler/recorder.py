"""Record a build, file by file."""

from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mlgoscope.advisors import GENERIC, INLINER, Advisor, advisor_named
from mlgoscope.advisors.inliner import UNCAPPED_FLAG
from mlgoscope.compiler.builds import Build, units_of
from mlgoscope.compiler.clang import find_clang
from mlgoscope.compiler.executors import executor, job_count
from mlgoscope.compiler.jobs import Job, summary
from mlgoscope.compiler.recording import MANIFEST, Recording
from mlgoscope.core.errors import MlgoscopeError, first_line, listing, warn_all
from mlgoscope.core.files import StrPath, reporting_os_errors
from mlgoscope.core.progress import tracked
from mlgoscope.corpus.readers.companions import (
    RECORDING_FORMAT,
    RECORDING_VERSION,
    is_recording,
    recording_fields,
)
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model


def record(
    build: Build,
    output: StrPath,
    policy: ModelSource | None = None,
    *,
    advisor: str | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    keep_objects: bool = False,
) -> Recording:
    """Compile a build with a policy deciding, or the heuristic, and log every decision in `output`.

    `build` is a compile_commands.json, a bitcode corpus, or a list of one command's words.
    """
    model = None if policy is None else load_model(policy)
    chosen = _advisor_of(model, advisor)
    units = units_of(build, flags if model else ["-mllvm", UNCAPPED_FLAG, *flags])
    examples = {unit.compiler: unit for unit in units}
    compilers = {name: find_clang(clang, unit) for name, unit in examples.items()}
    folder = Path(output).absolute()
    work = [
        Job(unit, compilers[unit.compiler], chosen.name, model, folder, keep_objects)
        for unit in units
    ]
    recording = _run_jobs(work, job_count(jobs), scheduler)
    warn_all(recording.warnings)
    return recording


def _advisor_of(model: Model | None, name: str | None) -> Advisor:
    advisor = advisor_named(name) if name else model.advisor if model else INLINER
    if model is None:
        if advisor.default is None:
            raise MlgoscopeError(
                f"LLVM reports no heuristic answer for {advisor.name}, so recording it needs a"
                " policy."
            )
        return advisor
    if advisor is GENERIC or (
        model.advisor is not advisor and (model.advisor is not GENERIC or model.used_inputs)
    ):
        wanted = "one of LLVM's advisors" if advisor is GENERIC else f"the {advisor.name} advisor"
        raise MlgoscopeError(
            f"{model.name} is a policy of the {model.advisor.name} kind, so it cannot answer for"
            f" {wanted}."
        )
    unread = {spec.name for spec in model.inputs if spec not in model.used_inputs}
    if misfits := [why for name, why in model.misfits.items() if name not in unread]:
        raise MlgoscopeError(
            f"{model.name} does not fit the {advisor.name} advisor: {listing(misfits, 3)}."
        )
    return advisor


def _run_jobs(work: Sequence[Job], jobs: int, scheduler: str | None) -> Recording:
    first = work[0]
    manifest: dict[str, Any] = {
        "format": RECORDING_FORMAT,
        "version": RECORDING_VERSION,
        "advisor": first.advisor,
        "policy": first.policy and {"name": first.policy.name, "digest": first.policy.digest},
        "compiler": listing(sorted({job.clang.version for job in work})),
        "complete": False,
        "modules": [{"module": job.unit.module} for job in work],
    }
    with _claimed(first.folder, manifest):
        Recording(first.folder, manifest, work).save()
        done = {job.unit.module: summary(found) for job in work if (found := job.finished())}
        resumed, remaining = len(done), [job for job in work if job.unit.module not in done]
        for line in tracked(_run(remaining, jobs, scheduler), "Compiling", len(remaining)):
            done[line["module"]] = line
        manifest |= {"complete": True, "modules": [done[job.unit.module] for job in work]}
        recording = Recording(first.folder, manifest, work, resumed)
        recording.save()
    if not recording.modules:
        module, message = next(iter(recording.failures.items()))
        raise MlgoscopeError(f"No file compiled. For {module}, clang said:\n{message}")
    return recording


def _run(work: Sequence[Job], jobs: int, scheduler: str | None) -> Iterator[dict[str, Any]]:
    if scheduler is None and min(jobs, len(work)) <= 1:
        yield from (job.run() for job in work)
        return
    with executor(min(jobs, len(work)), scheduler) as pool:
        for future in as_completed([pool.submit(job.run) for job in work]):
            try:
                yield future.result()
            except MlgoscopeError:
                raise
            except Exception as error:  # The pool's and Dask's ways of losing a worker.
                raise MlgoscopeError(
                    f"A worker was lost ({first_line(error)}). Run again to resume."
                ) from error


@contextmanager
def _claimed(folder: Path, manifest: dict[str, Any]) -> Iterator[None]:
    """Take an empty folder, or one that holds an earlier run of the same recording."""
    with reporting_os_errors(f"record in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        earlier = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).is_file() else b""
        if not is_recording(earlier[:512]) and any(
            not path.name.startswith(".") for path in folder.iterdir()
        ):
            raise MlgoscopeError(f"{folder} holds other files. Record in a new or empty folder.")
        if earlier:
            _refuse_another(recording_fields(earlier, MANIFEST), manifest, folder)
        try:
            with FileLock(folder / ".lock", timeout=0):
                for leftover in folder.rglob(".*.partial"):
                    leftover.unlink()
                yield
        except Timeout:
            raise MlgoscopeError(f"Another run is recording in {folder}.") from None


def _refuse_another(earlier: dict[str, Any], manifest: dict[str, Any], folder: Path) -> None:
    def decider(fields: dict[str, Any]) -> tuple[str, str | None]:
        return fields["advisor"], fields["policy"] and fields["policy"]["digest"]

    if decider(earlier) != decider(manifest):
        name = earlier["policy"]["name"] if earlier["policy"] else "the heuristic"
        raise MlgoscopeError(
            f"{folder} holds a recording in which {name} decided. Record in another folder."
        )
    wanted = {module["module"] for module in manifest["modules"]}
    if others := [
        m["module"]
        for m in earlier["modules"]
        if m["module"] not in wanted and (folder / f"{m['module']}.log").exists()
    ]:
        raise MlgoscopeError(
            f"{folder} holds logs that are not of this build ({listing(others, 3)}). Remove them,"
            " or record in another folder."
        )
