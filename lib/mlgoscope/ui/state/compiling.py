"""The choices and results of the pages that run a compiler: Compile and Tune."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mlgoscope.blaming.blame import DEFAULT_BUDGET, Blame
from mlgoscope.blaming.remedies import Remedy
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.explanations.explanation import Explanation
from mlgoscope.explanations.population import Population
from mlgoscope.headroom_search.result import Headroom
from mlgoscope.recording.changes import FrameChanges
from mlgoscope.recording.diffs import CodeDiff
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.reversal import Reversal
from mlgoscope.toolchain.listings.lines import Form
from mlgoscope.toolchain.remarks.inlinings import CallRemark
from mlgoscope.tuning.tuner import Tuning
from mlgoscope.ui.state.results import Kept, Task, kept, task
from mlgoscope.ui.state.settings import Setting, setting


@dataclass(eq=False)
class ProjectOptions:
    """What the visitor has set for one build on the server, and for no other."""

    flags: Setting[str] = setting("")
    only: Setting[str] = setting("")
    exclude: Setting[str] = setting("")
    link: Setting[str] = setting("")
    command: Setting[str] = setting("")
    """The one to time."""
    targets: Setting[Sequence[str]] = setting(())
    found: list[str] = field(default_factory=list)
    """The targets of its last whole result. Only a run tells a bare database's, or a command's."""


@dataclass(eq=False)
class BuildChoice:
    """What the visitor has chosen to compile, and with which options."""

    kind: Setting[str] = setting("Sample")
    sample: Setting[str | None] = setting(None)
    language: Setting[str | None] = setting(None)
    code: Setting[str] = setting("")
    path: Setting[str] = setting("")
    folder: Setting[str] = setting("")
    """The sources that `build_with` builds."""
    build_with: Setting[str] = setting("")
    shows_more: Setting[bool] = setting(False)
    flags: dict[str, Setting[str]] = field(default_factory=dict)
    """A single file's, by their default, which differs between advisors."""
    projects: dict[tuple[str, Path], ProjectOptions] = field(default_factory=dict)
    """By kind too, since a command's targets have other names than a build's description gives."""
    declared: Kept[list[str]] = kept()
    """The targets that the build's own description names."""

    def project(self, path: Path) -> ProjectOptions:
        return self.projects.setdefault((self.kind.value, path), ProjectOptions())


@dataclass(frozen=True)
class CompileResult:
    """A recording, and what other policies or a timed command add to it."""

    recording: Recording
    evaluation: Evaluation | None = None
    problem: str | None = None
    """Why there is no evaluation, though one was asked for."""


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
    advisors: dict[Hashable, str | None] = field(default_factory=dict)
    """The advisor's name for each model that might be a rival, so that each is loaded once."""
    tab: Setting[str | None] = setting(None)
    module: Setting[str | None] = setting(None)
    file: Setting[str | None] = setting(None)
    caller: Setting[str | None] = setting(None)
    callee: Setting[str | None] = setting(None)
    only_departures: Setting[bool] = setting(False)
    site: Setting[int | None] = setting(None)
    allocation_tab: Setting[str | None] = setting(None)
    ticked_function: Setting[Hashable] = setting(None)
    ticked_eviction: Setting[Hashable] = setting(None)
    ticked_callee: Setting[Hashable] = setting(None)
    ticked_mistake: Setting[Hashable] = setting(None)
    slot: Setting[int | None] = setting(None)
    evictions: Kept[pd.DataFrame] = kept()
    budget: Setting[int] = setting(DEFAULT_BUDGET)
    minutes: Setting[float] = setting(2.0)
    searchable: Kept[None] = kept()
    call_sites: Kept[pd.DataFrame] = kept()
    unasked: Kept[list[CallRemark]] = kept()
    population: Kept[Population] = kept()
    explanation: Kept[Explanation] = kept()
    functions: Kept[pd.DataFrame] = kept()
    frames: Kept[FrameChanges] = kept()
    policys_code: CodeChoice = field(default_factory=CodeChoice)
    reversed_code: CodeChoice = field(default_factory=CodeChoice)
    corrected_code: CodeChoice = field(default_factory=CodeChoice)
    result: Task[CompileResult] = task("Compiling", "Compile", "Compile again.")
    reversal: Task[Reversal] = task("Recompiling", "Compile")
    remedy: Task[Remedy] = task("Finding the best change", "Compile")
    blame: Task[Blame] = task("Blaming", "Compile")
    headroom: Task[Headroom] = task("Searching", "Compile")


@dataclass(eq=False)
class TunePage:
    """The Tune page's choices and results."""

    aim: Setting[str | None] = setting(None)
    start: Setting[str | None] = setting(None)
    minutes: Setting[float] = setting(2.0)
    tuning: Task[Tuning] = task("Tuning", "Tune", "Tune again.")
