"""What a policy does, in the form that suits its kind of decision: rules, or an ordering."""

from dataclasses import astuple, replace
from itertools import starmap

from mlgoscope.advisors.decisions import Score, Slot
from mlgoscope.core import cache
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.distilling.distill import DEFAULT_RULES, has_labelled_decisions
from mlgoscope.distilling.distillation import Distillation
from mlgoscope.distilling.fitting import Fitting
from mlgoscope.distilling.ordering import Ordering, ordering_of
from mlgoscope.engines.binding import Binding
from mlgoscope.engines.engine import engine_for
from mlgoscope.models.model import Model
from mlgoscope.rules.language import Condition, Rule
from mlgoscope.rules.lists import RuleList
from mlgoscope.rules.patching import rules_of, without_rules

_PlainRule = tuple[list[tuple[str, str, int | float, None]], int]
_PlainList = tuple[list[_PlainRule], int]
"""A `RuleList` in the cache. Read as a `Condition`, a whole threshold would become a float."""


def has_gist(policy: Model) -> bool:
    is_ordering = isinstance(policy.decision_kind, Slot | Score) and not policy.undecided
    return is_ordering or has_labelled_decisions(policy)


def gist_of(policy: Model, corpus: Corpus) -> Distillation | Ordering:
    """The rules are those that `distill` gives, unless the policy is itself only rules."""
    binding = Binding(policy, corpus)
    if not has_labelled_decisions(policy):
        return ordering_of(binding)
    fitting = Fitting(binding)
    if own := own_rules(policy):
        beginnings = [replace(own, rules=own.rules[:end]) for end in range(len(own.rules) + 1)]
        return fitting.judged(own, beginnings)
    lists = _cached_lists(fitting, cache.digest("rules", policy.digest, binding.corpus.digest))
    return fitting.judged(fitting.shortest_close(lists), lists)


def own_rules(policy: Model) -> RuleList | None:
    """The rules of a policy that has no network beneath them. A fitting would only come close."""
    if policy.kind != "chooser" or policy.graph is None:
        return None
    read = policy.decision_kind.read
    rules, beneath = [rule for rule, _ in rules_of(policy)], without_rules(policy)
    plain = {spec.name for spec in policy.used_features if spec.size == 1}
    if beneath.used_inputs or any(c.feature not in plain for r in rules for c in r.conditions):
        return None
    return RuleList(tuple(rules), int(read(engine_for(beneath)({}, 1).decisions)[0]))


def _cached_lists(fitting: Fitting, key: str) -> list[RuleList]:
    """Fitting takes seconds, and every start of the dashboard asks for the same one."""
    if stored := cache.load(key, list[_PlainList]):
        return [
            RuleList(tuple(Rule(tuple(starmap(Condition, c)), d) for c, d in rules), otherwise)
            for rules, otherwise in stored
        ]
    lists = fitting.lists(DEFAULT_RULES)
    cache.store(key, list(map(astuple, lists)))
    return lists
