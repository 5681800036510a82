"""A recording: a compiled build that is stored in a folder, as its users see it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.core.errors import MlgoscopeError, warn_all
from mlgoscope.core.report import Block, Reportable
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import corpus_for
from mlgoscope.corpus.recording_format import Compiled, LinkedSizes, Manifest, is_link
from mlgoscope.corpus.rows import readable_frame
from mlgoscope.ir.specs import Array
from mlgoscope.recording import cautions, changes
from mlgoscope.recording.compiled_build import CompiledBuild, module_called
from mlgoscope.recording.diffs import CodeDiff, code_diff, require_form
from mlgoscope.recording.folder import RecordingFolder
from mlgoscope.recording.inputs import BuildInputs
from mlgoscope.recording.report import SHOWN, report
from mlgoscope.recording.reversal import reverse, reverse_one, reversible
from mlgoscope.recording.spill_cost import SpillCost
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import TargetChange
from mlgoscope.recording.versions import NO_CODE_UNDER_LTO
from mlgoscope.toolchain.listings.lines import Form


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Reportable):
    """A build's decisions and sizes. `record` makes one.

    Attributes:
        rows: How many decisions were logged.
        targets: The files that ship, with `name`, `kind`, `heuristic_bytes` and `policy_bytes`.
        linked: Their summed `heuristic_bytes` and `policy_bytes`; None if none could be linked.
        split: Their change as code, unwind tables, data and the rest; by section, `to_frame()`.
        harms: How the policy's build fails where the plain one works, if it does.
        heuristic_bytes, policy_bytes: The objects' summed sizes; under LTO, the linked ones.
        spill_cost: For register allocation, its `heuristic` and `policy` sums, and the `percent`
            that it is judged by, over the functions that the links keep; else None.
        failures: clang's message for each file that did not compile.
        corpus: The logs, loaded.
    """

    compiled: CompiledBuild
    folder: RecordingFolder
    manifest: Manifest
    """As the run began."""
    resumed: int
    """How many modules an earlier run had already finished."""

    @property
    def rows(self) -> int:
        return self.compiled.totals["rows"]

    @property
    def targets(self) -> list[TargetChange]:
        return self.compiled.measurement.targets

    @property
    def linked(self) -> LinkedSizes | None:
        return self.compiled.measurement.linked

    @property
    def split(self) -> Split:
        return Split(self.targets)

    @property
    def harms(self) -> list[str]:
        return [harm.cause for harm in self.compiled.measurement.harms]

    @property
    def heuristic_bytes(self) -> int:
        return self.compiled.totals["heuristic_bytes"]

    @property
    def policy_bytes(self) -> int:
        return self.compiled.totals["policy_bytes"]

    @property
    def spill_cost(self) -> SpillCost | None:
        return self.compiled.spill_cost

    @property
    def modules(self) -> list[Compiled]:
        return [record.state for record in self.compiled.records.values()]

    @property
    def failures(self) -> dict[str, str]:
        return {each.module: each.error for each in self.compiled.failed}

    @property
    def inputs(self) -> BuildInputs:
        return self.compiled.inputs

    @cached_property
    def warnings(self) -> list[str]:
        return cautions.about(self.compiled)

    @cached_property
    def corpus(self) -> Corpus:
        return corpus_for(self.compiled.build.advisor, self.folder.path)

    @property
    def final_manifest(self) -> Manifest:
        return replace(
            self.manifest,
            complete=True,
            modules=[each.state for each in self.compiled.outcomes.values()],
            linked=self.linked,
            targets=[each.to_dict("heuristic") for each in self.targets],
            harms=self.harms,
        )

    def sizes(self) -> pd.DataFrame:
        """Each file's whole object and its .text, those that grew most first."""
        return changes.of_modules(self.compiled)

    def functions(self) -> pd.DataFrame:
        """Each function's code. One that was inlined everywhere has 0 bytes on that side.

        For register allocation it has each one's spill cost too, and goes by the change in that.
        """
        return changes.of_functions(self.compiled)

    def rows_of(self, module: str) -> Array:
        """Where a module's decisions lie in `corpus`, which is in the order of the logs' paths."""
        records = self.compiled.records
        module = module_called(module, records)
        order = sorted(records, key=lambda name: f"{name}.log".split("/"))
        first = sum(records[name].rows for name in order[: order.index(module)])
        return np.arange(first, first + records[module].rows)

    def call_sites(self, module: str) -> pd.DataFrame:
        """One module's inlining decisions, the heuristic's, and their rows in `corpus`."""
        advisor, names = self.compiled.build.advisor, ("observation", *CALL_SITE)
        answers = {"decision": advisor.decision_name, "heuristic": str(advisor.default)}
        own, rows = self.rows_of(module), self.corpus.to_columns([*names, *answers.values()])
        if "callee" not in rows:
            raise MlgoscopeError("Only a recording of the inliner has call sites.")
        frame = readable_frame({"row": own} | {name: rows[name][own] for name in names})
        for title, name in answers.items():
            frame[title] = [advisor.decision_kind.label(each) for each in rows[name][own, 0]]
        return frame

    def override(self, module: str, observation: int) -> int:
        """The bytes by which the linked targets change if one inlining decision is reversed."""
        change = reverse(self.compiled, module, observation).linked_bytes
        warn_all([cautions.UNCONFIRMED] if self.compiled.build.is_real else [])
        return change

    def diff(self, module: str, *, observation: int | None = None, form: Form = "asm") -> CodeDiff:
        """How a module's code changes: from the heuristic's to the policy's, or with one reversal.

        Args:
            module: As `sizes()` or `corpus` names it.
            observation: The inlining decision to reverse, as `call_sites(module)` numbers them.
            form: "asm" for assembly, or "ir" for optimised IR.

        Returns:
            The functions that differ. It prints as a diff, and is false if there are none.
        """
        compiled = self.compiled
        if is_link(module.removesuffix(".log")) or compiled.module(module).job.module.is_lto:
            raise MlgoscopeError(NO_CODE_UNDER_LTO)
        require_form(form, compiled.build.advisor)
        if observation is not None:
            own = reversible(compiled, module, observation)
            return reverse_one(own, observation, form).diff(form)
        own = compiled.module(module)
        return code_diff(own.plain, replace(own.decided, title="the policy's"), form)

    def to_dict(self) -> dict[str, object]:
        compiled, manifest = self.compiled, self.final_manifest
        frames = changes.FrameChanges.of(compiled)
        return {
            **compiled.totals,
            "linked": self.linked and asdict(self.linked),
            "targets": manifest.targets,
            "harms": self.harms,
            "unchecked": compiled.measurement.unchecked,
            "frames": frames.grown.head(SHOWN).to_dict("records"),
            "largest_frame": frames.largest,
            "lto": manifest.lto,
            "spill_cost": self.spill_cost and self.spill_cost.to_dict(),
            "policy": manifest.policy and asdict(manifest.policy),
            "compiler": manifest.compiler,
            "notes": compiled.build.notes,
            "resumed": self.resumed,
            "modules": self.sizes().to_dict("records"),
            "failures": [{"module": f.module, "message": f.error} for f in compiled.failed],
        }

    def _report(self) -> Iterator[Block]:
        return report(self.compiled, self.manifest.compiler)
