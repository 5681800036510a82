"""Each page's choices and results. None stands for a default that depends on what is offered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import pandas as pd

from mlgoscope.blaming.blame import DEFAULT_BUDGET, Blame
from mlgoscope.checks.checking import Findings
from mlgoscope.checks.stage_verification import Verification
from mlgoscope.comparisons.comparison import Comparison
from mlgoscope.comparisons.drift import Drift
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.deploy.exporting import Export
from mlgoscope.deploy.optimizer import Optimization
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.ordering import Ordering
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.explanations.population import Population
from mlgoscope.ir.specs import Array
from mlgoscope.lessons.experiments.evolution import Training, Weights
from mlgoscope.lessons.experiments.game import Game
from mlgoscope.lessons.experiments.two_files import Built, Inlined
from mlgoscope.lowering.pipelines import PIPELINES
from mlgoscope.lowering.stages import Lowering
from mlgoscope.recording.changes import FrameChanges
from mlgoscope.recording.diffs import CodeDiff
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.reversal import Reversal
from mlgoscope.toolchain.listings.lines import Form
from mlgoscope.toolchain.remarks.inlinings import CallRemark
from mlgoscope.tuning.tuner import Tuning
from mlgoscope.ui.state.checkpoints import CheckpointChoices
from mlgoscope.ui.state.results import Kept, Task, kept, task
from mlgoscope.ui.state.settings import Setting, setting
from mlgoscope.ui.state.sources import CorpusSelection, ModelSelection

ANY_CONFIDENCE = (0.0, 1.0)


@dataclass(eq=False)
class OverviewPage:
    """The Overview page's choices and results."""

    layer: Setting[str | None] = setting(None)
    gist: Task[Distillation | Ordering | str] = task("Reading the policy", "Overview")
    """What the policy does, or why the corpus cannot tell."""
    findings: Task[Findings] = task("Checking", "Overview")


@dataclass(eq=False)
class LoweringPage:
    """The Lowering page's choices and results."""

    pipeline: Setting[str] = setting("auto")
    passes: Setting[str] = setting(PIPELINES["llvm"])
    tab: Setting[str | None] = setting(None)
    left: Setting[str | None] = setting(None)
    right: Setting[str | None] = setting(None)
    changed_by: Setting[str | None] = setting(None)
    lowering: Kept[Lowering] = kept()
    verification: Task[Verification] = task("Verifying stages", "Lowering")


@dataclass(frozen=True, eq=False)
class RuleRows:
    """The rows that one of Overview's rules decides, or only its exceptions."""

    title: str
    rule: str
    """In words."""
    rows: Array
    """True or false for each of the corpus's."""
    features: tuple[str, ...]
    """Those that the rule reads."""


@dataclass(eq=False)
class Filters:
    """The conditions that narrow the Corpus page to some of its rows."""

    modules: Setting[Sequence[str]] = setting(())
    functions: Setting[Sequence[str]] = setting(())
    decisions: Setting[Sequence[float]] = setting(())
    disagreeing_with: Setting[str | None] = setting(None)
    confidence: Setting[tuple[float, float]] = setting(ANY_CONFIDENCE)
    margin: Setting[tuple[float, float] | None] = setting(None)
    ranges: Setting[Mapping[str, tuple[float, float]]] = setting({})
    rule: Setting[RuleRows | None] = setting(None)


@dataclass(eq=False)
class CorpusPage:
    """The Corpus page's choices and results."""

    filters: dict[str, Filters] = field(default_factory=dict)
    """By the corpus's digest, since one's modules mean nothing in another."""
    tab: Setting[str | None] = setting(None)
    reference: Setting[str | None] = setting(None)
    feature: Setting[str | None] = setting(None)
    across: Setting[str | None] = setting(None)
    up: Setting[str | None] = setting(None)
    measure: Setting[str | None] = setting(None)
    survey: Kept[Survey] = kept()
    ranked: Kept[list[str]] = kept()
    choices: Kept[tuple[list[str], list[str], list[float]]] = kept()


class Against(StrEnum):
    """What the Compare page sets the model or corpus against."""

    HEURISTIC = "the heuristic"
    LOGGED = "the logged decisions"
    MODEL = "another model"
    TRAINING = "the training distribution"
    CORPUS = "another corpus"
    CHECKPOINTS = "a training's checkpoints"


@dataclass(eq=False)
class ComparePage:
    """The Compare page's choices and results."""

    other_model: ModelSelection
    other_corpus: CorpusSelection
    against: Setting[Against | None] = setting(None)
    is_swapped: Setting[bool] = setting(False)
    tab: Setting[str | None] = setting(None)
    by: Setting[str | None] = setting(None)
    feature: Setting[str | None] = setting(None)
    result: Kept[Comparison | Drift] = kept()
    most_confident: Kept[pd.DataFrame] = kept()
    checkpoints: CheckpointChoices = field(default_factory=CheckpointChoices)


