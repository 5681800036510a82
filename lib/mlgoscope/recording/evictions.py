"""One function's evictions in a recording, and what follows if one is answered otherwise."""

import numpy as np
import pandas as pd

from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.corpus.loading import corpus_in_memory
from mlgoscope.recording.recording import Recording
from mlgoscope.recording.reversal import Reversal, answered, relinked
from mlgoscope.recording.versions import NO_CODE_UNDER_LTO


def evictions_in(recording: Recording, module: str, function: str) -> pd.DataFrame:
    """In order, each one's `decision` (its number in the module), `row` in the recording's corpus,
    `answer`, and `legal` answers."""
    outcome, advisor = recording.compiled.outcomes[module], recording.compiled.build.advisor
    record, log = outcome.record, corpus_in_memory(outcome.files, advisor)
    owners = np.repeat([name for name, _ in record.asked], [rows for _, rows in record.asked])
    own, mask = np.flatnonzero(owners == function), str(advisor.decision_kind.mask)
    logged = log.to_columns([mask, advisor.decision_name])
    return pd.DataFrame(
        {
            "decision": own,
            "row": recording.rows_of(module)[own],
            "answer": logged[advisor.decision_name][own].ravel(),
            "legal": [np.flatnonzero(each).tolist() for each in logged[mask][own]],
        }
    )


def answered_otherwise(
    recording: Recording, module: str, function: str, decision: int, slot: int
) -> Reversal:
    """Earlier evictions stay as they were, and the policy takes the later ones afresh."""
    if recording.manifest.lto:
        raise MlgoscopeError(NO_CODE_UNDER_LTO)
    legal = evictions_in(recording, module, function).set_index("decision")["legal"]
    if slot not in legal.get(decision, ()):  # It would crash the compiler.
        raise MlgoscopeError(f"Slot {slot} is no legal answer to that eviction.")
    recording.inputs.require_unchanged()
    again = answered(recording.compiled.module(module), decision, slot, "asm")
    return relinked(recording.compiled, [again])
