"""Make an inliner or an eviction policy for a user's own builds."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from mlgoscope.advisors import INLINER, Advisor, AdvisorSource, load_advisor
from mlgoscope.advisors.columns import ColumnNames
from mlgoscope.advisors.eviction import EVICTION
from mlgoscope.core.errors import MlgoscopeError, counted, listing
from mlgoscope.core.files import StrPath
from mlgoscope.core.numbers import percent_text
from mlgoscope.core.progress import heeding_ctrl_c
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import load_corpus
from mlgoscope.models.loading import ModelSource, load_model, require_features_used
from mlgoscope.models.model import Model
from mlgoscope.models.samples import samples_once_called
from mlgoscope.pricing.subject import Subject, require_priceable
from mlgoscope.recording.cautions import UNCONFIRMED
from mlgoscope.recording.compiling import advisor_of
from mlgoscope.recording.executors import Workers
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.planning import planned
from mlgoscope.recording.spill_cost import CAVEAT, SpillCost
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import TargetChange, size_table
from mlgoscope.toolchain.build.databases import BuildSource
from mlgoscope.toolchain.builds import BuildOptions, Globs, builds_in
from mlgoscope.tuning.folder import EVICTION_START, MOST_GROWTH, Round, TuningFolder
from mlgoscope.tuning.search import Search
from mlgoscope.tuning.workload import Workload

TUNABLE = (INLINER, EVICTION)


@dataclass(frozen=True)
class HeldOut:
    """The modules that were kept out of the fitting, linked by themselves and without LTO."""

    modules: list[str]
    baseline_bytes: int
    policy_bytes: int
    spill_cost: SpillCost | None
    """For eviction, against the start."""

    def to_dict(self) -> dict[str, object]:
        return vars(self) | {"spill_cost": self.spill_cost and self.spill_cost.to_dict()}

    def __str__(self) -> str:
        size = _change(self.baseline_bytes, self.policy_bytes)
        figures = f"spill cost {self.spill_cost}; {size}" if self.spill_cost else size
        return f"{figures} for {listing(self.modules)}"


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Reportable):
    """The best policy that was found. `tune` makes one.

    Attributes:
        model: The tuned policy; None if nothing measured better than the start.
        start: The name of the model that it started from, or "the heuristic".
        baseline_bytes, policy_bytes: The summed size of the targets, at the start and tuned.
        targets: Each with its `name`, `kind`, `baseline_bytes` and `policy_bytes`.
        split: As in a `Recording`, against the start.
        heuristic_bytes: That of the plain build.
        spill_cost: For eviction, as a `Recording` of the tuned policy gives it; else None.
        spill_cost_against_start: The same, with the start in the heuristic's place.
        held_out: The `modules` kept out of the fitting, with their own `baseline_bytes` and
            `policy_bytes`; None if there were too few modules.
        rounds: Each network's `seconds` and `policy_bytes`, earlier runs included.
        corpus: The priced decisions; None if there are none.
        confirmed: With `build_with`, whether the command itself gave these sizes; else None.
    """

    folder: TuningFolder
    model: Model | None
    start: str
    heuristic_bytes: int
    baseline_bytes: int
    policy_bytes: int
    held_out: HeldOut | None
    rounds: list[Round]
    interrupted: bool
    inputs: BuildInputs
    targets: list[TargetChange]
    harms: list[str]
    """Why each round that broke a build was not kept."""
    spill_cost: SpillCost | None
    spill_cost_against_start: SpillCost | None
    compiler_note: str
    confirmed: bool | None = None

    @property
    def split(self) -> Split:
        return Split(self.targets)

    @property
    def corpus(self) -> Corpus | None:
        return load_corpus(self.folder.priced) if self.folder.priced.exists() else None

    def to_frame(self) -> pd.DataFrame:
        """A row for each round."""
        columns = ["seconds", "policy_bytes", "baseline_bytes"]
        columns += ["spill_percent"] if self.spill_cost else []
        return pd.DataFrame(map(asdict, self.rounds), columns=columns)

    def to_dict(self) -> dict[str, object]:
        gain = self.spill_cost_against_start
        return {
            "start": self.start,
            "baseline_bytes": self.baseline_bytes,
            "policy_bytes": self.policy_bytes,
            "heuristic_bytes": self.heuristic_bytes,
            "targets": [each.to_dict("baseline") for each in self.targets],
            "harms": self.harms,
            "model": self.model and str(self.folder.tosa),
            "priced": str(self.folder.priced) if self.folder.priced.exists() else None,
            "held_out": self.held_out and self.held_out.to_dict(),
            "spill_cost": self.spill_cost and self.spill_cost.to_dict(),
            "spill_cost_against_start": gain and gain.to_dict(),
            "rounds": list(map(asdict, self.rounds)),
            "interrupted": self.interrupted,
            "confirmed": self.confirmed,
        }

    def summary(self) -> Iterator[str]:
        rounds = counted(len(self.rounds), "round") + (", then stopped" if self.interrupted else "")
        if self.model:
            headline, *rest = self._gains(rounds)
            yield ". ".join(filter(None, [headline, self.compiler_note]))
            yield from rest
        else:
            outcome = f"so no model was written: {rounds}. More time may find one."
            yield f"Nothing measured {self._aim}, {outcome}"
            if self.spill_cost:
                yield f"The start itself, against the heuristic: {self.spill_cost}"
        if self.harms:
            harmful = counted(len(self.harms), "round")
            yield f"Not kept: {harmful} that broke the build. In the last, {self.harms[-1]}."
        if self.confirmed is not None:
            yield "Your command was run again for these sizes." if self.confirmed else UNCONFIRMED

    @property
    def _aim(self) -> str:
        if not self.spill_cost:
            return f"smaller than {self.start} ({self.baseline_bytes:,} bytes linked)"
        has_gained = self.start == EVICTION_START and any(each.cost < 0 for each in self.rounds)
        rivals = f"both {self.start} and the heuristic" if has_gained else self.start
        return f"a lower spill cost than {rivals} with code at most {MOST_GROWTH:.1%} larger"

    def _gains(self, rounds: str) -> Iterator[str]:
        change = _change(self.baseline_bytes, self.policy_bytes)
        if gain := self.spill_cost_against_start:
            yield f"Spill cost against the start, {self.start}: {gain}; {rounds}"
            yield f"Spill cost against the heuristic: {self.spill_cost}"
            yield CAVEAT
            yield f"Linked: {change} against {self.start}"
        else:
            yield f"Linked: {change} against {self.start}; {rounds}"
        if self.heuristic_bytes != self.baseline_bytes:
            yield f"Against the heuristic: {_change(self.heuristic_bytes, self.policy_bytes)}"
        if held := self.held_out:
            yield f"Kept out of the fitting, as a sign of how it will do on new code: {held}"
        else:
            yield "There were too few modules to keep some out, so this says nothing of other code."

    def _report(self) -> Iterator[Block]:
        headline, *rest = self.summary()
        yield Heading(headline)
        yield from self.inputs.notice()
        if self.model and len(self.targets) > 1:
            yield size_table(self.targets, "start")
        yield from self.split.paragraph()
        yield from rest
        if self.model:
            yield f"The policy is in {self.folder.tosa} and {self.folder.onnx.name}."
        elif self.folder.tosa.exists():
            yield f"{self.folder.tosa} was kept earlier, but does not help these builds now."
        if self.folder.priced.exists():
            yield f"All runs' priced decisions are a corpus: {self.folder.priced}."


def tune(
    builds: BuildSource | Sequence[BuildSource],
    output: StrPath,
    model: ModelSource | None = None,
    *,
    advisor: AdvisorSource | None = None,
    features: ColumnNames | None = None,
    minutes: float = 5,
    seed: int = 0,
    on_round: Callable[[Round], object] | None = None,
    clang: str | None = None,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    only: Globs = (),
    exclude: Globs = (),
    link: str | None = None,
    target: str | Sequence[str] = (),
    build_with: str | None = None,
) -> Tuning:
    """Fit a policy to these builds by real compiles: an inliner to their linked size, or an
    eviction policy to their spill cost.

    Args:
        builds: One build or several, each as for `record`.
        output: The folder for the policy and the priced decisions. Tuning in it again resumes.
        model: The policy to start from. By default LLVM's heuristic for an inliner, and
            `sample-spills` for eviction.
        advisor: "inliner" or "eviction". By default the model's, and without one the inliner.
        features: As for `load_model`.
        minutes: How long to go on. Ctrl-C stops sooner, and keeps the best so far.
        seed: For the choice of decisions, of held-out modules, and of first weights.
        on_round: Called with each round's `seconds` and `policy_bytes`; `print` will do.
        clang, flags, jobs, scheduler, only, exclude, link, target, build_with: As for `record`.

    Returns:
        A `Tuning`, whose `model` is None if nothing measured better than the start.

    Example:
        >>> command = ["clang", "-Oz", "-c", "emitter.c"]
        >>> tuning = ms.tune(command, "tuned", "always-inline", minutes=0.05)
        >>> tuning.policy_bytes <= tuning.baseline_bytes
        True
    """
    if not 0 < minutes < math.inf:
        raise MlgoscopeError("The minutes must be a number above 0.")
    if seed < 0:
        raise MlgoscopeError("The seed cannot be negative.")
    start = None if model is None else load_model(model, advisor, features=features)
    require_features_used([start], features)
    if start and start.advisor.is_generic:
        start = load_model(start, INLINER)
    if isinstance(model, str):
        start = _as_begun(model, TuningFolder(Path(output))) or start
    tuned = start.advisor if start else load_advisor(advisor or INLINER)
    if tuned not in TUNABLE:
        raise MlgoscopeError(
            f"Only the inliner and eviction can be tuned, and not the {tuned.name} advisor."
        )
    options = BuildOptions(clang, flags, only, exclude, link, target, build_with)
    plan = TuningPlan(builds_in(builds), Path(output), tuned, start, options, seed, jobs, scheduler)
    return plan.run(lambda: minutes, on_round or (lambda done: None))


@dataclass(frozen=True)
class TuningPlan:
    """What `tune` was asked for, but for the time that it may take."""

    sources: Sequence[BuildSource]
    output: Path
    advisor: Advisor
    start: Model | None
    """None for the advisor's default."""
    options: BuildOptions
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    def run(self, minutes: Callable[[], float], on_round: Callable[[Round], object]) -> Tuning:
        """`minutes` is asked again at each step, so that a page can give it more or fewer."""
        began, folder, interrupted = time.time(), TuningFolder(self.output), False
        with ExitStack() as stack:
            workers = stack.enter_context(Workers(self.jobs, self.scheduler))
            start = self.start or (load_model(EVICTION_START) if self.advisor is EVICTION else None)
            advisor = advisor_of(start) if start else self.advisor
            builds = planned(self.sources, advisor, self.options, workers)
            require_priceable(builds)
            stack.enter_context(folder.claimed(start, advisor.name, Subject.of(builds)))
            repeated = Workload([build.repeated for build in builds], workers)
            search = Search(repeated, folder, start, self.seed)
            confirmed = False if builds[0].is_real else None
            try:
                with heeding_ctrl_c():
                    for done in search.rounds(began, lambda: began + 60 * minutes()):
                        on_round(done)
                    if builds[0].is_real:
                        search.confirm(Workload(builds, workers))
                        confirmed = True
            except KeyboardInterrupt:
                interrupted = True
        cost, start_cost = search.best.spill_cost, search.baseline.spill_cost
        return Tuning(
            folder,
            None if search.best is search.baseline else load_model(folder.tosa),
            search.start.name if search.start else "the heuristic",
            search.workload.heuristic_bytes,
            search.baseline.linked_bytes,
            search.best.linked_bytes,
            _held_out(search),
            folder.journal.rounds,
            interrupted,
            search.workload.inputs,
            list(map(TargetChange.against, search.best.targets, search.baseline.targets)),
            search.harms,
            cost,
            cost.against(start_cost) if cost and start_cost else None,
            max(build.compiler_note for build in builds),
            confirmed,
        )


def _as_begun(name: str, folder: TuningFolder) -> Model | None:
    """A tuning that began from a sample goes on from the network that then had that name."""
    samples, digest = map(load_model, samples_once_called(name)), folder.earlier_start()
    return next((each for each in samples if each.digest == digest), None)


def _held_out(search: Search) -> HeldOut | None:
    names = search.folder.journal.held_out
    before, after = (
        search.workload.size_apart(m.objects, names) for m in (search.baseline, search.best)
    )
    own, start = search.best.unlinked_cost, search.baseline.unlinked_cost
    cost = own.against(start).within(names) if own and start else None
    return HeldOut(names, before, after, cost) if before else None


def _change(before: int, after: int) -> str:
    return f"{before:,} to {after:,} bytes ({percent_text(after / before - 1, 2)})"
