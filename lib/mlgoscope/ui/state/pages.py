"""Each page's choices and results. None stands for a default that depends on what is offered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import pandas as pd

from mlgoscope.checks.checking import Findings
from mlgoscope.checks.stage_verification import Verification
from mlgoscope.comparisons.comparison import Comparison
from mlgoscope.comparisons.drift import Drift
from mlgoscope.corpus.survey.survey import Survey
from mlgoscope.deploy.exporting import Export
from mlgoscope.deploy.optimizer import Optimization
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.ordering import Ordering
from mlgoscope.ir.specs import Array
from mlgoscope.lessons.experiments.evolution import Training, Weights
from mlgoscope.lessons.experiments.game import Game
from mlgoscope.lessons.experiments.two_files import Built, Inlined
from mlgoscope.lowering.pipelines import PIPELINES
from mlgoscope.lowering.stages import Lowering
from mlgoscope.recording.diffs import CodeDiff
from mlgoscope.ui.state.checkpoints import CheckpointChoices
from mlgoscope.ui.state.compiling import CodeChoice
from mlgoscope.ui.state.results import Kept, Task, kept, task
from mlgoscope.ui.state.settings import Dialog, Setting, setting
from mlgoscope.ui.state.sources import CorpusSelection, ModelSelection

ANY_CONFIDENCE = (0.0, 1.0)


@dataclass(eq=False)
class OverviewPage:
    """The Overview page's choices and results."""

    layer: Dialog = field(default_factory=Dialog)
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
    row: Setting[int | None] = setting(None)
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
    ticked_row: Setting[int | None] = setting(None)
    checkpoints: CheckpointChoices = field(default_factory=CheckpointChoices)


@dataclass(eq=False)
class ExportPage:
    """The Export page's choices and results."""

    repair: Setting[bool] = setting(False)
    name: Setting[str] = setting("my-policy")
    with_exceptions: Setting[bool] = setting(False)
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
