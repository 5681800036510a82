"""One run of the Tune page, in the background."""

import shutil
from dataclasses import dataclass, field

from mlgoscope.advisors import Advisor
from mlgoscope.core.progress import Cancelled
from mlgoscope.models.model import Model
from mlgoscope.tuning.folder import Round
from mlgoscope.tuning.tuner import Tuning, TuningPlan
from mlgoscope.ui.state.shelves import Item
from mlgoscope.ui.state.workspace import Workspace
from mlgoscope.ui.views.builds import ChosenBuild


@dataclass(eq=False)
class TuningWork:
    """What to tune, and how far it has got. Calling it tunes."""

    space: Workspace
    build: ChosenBuild
    advisor: Advisor
    start: Model | None
    minutes: float
    """It may change while the tuning runs."""
    earlier: Tuning | None
    """A finished tuning of the same inputs, to carry on from."""
    follows_a_result: bool
    """Whether the page shows a result, which this one would replace."""
    rounds: list[Round] = field(default_factory=list)

    def __call__(self) -> Tuning:
        folder = self.space.new_folder()
        output = folder / "tuned"
        if self.earlier:  # In a copy, so that its own files stay as its figures describe them.
            shutil.copytree(self.earlier.folder.path, output)
            self.rounds += self.earlier.rounds
        plan = TuningPlan(
            [self.build.path_in(folder)], output, self.advisor, self.start, self.build.options
        )
        tuning = plan.run(lambda: self.minutes, self.rounds.append)
        earlier_rounds = len(self.earlier.rounds) if self.earlier else 0
        has_news = tuning.model and len(tuning.rounds) > earlier_rounds
        if tuning.interrupted and self.follows_a_result and not has_news:
            raise Cancelled
        if tuning.model:
            self.keep(tuning)
        return tuning

    def keep(self, tuning: Tuning) -> Item:
        """On the visitor's shelf the model outlasts every later tuning."""
        return self.space.keep_model(f"tuned on {self.build.name}", tuning.folder.tosa.read_text())
