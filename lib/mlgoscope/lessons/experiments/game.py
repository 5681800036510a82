"""Every way to inline a small program, each compiled and measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mlgoscope.core.progress import stop_if_cancelled
from mlgoscope.lessons.experiments.samples import prepared
from mlgoscope.models.model import Model
from mlgoscope.toolchain.channel import Decider
from mlgoscope.toolchain.clang import Clang
from mlgoscope.toolchain.deciders import Policy, scripted
from mlgoscope.toolchain.steps import Compile

SOURCE = "game.c"


@dataclass(frozen=True)
class Call:
    """A call site that the inliner asks about."""

    caller: str
    callee: str
    line: int
    cost: int


@dataclass(frozen=True)
class Play:
    """One whole compile."""

    asked: tuple[Call, ...]
    answers: tuple[bool, ...]
    size: int
    functions: Mapping[str, int]
    """The bytes of code of each that is left."""

    @property
    def calls_left(self) -> dict[int, Call]:
        """Those that were declined, by their turn. A deleted function takes its calls with it."""
        return {
            turn: call
            for turn, call in enumerate(self.asked)
            if not self.answers[turn] and call.caller in self.functions
        }


@dataclass(frozen=True)
class Game:
    """Every possible compile of the game's program, with the heuristic's and a policy's."""

    plays: Sequence[Play]
    heuristic: Play
    policy: Play

    @property
    def best(self) -> Play:
        return min(self.plays, key=lambda play: play.size)

    def smaller_than(self, play: Play) -> int:
        return sum(other.size < play.size for other in self.plays)

    def after(self, answers: Sequence[bool]) -> Play:
        """The play that starts with these answers, and inlines nothing more."""
        return next(
            play
            for play in self.plays
            if play.answers[: len(answers)] == tuple(answers)
            and not any(play.answers[len(answers) :])
        )


def solve(clang: Clang, model: Model) -> Game:
    with prepared(clang, SOURCE) as (step, _):
        policy = Policy(model, step.advisor)
        return Game(_plays_from(step, ()), _play(step, step.heuristic), _play(step, policy))


def _plays_from(step: Compile, answers: tuple[bool, ...]) -> list[Play]:
    """Inlining brings new call sites, so the answers form a tree. This compiles each leaf once."""
    stop_if_cancelled()
    declining = _play(step, scripted(answers, lambda *_: False))
    plays = [declining]
    for index in range(len(answers), len(declining.answers)):
        plays += _plays_from(step, (*declining.answers[:index], True))
    return plays


def _play(step: Compile, decider: Decider) -> Play:
    exchange, sites = step.logged(decider, reads_default=decider is step.heuristic)
    assert sites
    features, size = exchange.columns(), step.size()
    costs = features["cost_estimate"].ravel().tolist()
    asked = map(Call, sites.caller, sites.callee, sites.line, costs)
    return Play(tuple(asked), tuple(map(bool, exchange.decisions)), size.total, size.functions)
