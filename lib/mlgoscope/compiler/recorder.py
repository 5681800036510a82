"""Record a build, file by file."""

from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from mlgoscope.advisors import DEFAULT_ADVISOR, Advisor, AdvisorSource, load_advisor
from mlgoscope.compiler.builds import Build, units_of
from mlgoscope.compiler.clang import find_clang
from mlgoscope.compiler.executors import executor, job_count
from mlgoscope.compiler.jobs import Job
from mlgoscope.compiler.recording import Recording
from mlgoscope.core.errors import MlgoscopeError, first_line, listing, warn_all
from mlgoscope.core.files import StrPath, reporting_os_errors
from mlgoscope.core.progress import tracked
from mlgoscope.corpus import recording_format
from mlgoscope.corpus.recording_format import MANIFEST, Manifest, ModuleState, Pending, PolicyName
from mlgoscope.models.loading import ModelSource, load_model
from mlgoscope.models.model import Model


def record(
    build: Build,
    output: StrPath,
    policy: ModelSource | None = None,
    *,
    advisor: AdvisorSource | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    keep_objects: bool = False,
) -> Recording:
    """Compile a build with a policy deciding, and log every decision.

    Args:
        build: A compile_commands.json, a bitcode corpus, or a list of one command's words.
        output: The folder for the logs. Recording into it again resumes.
        policy: Who decides. By default, LLVM's heuristic.
        advisor: A name or a TOML file. By default, the policy's.
        clang: A compiler to use in place of the build's.
        flags: Added to every command.
        jobs: Files at a time. By default, one for each processor.
        scheduler: The address of a Dask cluster to spread the files over.
        keep_objects: Whether to keep each object beside its log.

    Returns:
        A `Recording`, with the sizes and the logs.

    Example:
        >>> recording = ms.record(["clang", "-Oz", "-c", "emitter.c"], "logs", "always-inline")
        >>> recording.policy_bytes > recording.heuristic_bytes
        True
    """
    model = None if policy is None else load_model(policy, advisor)
    chosen = _advisor_of(model, advisor)
    if model is None and chosen.heuristic:
        flags = ["-mllvm", chosen.heuristic.uncapping_flag, *flags]
    units = units_of(build, flags)
    examples = {unit.compiler: unit for unit in units}
    compilers = {name: find_clang(clang, unit, chosen) for name, unit in examples.items()}
    folder = Path(output).absolute()
    work = [
        Job(unit, compilers[unit.compiler], chosen, model, folder, keep_objects) for unit in units
    ]
    recording = _run_jobs(work, job_count(jobs), scheduler)
    warn_all(recording.warnings)
    return recording


def _advisor_of(model: Model | None, named: AdvisorSource | None) -> Advisor:
    advisor = model.advisor if model else load_advisor(named or DEFAULT_ADVISOR)
    if not advisor.channel_flags:
        raise MlgoscopeError(
            f"No compiler can be made to ask the {advisor.name} advisor. Name the advisor, or give"
            " its file the channel_flags that make your compiler ask."
        )
    if model is None:
        if advisor.heuristic is None:
            raise MlgoscopeError(
                f"LLVM reports no heuristic answer for {advisor.name}, so recording it needs a"
                " policy."
            )
        return advisor
    unread = {spec.name for spec in model.inputs if spec not in model.used_inputs}
    if misfits := [why for name, why in model.misfits.items() if name not in unread]:
        raise MlgoscopeError(
            f"{model.name} does not fit the {advisor.name} advisor: {listing(misfits, 3)}."
        )
    return advisor


def _run_jobs(work: Sequence[Job], jobs: int, scheduler: str | None) -> Recording:
    first = work[0]
    manifest = Manifest(
        first.advisor.name,
        PolicyName(first.policy.name, first.policy.digest) if first.policy else None,
        listing(sorted({job.clang.version for job in work})),
        complete=False,
        modules=[Pending(job.unit.module) for job in work],
    )
    with _claimed(first.folder, manifest):
        recording_format.write(manifest, first.folder / MANIFEST)
        done: dict[str, ModuleState] = {
            job.unit.module: found.state for job in work if (found := job.finished())
        }
        resumed, remaining = len(done), [job for job in work if job.unit.module not in done]
        for state in tracked(_run(remaining, jobs, scheduler), "Compiling", len(remaining)):
            done[state.module] = state
        manifest = replace(manifest, complete=True, modules=[done[job.unit.module] for job in work])
        recording_format.write(manifest, first.folder / MANIFEST)
    recording = Recording(first.folder, manifest, work, resumed)
    if not recording.modules:
        module, message = next(iter(recording.failures.items()))
        raise MlgoscopeError(f"No file compiled. For {module}, clang said:\n{message}")
    return recording


def _run(work: Sequence[Job], jobs: int, scheduler: str | None) -> Iterator[ModuleState]:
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
def _claimed(folder: Path, manifest: Manifest) -> Iterator[None]:
    """Take an empty folder, or one that holds an earlier run of the same recording."""
    with reporting_os_errors(f"record in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        earlier = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).is_file() else b""
        if not recording_format.is_recording(earlier[:512]) and any(
            not path.name.startswith(".") for path in folder.iterdir()
        ):
            raise MlgoscopeError(f"{folder} holds other files. Record in a new or empty folder.")
        if earlier:
            _refuse_another(recording_format.read(Manifest, earlier, MANIFEST), manifest, folder)
        try:
            with FileLock(folder / ".lock", timeout=0):
                for leftover in folder.rglob(".*.partial"):
                    leftover.unlink()
                yield
        except Timeout:
            raise MlgoscopeError(f"Another run is recording in {folder}.") from None


def _refuse_another(earlier: Manifest, manifest: Manifest, folder: Path) -> None:
    def decider(of: Manifest) -> tuple[str, str | None]:
        return of.advisor, of.policy.digest if of.policy else None

    if decider(earlier) != decider(manifest):
        name = earlier.policy.name if earlier.policy else "the heuristic"
        raise MlgoscopeError(
            f"{folder} holds a recording in which {name} decided. Record in another folder."
        )
    others = {state.module for state in earlier.modules} - {s.module for s in manifest.modules}
    if logged := sorted(module for module in others if (folder / f"{module}.log").exists()):
        raise MlgoscopeError(
            f"{folder} holds logs that are not of this build ({listing(logged, 3)}). Remove them,"
            " or record in another folder."
        )
