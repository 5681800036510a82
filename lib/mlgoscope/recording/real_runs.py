"""Run the user's own command with someone deciding, and measure the files that it leaves."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.files import reporting_os_errors
from mlgoscope.corpus.recording_format import Failed, Size
from mlgoscope.recording.baselines import Baseline
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.fingerprints import Reading
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.jobs import Job, Outcome
from mlgoscope.recording.measurement import Measurement
from mlgoscope.recording.objects import Objects
from mlgoscope.recording.target_change import Linked, TargetChange
from mlgoscope.recording.targets import link_all
from mlgoscope.toolchain.binaries.sizes import has_known_format
from mlgoscope.toolchain.build.targets import Target
from mlgoscope.toolchain.capturing.capture import CapturedBuild
from mlgoscope.toolchain.capturing.left_files import LeftFiles
from mlgoscope.toolchain.capturing.products import SeenLink, SeenObject
from mlgoscope.toolchain.capturing.runs import Run, spelled
from mlgoscope.toolchain.capturing.steps import Work
from mlgoscope.toolchain.capturing.strangers import Strangers
from mlgoscope.toolchain.channel import Exchange
from mlgoscope.toolchain.deciders import scripted_in_turn
from mlgoscope.toolchain.process import CompileError, gist
from mlgoscope.toolchain.steps import UNMEASURED, size_of


def run_command(build: CapturedBuild, jobs: Sequence[Job], workers: Workers) -> CompiledBuild:
    """`jobs` are those of the modules that count. They say who decides."""
    began, command, policy = time.time_ns(), build.command, jobs[0].policy
    plain = build.memo.get("plain files", partial(_file_sizes, build, build.plain))
    deciding = _Deciding(build, jobs, plain)
    run = command.new_run(command.copies.fresh(), deciding)
    with command.copies.holding(run.tree):
        who = policy.name if policy else "the heuristic"
        command.build(run, f"Building with {who} deciding", build.plain.steps)
        if not (run.steps or run.failure):
            raise MlgoscopeError(
                "The command compiled nothing when it was run again, in a fresh copy. It must keep"
                " what it builds inside the folder."
            )
        decided = {} if run.failure else _file_sizes(build, run)
        problems = build.problems | ({} if run.failure else dict(_problems(build, run)))
    if run.failure and policy is None:
        raise MlgoscopeError(f"The command worked once, but not again: {_failure(build, run)}")
    outcomes = _of_modules(build, jobs, deciding, workers, is_whole=not run.failure)
    objects = Objects(
        {name: each.plain_object for name, each in outcomes.items()},
        {name: each.decided_object for name, each in outcomes.items()},
    )
    libraries = [target for target in build.targets if target.assumed]
    plain = plain | link_all(build, libraries, objects.plain, workers.count)
    if not run.failure:
        decided |= link_all(build, libraries, objects.decided, workers.count, jobs[0].link)

    def change(target: Target) -> TargetChange:
        if target.name in problems:
            return TargetChange.unchanged(target, CompileError(problems[target.name]))
        before = TargetChange.unchanged(target, plain[target])
        after = decided.get(target, CompileError("The command failed."))
        return before.linked_as(after) if before.before else before

    failure = _failure(build, run) if run.failure else None
    logged = {job.module.name: outcomes[job.module.name] for job in jobs} | deciding.links
    return CompiledBuild(
        policy,
        {name: each for name, each in logged.items() if each.encoded_record or each.failure},
        Measurement(build, objects, list(map(change, build.targets)), failure),
        BuildInputs([], build.files, began),
        jobs,
        run,
    )


class _Deciding:
    """Runs each step of the command, and logs those that count."""

    def __init__(
        self, build: CapturedBuild, jobs: Sequence[Job], plain: Mapping[Target, Linked]
    ) -> None:
        self._build, self._any_job = build, replace(jobs[0], script=())
        self._jobs = {build.seen[job.module.name]: job for job in jobs}
        self._left_out = {x for name, x in build.seen.items() if name not in build.chosen}
        self._plain_links = {t.recipe.output: s for t, s in plain.items() if isinstance(s, Size)}
        self.modules: dict[str, Outcome] = {}
        self.links: dict[str, Outcome] = {}

    def __call__(self, work: Work) -> None:
        products, step = self._build.plain.products, work.step
        twins = [products.twin_of(each.module) for each in work.sources]
        link = self._build.deciding_links.get(step.output)
        if not (twins or work.is_lto) or (twins and self._left_out.issuperset(twins)):
            step.plain()
        elif self._left_out.intersection(twins):
            raise MlgoscopeError(
                f"--only and --exclude cannot part the sources of one command: {spelled(work)}"
            )
        elif work.is_logged_alone and twins[0] and twins[0] in self._jobs:
            self._log_module(self._jobs[twins[0]], twins[0], work)
        elif link and not twins and step.output in self._plain_links:
            plain = Baseline(b"", self._plain_links[step.output])
            self.links[link] = self._any_job.decided(link, step, plain)
        else:
            self._ask_unlogged(work, twins)

    def _ask_unlogged(self, work: Work, twins: Sequence[SeenObject | None]) -> None:
        """A command may compile several sources, and each has its own script."""
        scripts = [
            self._jobs[twin].script if twin and twin in self._jobs else ()
            for source, twin in zip(work.sources, twins, strict=True)
            if not source.module.is_assembly  # No inliner sees it, so it takes no turn.
        ]
        job, step, exchange = self._any_job, work.step, Exchange()
        if any(scripts) and (policy := job.decider()):
            decide = scripted_in_turn(scripts, exchange, policy)
            step.ask(decide, flags=step.for_llvm(job.llvm_flags), exchange=exchange)
        else:
            job.ask(step)

    def _log_module(self, job: Job, twin: SeenObject, work: Work) -> None:
        name = job.module.name
        size = UNMEASURED if job.module.is_crate else size_of(twin.content, twin.remarks)
        try:
            self.modules[name] = job.decided(name, work.step, Baseline(twin.content, size))
        except CompileError as error:
            failure = Failed(name, self._build.as_users(str(error)), by_policy=True)
            self.modules[name] = Outcome(name, Reading(), twin.content, failure=failure)
            raise


def _of_modules(
    build: CapturedBuild, jobs: Sequence[Job], deciding: _Deciding, workers: Workers, is_whole: bool
) -> dict[str, Outcome]:
    """Of all that the targets need. A source that shared its command with others, or with a link,
    is compiled again by itself, for its log and its object."""
    policy, outcomes = jobs[0].policy, dict(deciding.modules)
    again: list[Callable[[], Outcome]] = []
    for job in (*jobs, *(Job.of(build, each, policy) for each in build.supporting)):
        name, plain = job.module.name, build.seen[job.module.name].content
        if name in outcomes:
            continue
        if is_whole and name in build.chosen and not job.module.is_crate:
            again.append(job.run)
        elif plain:
            outcomes[name] = Outcome(name, Reading(), plain, plain)
        else:
            again.append(job.plain)
    done = workers.results("Compiling the rest" if again else None, again)
    return outcomes | {each.module: each for each in done}


def _file_sizes(build: CapturedBuild, run: Run) -> dict[Target, Linked]:
    """Of the run's tree, which lies at the copies' path. A static library has none of its own."""
    copies = build.command.copies
    left = LeftFiles(copies, run.products)

    def size(target: Target) -> Linked:
        path = copies.path / target.name
        if not path.is_file() or copies.is_as_copied(path):
            return CompileError("The command did not leave it.")
        content = path.read_bytes()
        if not has_known_format(content):
            return Size(len(content), 0, {}, file_bytes=len(content))
        remarks = (each.remarks for each in left.sources_of(path) if isinstance(each, SeenLink))
        try:
            return size_of(content, b"".join(remarks), is_target=True)
        except CompileError as error:
            return error

    with reporting_os_errors("read what the command left"):
        return {target: size(target) for target in build.targets if not target.assumed}


def _problems(build: CapturedBuild, run: Run) -> Iterator[tuple[str, str]]:
    """An old object may be the plain run's to the byte, and so show only in this one."""
    copies = build.command.copies
    left, strangers = LeftFiles(copies, run.products), Strangers(copies, run.products)
    with reporting_os_errors("read what the command left"):
        for target in build.targets:
            path = copies.path / target.name
            is_left = path.is_file() and not copies.is_as_copied(path)
            if is_left and (problem := strangers.problem_in(left.sources_of(path))):
                yield target.name, problem


def _failure(build: CapturedBuild, run: Run) -> str:
    """The last compile or link that failed only in this run, or else the end of the output."""
    expected = {spelled(work) for work, _ in build.plain.failed_steps}
    for work, message in reversed(run.failed_steps):
        if spelled(work) not in expected and gist(message) in run.last_lines:
            return f"`{build.as_users(spelled(work))}` fails: {gist(message)}"
    return f"the command {run.failure}. Its output ends:\n{run.last_lines}"