@dataclass(eq=False)
class BuildChoice:
    """What the visitor has chosen to compile, and with which flags."""

    kind: Setting[str] = setting("Sample")
    sample: Setting[str | None] = setting(None)
    language: Setting[str] = setting("C")
    code: Setting[str] = setting("")
    path: Setting[str] = setting("")
    flags: dict[str, Setting[str]] = field(default_factory=dict)
    """By their default, which differs between advisors, and between a file and a build."""
    only: Setting[str] = setting("")
    exclude: Setting[str] = setting("")
    link: Setting[str] = setting("")
    targets: dict[Path, Setting[Sequence[str]]] = field(default_factory=dict)
    """Those that are chosen, by the build's path."""
    declared: Kept[list[str]] = kept()
    """The targets that the build's own description names."""
    found: dict[Path, list[str]] = field(default_factory=dict)
    """The targets of each build's last whole result. Only a compile tells a bare database's."""


@dataclass(eq=False)
class CodeChoice:
    """What a view of two compiles' code shows."""

    module: Setting[str | None] = setting(None)
    form: Setting[Form] = setting("asm")
    function: Setting[str | None] = setting(None)
    diff: Task[CodeDiff] = task("Reading the code", "Compile")


@dataclass(eq=False)
class CompilePage:
    """The Compile page's choices and results."""

    build: BuildChoice = field(default_factory=BuildChoice)
    rivals: Setting[Sequence[str]] = setting(())
    command: Setting[str] = setting("")
    tab: Setting[str | None] = setting(None)
    module: Setting[str | None] = setting(None)
    file: Setting[str | None] = setting(None)
    caller: Setting[str | None] = setting(None)
    callee: Setting[str | None] = setting(None)
    only_departures: Setting[bool] = setting(False)
    site: Setting[int | None] = setting(None)
    allocation_tab: Setting[str | None] = setting(None)
    slot: Setting[int | None] = setting(None)
    evictions: Kept[pd.DataFrame] = kept()
    budget: Setting[int] = setting(DEFAULT_BUDGET)
    call_sites: Kept[pd.DataFrame] = kept()
    unasked: Kept[list[CallRemark]] = kept()
    population: Kept[Population] = kept()
    explanation: Kept[Explanation] = kept()
    functions: Kept[pd.DataFrame] = kept()
    frames: Kept[FrameChanges] = kept()
    policys_code: CodeChoice = field(default_factory=CodeChoice)
    reversed_code: CodeChoice = field(default_factory=CodeChoice)
    recording: Task[Recording] = task("Compiling", "Compile", "Compile again.")
    evaluation: Task[Evaluation] = task("Measuring the policies", "Compile", "Compile again.")
    reversal: Task[Reversal] = task("Recompiling", "Compile")
    costliest: Task[tuple[int, Reversal]] = task("Finding the costliest decision", "Compile")
    blame: Task[Blame] = task("Blaming", "Compile")


@dataclass(eq=False)
class TunePage:
    """The Tune page's choices and results."""

    aim: Setting[str | None] = setting(None)
    start: Setting[str | None] = setting(None)
    minutes: Setting[float] = setting(2.0)
    tuning: Task[Tuning] = task("Tuning", "Tune", "Tune again.")


@dataclass(eq=False)
class ExportPage:
    """The Export page's choices and results."""

    repair: Setting[bool] = setting(False)
    name: Setting[str] = setting("my-policy")
    fit: Kept[object] = kept()
    packed: Kept[Export] = kept()
    optimization: Task[Optimization] = task("Optimising", "Export", "Optimise again.")
    timing: Task[pd.DataFrame] = task("Compiling and timing both", "Export")


@dataclass(eq=False)
class LearnPage:
    """The open lesson, and the visitor's answers and results in the exercises."""

    lesson: Setting[str | None] = setting(None)
    answers: dict[tuple[str, str], Setting[str | None]] = field(default_factory=dict)
    """By question and right answer, so that a choice lapses when the live part changes that."""
    loop_place: Setting[tuple[int, int]] = setting((20, 0))
    """Which call site, and which stop on the way round."""
    cost: Setting[int] = setting(0)
    by_hand: dict[str, Setting[int]] = field(default_factory=dict)
    followed_op: Setting[str | None] = setting(None)
    lowering: Kept[Lowering] = kept()
    passes_run: Setting[int] = setting(2)
    renamed: Setting[frozenset[str]] = setting(frozenset())
    masked: Setting[frozenset[int]] = setting(frozenset())
    feature: Setting[str | None] = setting(None)
    search: Setting[str] = setting("")
    comparison: Kept[Comparison] = kept()
    start: Setting[Weights | None] = setting(None)
    training: Task[Training] = task("Tuning a tiny policy", "Learn")
    moves: Setting[tuple[bool, ...]] = setting(())
    game: Task[Game] = task("Trying every way to inline", "Learn")
    inlined: Setting[Inlined] = setting((False, False))
    code: CodeChoice = field(default_factory=CodeChoice)
    diff: Kept[CodeDiff] = kept()
    two_files: Task[dict[Inlined, Built]] = task("Compiling and linking", "Learn")
    allocation: Task[CodeDiff] = task("Compiling both ways", "Learn")
    shows_seen: Setting[bool] = setting(True)
    disguise: Setting[str | None] = setting(None)
    disguises: Kept[dict[str, float]] = kept()
