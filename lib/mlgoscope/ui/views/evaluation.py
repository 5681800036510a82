"""Several policies on one build, by size or spill cost, and by a command's run time."""

import pandas as pd
import streamlit as st

from mlgoscope import plots
from mlgoscope.core.errors import listing
from mlgoscope.evaluation.evaluating import evaluate
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.evaluation.trials import MOVERS, Trial
from mlgoscope.models.checkpoints import Series, folder_name
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.recording.target_change import size_table
from mlgoscope.ui.access import allowed
from mlgoscope.ui.state.checkpoints import identity_of, series_in
from mlgoscope.ui.state.shelves import Item
from mlgoscope.ui.state.sources import model_in, sample_model
from mlgoscope.ui.views.builds import ChosenBuild, Snippet, offer_targets, unless_edited
from mlgoscope.ui.views.checkpoint_pickers import path_field, typed_folder, upload_field
from mlgoscope.ui.views.targets import harm, target_notes, target_table
from mlgoscope.ui.visit import this_tab, workspace
from mlgoscope.ui.widgets.binding import bound, some_of
from mlgoscope.ui.widgets.elements import chart, table
from mlgoscope.ui.widgets.tasks import on_request
from mlgoscope.ui.widgets.text import md, message, warn


def chosen_rivals(model: Model) -> list[Item | str]:
    """The visitor's own models and checkpoints, and samples by their names."""
    own = workspace().models.items | _checkpoints_on_offer()
    logs = f"sample-{model.advisor.name}-logs"
    samples = [name for name, sample in SAMPLE_MODELS.items() if sample.corpus == logs]
    with st.container(horizontal=True):
        names = some_of(
            "Other policies",
            this_tab().compile.rivals,
            [name for name in (*own, *samples) if name != model.name],
            placeholder=f"Choose other policies to measure beside {model.name}",
            label_visibility="collapsed",
        )
        with (
            st.popover("Add checkpoints", key="checkpoints_popover"),
            st.container(key="checkpoints_source"),
        ):
            if allowed("paths"):
                path_field(lambda: _add_checkpoints(typed_folder()))
            upload_field(_add_checkpoints)
    return [own.get(name, name) for name in names]


def _checkpoints_on_offer() -> dict[str, Item]:
    items = [*workspace().checkpoints.items.values(), *filter(None, [typed_folder()])]
    return {_label(item): item for item in items}


def _add_checkpoints(item: Item | None) -> None:
    rivals = this_tab().compile.rivals
    if item and _label(item) not in rivals.value:
        rivals.set([*rivals.value, _label(item)])


def _label(item: Item) -> str:
    return f"checkpoints: {item.name or folder_name(item.paths[0]) + '/'}"


def chosen_command(build: ChosenBuild) -> str | None:
    """Only a build has a real link, and so a program to run."""
    if isinstance(build, Snippet):
        return None
    command = bound(
        st.text_input,
        "Command to time",
        this_tab().compile.command,
        placeholder="To measure run time, give one such as: {output} bench.lua",
    )
    return command.strip() or None


def evaluated(
    build: ChosenBuild, model: Model, rivals: list[Item | str], command: str | None
) -> bool:
    """Returns whether there was a result to show."""
    tab, space, trusted = this_tab(), workspace(), allowed("compilers")
    series = [item for item in _checkpoints_on_offer().values() if item in rivals]

    def loaded(rival: Item | str) -> Model | Series:
        if isinstance(rival, str):
            return sample_model(rival)
        if rival in series:
            return series_in(rival, is_trusted=trusted)
        return model_in(rival, is_trusted=trusted)

    def run() -> Evaluation:
        policies = [model, *map(loaded, rivals)]
        path = build.path_in(space.new_folder())
        return evaluate(policies, path, run=command, advisor=model.declared, **vars(build.options))

    inputs = {
        **build.inputs,
        "the policies": (model.name, model.digest, *rivals, *map(identity_of, series)),
        "the command": command,
    }
    what = f"each of {len(rivals) + 1} policies" if rivals else f"{md(model.name)} deciding"
    label = f"Compile with {'each policy and checkpoint' if series else what}"
    label += ", and run" if command else ""
    task = tab.compile.evaluation
    evaluation = unless_edited(task, on_request(label, task, inputs, run))
    if evaluation:
        offer_targets(build, (target.name for target in evaluation.results[0].targets))
        _results(evaluation)
    return evaluation is not None


def _results(evaluation: Evaluation) -> None:
    trials = evaluation.results
    if any(trial.failure for trial in trials):
        harm(evaluation.verdict, [f"{t.policy}: {cause}" for t in trials for cause in t.harms[1:]])
    else:
        st.markdown(f"**{message(evaluation.verdict)}.**")
    for sentence in evaluation.run_times:
        st.markdown(message(sentence))
    if evaluation.checkpoints:
        chart(plots.size_by_step(evaluation), "size by step")
    chart(plots.evaluation(evaluation), "sizes")
    tables = {trial.policy: _target_table(trial) for trial in trials}
    target_table(pd.concat(tables, names=["policy"]).reset_index("policy"))
    target_notes(trials[0].targets)
    st.caption("All targets together")
    frame = evaluation.to_frame().drop(columns="build")
    frame = frame.rename(columns=lambda name: name.replace("_", " "))
    shares = frame.filter(like="percent").astype(float).round(2) + 0.0  # The sum turns -0 into 0.
    percent = st.column_config.NumberColumn(format="%+.2f%%")
    table(frame.assign(**shares), column_config=dict.fromkeys(shares, percent))
    warn([*(caveat for trial in trials for caveat in trial.caveats()), *evaluation.warnings])
    if trials[0].spill_cost:
        st.caption(CAVEAT)
    for trial in trials:
        with st.expander(f"{md(trial.policy)}: what moved most, and its findings"):
            for moved in (trial.functions, trial.modules):
                if len(moved):
                    table(moved.round(2))
            if trial.frames.largest:
                st.markdown(f"{md(trial.frames.sentence)}.")
            if len(trial.frames.grown):
                st.caption("The stack frames that grew most")
                table(trial.frames.grown.head(MOVERS))
            for finding in evaluation.findings[trial.policy]:
                st.markdown(f"**{finding.severity}:** {message(finding.message)}")
            if skipped := evaluation.skipped.get(trial.policy):
                st.caption(f"These checks could not run: {md(listing(skipped, 20))}.")


def _target_table(trial: Trial) -> pd.DataFrame:
    frame = size_table(trial.targets)
    if trial.spill_cost:
        costs = map(trial.cost_percent_of, trial.targets)
        frame.insert(3, "spill cost", ["" if each is None else f"{each:+z.2f}%" for each in costs])
    return frame
