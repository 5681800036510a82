"""Several policies on one build, by size or spill cost, and by a command's run time."""

import pandas as pd
import streamlit as st

from mlgoscope import plots
from mlgoscope.core.errors import listing
from mlgoscope.core.numbers import percent_text
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.evaluation.trials import MOVERS, Trial
from mlgoscope.plots.split_chart import splits
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.ui.views.split import section_table, split_in_words
from mlgoscope.ui.views.targets import harm, number_table, sizes_of, target_table
from mlgoscope.ui.widgets.elements import chart
from mlgoscope.ui.widgets.text import md, message, warn


def verdict(evaluation: Evaluation) -> None:
    """What it adds to the recording of its first policy, which has told that one's harms."""
    first, *others = evaluation.results
    if (first.failure and not first.harms) or any(trial.failure for trial in others):
        harm(evaluation.verdict, [f"{t.policy}: {cause}" for t in others for cause in t.harms[1:]])
    elif others:
        st.markdown(message(f"{evaluation.verdict}."))
    for sentence in evaluation.run_times:
        st.markdown(message(sentence))


def policies(evaluation: Evaluation) -> None:
    trials = evaluation.results
    if evaluation.checkpoints:
        chart(plots.size_by_step(evaluation), "size by step")
    chart(plots.evaluation(evaluation), "sizes")
    tables = {trial.policy: _target_table(trial) for trial in trials}
    target_table(pd.concat(tables, names=["policy"]).reset_index("policy"))
    st.caption("All targets together")
    number_table(_totals(evaluation))
    if by_policy := evaluation.splits():
        chart(splits(by_policy), "splits")
    warn([*(caveat for trial in trials for caveat in trial.caveats()), *evaluation.warnings])
    if trials[0].spill_cost:
        st.caption(CAVEAT)
    for trial in trials:
        with st.expander(f"{md(trial.policy)}: what moved most, and its findings"):
            split_in_words(trial.split)
            if trial.split.has_changed:
                section_table(trial.split)
            for moved in (trial.functions, trial.modules):
                if len(moved):
                    number_table(moved)
            if trial.frames.largest:
                st.markdown(f"{md(trial.frames.sentence)}.")
            if len(trial.frames.grown):
                st.caption("The stack frames that grew most")
                number_table(trial.frames.grown.head(MOVERS))
            for finding in evaluation.findings[trial.policy]:
                st.markdown(f"**{finding.severity}:** {message(finding.message)}")
            if skipped := evaluation.skipped.get(trial.policy):
                st.caption(f"These checks could not run: {md(listing(skipped, 20))}.")


def _totals(evaluation: Evaluation) -> pd.DataFrame:
    """A run time is left to its sentence, which has its interval."""
    frame = evaluation.to_frame().drop(columns=["build", "run_percent"], errors="ignore")
    texts = {name: frame[name].map(_percent) for name in frame.filter(like="percent").columns}
    return frame.assign(**texts).rename(
        columns={"percent": "size change", "spill_percent": "spill cost"}
    )


def _target_table(trial: Trial) -> pd.DataFrame:
    frame = sizes_of(trial.targets)
    if trial.spill_cost:
        frame.insert(3, "spill cost", [_percent(trial.cost_percent_of(t)) for t in trial.targets])
    return frame


def _percent(percent: float | None) -> str:
    return "" if percent is None or pd.isna(percent) else percent_text(percent / 100, 2)
