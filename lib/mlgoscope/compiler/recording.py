"""A recording: a folder of logs, with a manifest of what was compiled and how large it came out."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.compiler.jobs import Job, Record
from mlgoscope.compiler.overrides import size_with_override
from mlgoscope.core.errors import MlgoscopeError, counted, first_line, listing, suggestion
from mlgoscope.core.files import written_whole
from mlgoscope.core.names import demangled
from mlgoscope.core.report import Block, Heading, Reportable
from mlgoscope.corpus.columns import CALL_SITE
from mlgoscope.corpus.corpus import Corpus, readable_frame
from mlgoscope.corpus.loading import load_corpus
from mlgoscope.corpus.readers.companions import recording_fields

MANIFEST = "manifest.json"

_SIZES = ("heuristic_bytes", "policy_bytes", "heuristic_text", "policy_text")


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Reportable):
    folder: Path
    manifest: dict[str, Any]
    jobs: Sequence[Job]
    resumed: int = 0
    """How many modules an earlier run had already finished."""

    @property
    def modules(self) -> list[dict[str, Any]]:
        return [module for module in self.manifest["modules"] if "rows" in module]

    @property
    def failures(self) -> dict[str, str]:
        """clang's message for each file that did not compile."""
        return {m["module"]: m["error"] for m in self.manifest["modules"] if "error" in m}

    @property
    def rows(self) -> int:
        return self.total("rows")

    @property
    def heuristic_bytes(self) -> int:
        return self.total("heuristic_bytes")

    @property
    def policy_bytes(self) -> int:
        return self.total("policy_bytes")

    @cached_property
    def corpus(self) -> Corpus:
        return load_corpus(self.folder)

    @property
    def warnings(self) -> list[str]:
        found = [
            f"{module} failed, and is left out:\n{message}"
            for module, message in self.failures.items()
        ]
        if replaced := self.total("illegal_choices"):
            times = counted(replaced, "time")
            found.append(
                f"The policy answered neither 0 nor 1 {times}, which LLVM takes for “inline”."
                if self.manifest["advisor"] == INLINER.name
                else f"The policy chose a masked slot {times}; the best legal one was sent instead."
            )
        if capped := [module["module"] for module in self.modules if module["capped"]]:
            found.append(
                f"Inlining doubled the IR of {listing(capped)}, so LLVM stopped asking, and "
                "inlined nothing more there. The last decision before that bears the cost of what "
                "was left undone."
            )
        if missing := sorted({name for m in self.modules for name in m["missing_features"]}):
            found.append(f"The compiler lacks {listing(missing, 40)}: taken as 0, as LLVM would.")
        if self.modules and not self.rows:
            found.append(
                "The compiler asked nothing. It needs optimisation on (such as -Oz), and something"
                " to decide."
            )
        return found

    def total(self, key: str) -> int:
        return sum(module[key] for module in self.modules)

    def record_of(self, module: str) -> Record:
        return recording_fields((self.folder / f"{module}.json").read_bytes(), module)

    def sizes(self) -> pd.DataFrame:
        """Each file's whole object and its .text, those that grew most first."""
        return _by_growth(pd.DataFrame(self.modules, columns=["module", "rows", *_SIZES]))

    def functions(self) -> pd.DataFrame:
        """Each function's code. One that was inlined everywhere has 0 bytes on that side."""
        rows = []
        for module in self.modules:
            record = self.record_of(module["module"])
            before, after = record["heuristic"]["functions"], record["policy"]["functions"]
            rows += [
                (module["module"], demangled(n), before.get(n, 0), after.get(n, 0))
                for n in before | after
            ]
        return _by_growth(pd.DataFrame(rows, columns=["module", "function", *_SIZES[:2]]))

    def call_sites(self, module: str) -> pd.DataFrame:
        """One module's inlining decisions, the heuristic's, and their rows in `corpus`."""
        names = ("module", "observation", *CALL_SITE)
        answers = {"decision": INLINER.decision.name, "heuristic": str(INLINER.default)}
        rows = self.corpus.to_columns([*names, *answers.values()])
        if "callee" not in rows:
            raise MlgoscopeError("Only a recording of the inliner has call sites.")
        own = np.flatnonzero(rows["module"] == f"{module}.log")
        frame = readable_frame({"row": own} | {name: rows[name][own] for name in names[1:]})
        return frame.assign(
            **{
                title: [INLINER.label(d) for d in rows[name][own, 0]]
                for title, name in answers.items()
            }
        )

    def override(self, module: str, observation: int) -> int:
        """The bytes by which a module's object changes if one inlining decision is reversed."""
        lines = {line["module"]: line for line in self.modules}
        if module not in lines:
            raise MlgoscopeError(
                f"The recording has no module {module}. {suggestion(module, lines)}"
            )
        job = next(job for job in self.jobs if job.unit.module == module)
        return size_with_override(job, observation).total - int(lines[module]["policy_bytes"])

    def save(self) -> None:
        totals = {key: self.total(key) for key in ("rows", *_SIZES)}
        head = {key: value for key, value in self.manifest.items() if key != "modules"}
        with written_whole(self.folder / MANIFEST) as scratch:
            scratch.write_text(
                json.dumps(head | totals | {"modules": self.manifest["modules"]}, indent=1)
            )

    def to_dict(self) -> dict[str, object]:
        return {key: self.total(key) for key in ("rows", *_SIZES)} | {
            "compiler": self.manifest["compiler"],
            "resumed": self.resumed,
            "modules": self.sizes().to_dict("records"),
            "failures": [
                {"module": module, "message": message} for module, message in self.failures.items()
            ],
        }

    def _report(self) -> Iterator[Block]:
        yield Heading(
            f"{counted(self.rows, 'row')} from {counted(len(self.modules), 'file')}, by"
            f" {self.manifest['compiler']}"
        )
        yield (
            f"Objects: {size_change(self.heuristic_bytes, self.policy_bytes)}\n"
            f".text: {size_change(self.total('heuristic_text'), self.total('policy_text'))}"
        )
        if self.manifest["policy"]:
            functions = self.functions()
            yield self.sizes().head(10)
            yield functions[functions["change"] != 0].head(10)
        yield from (
            f"Failed: {module}: {first_line(message)}" for module, message in self.failures.items()
        )


def size_change(before: int, after: int) -> str:
    return (
        f"{before:,} bytes in the plain build, {after:,} as decided"
        f" ({(after - before) / max(1, before):+.1%})"
    )


def _by_growth(frame: pd.DataFrame) -> pd.DataFrame:
    frame.insert(
        list(frame).index("policy_bytes") + 1,
        "change",
        frame["policy_bytes"] - frame["heuristic_bytes"],
    )
    return frame.sort_values("change", ascending=False, kind="stable", ignore_index=True)
