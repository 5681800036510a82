"""Several policies on one build, by the size that ships."""

import streamlit as st

from mlgoscope.core.errors import listing
from mlgoscope.evaluation.evaluating import evaluate
from mlgoscope.evaluation.evaluation import Evaluation
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.plots.size_charts import sizes
from mlgoscope.ui.state.shelves import Item
from mlgoscope.ui.state.sources import model_in, sample_model
from mlgoscope.ui.views.builds import ChosenBuild, unless_edited
from mlgoscope.ui.visit import workspace
from mlgoscope.ui.widgets.binding import some_of
from mlgoscope.ui.widgets.elements import chart, table
from mlgoscope.ui.widgets.tasks import on_request
from mlgoscope.ui.widgets.text import md, message, warn


def chosen_rivals(model: Model) -> list[Item | str]:
    """The visitor's own models, and samples by their names."""
    space = workspace()
    own = space.models.items
    logs = f"sample-{model.advisor.name}-logs"
    samples = [name for name, sample in SAMPLE_MODELS.items() if sample.corpus == logs]
    names = some_of(
        "Other policies",
        space.compile.rivals,
        [name for name in (*own, *samples) if name != model.name],
        placeholder=f"Choose other policies to measure beside {model.name}",
        label_visibility="collapsed",
    )
    return [own.get(name, name) for name in names]


def evaluated(build: ChosenBuild, model: Model, rivals: list[Item | str]) -> bool:
    """Returns whether there was a result to show."""
    space = workspace()

    def run() -> Evaluation:
        others = [sample_model(r) if isinstance(r, str) else model_in(r) for r in rivals]
        path = build.path_in(space.new_folder())
        return evaluate([model, *others], path, advisor=model.declared, flags=build.flags)

    inputs = {**build.inputs, "the policies": (model.name, model.digest, *rivals)}
    label = f"Compile with each of {len(rivals) + 1} policies"
    task = space.compile.evaluation
    evaluation = unless_edited(task, on_request(label, task, inputs, run))
    if evaluation:
        _results(evaluation)
    return evaluation is not None


def _results(evaluation: Evaluation) -> None:
    st.markdown(f"**{md(evaluation.verdict)}.**")
    warn([*evaluation.caveats, *evaluation.warnings])
    chart(sizes(evaluation.to_frame(), evaluation.baseline), "sizes")
    frame = evaluation.to_frame().rename(columns=lambda name: name.replace("_", " "))
    percent = st.column_config.NumberColumn(format="%+.2f%%")
    table(frame, column_config={"percent": percent, "spill percent": percent})
    for trial in evaluation.results:
        with st.expander(f"{md(trial.policy)}: what moved most, and its findings"):
            for moved in (trial.functions, trial.modules):
                if len(moved):
                    table(moved)
            for finding in evaluation.findings[trial.policy]:
                st.markdown(f"**{finding.severity}:** {message(finding.message)}")
            if skipped := evaluation.skipped.get(trial.policy):
                st.caption(f"These checks could not run: {md(listing(skipped, 20))}.")
