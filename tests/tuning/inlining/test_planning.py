from collections import Counter

import numpy as np
import pandas as pd

from mlgoscope.pricing.price_list import PriceList
from mlgoscope.pricing.rollouts import Rollout
from mlgoscope.toolchain.binaries.function_sizes import FunctionSizes
from mlgoscope.tuning.inlining.estimates import estimated_gains
from mlgoscope.tuning.inlining.planning import LessonPlanner


def module(calls, inlined=False):
    """The network and the heuristic agree on each (caller, callee). Inlined callees are gone."""
    rows = pd.DataFrame(calls, columns=["caller", "callee"])
    answers = np.full(len(rows), inlined)
    sizes = Counter(dict.fromkeys([*rows["caller"], *([] if inlined else rows["callee"])], 10))
    margins = np.where(answers, 5.0, -5.0)
    return Rollout(
        rows.assign(inlining_default=answers),
        margins,
        answers,
        FunctionSizes(sizes, frozenset()),
        b"",
        {},
    )


def plans(rollouts, passes, priced=()):
    return list(LessonPlanner(priced, np.random.default_rng(0)).plans(rollouts, passes))


def test_one_compile_reverses_one_call_in_each_function():
    calls = [(caller, f"{caller}{n}") for caller in "fg" for n in range(5)]
    [(_, plan)] = plans({"a.c": module(calls)}, 1)
    assert sorted(callee[0] for callee in plan) == ["f", "g"]


def test_a_wrapper_with_many_calls_is_tried_whole():
    [(_, plan)] = plans({"a.c": module([("f", "top")] * 40, inlined=True)}, 1)
    assert (plan["top"].rows, plan["top"].answer) == (tuple(range(40)), False)


def test_compiles_go_to_the_module_that_has_no_prices():
    rollout = module([(f"f{n % 2}", f"g{n}") for n in range(40)])
    priced = [("known.c", callee) for callee in rollout.callees]
    chosen = plans({"known.c": rollout, "new.c": rollout}, 2, priced)
    assert [name for name, _ in chosen] == ["new.c"] * 4


def test_a_callee_larger_than_any_priced_is_estimated_to_cost_more():
    priced = pd.DataFrame({"cost_estimate": range(100, 400)})
    priced = priced.assign(inlining_default=0, gain=-priced["cost_estimate"], weight=1.0)
    rows = pd.DataFrame({"cost_estimate": [399, 12_000], "inlining_default": 0})
    largest_priced, far_larger = estimated_gains(priced, rows, ["cost_estimate"])
    assert far_larger < 10 * largest_priced < 0


def test_the_prices_of_a_target_that_grew_weigh_more_but_not_without_end():
    prices = PriceList()
    prices.add(
        [
            pd.DataFrame(
                {"module": ["small.c", "large.c"], "gain": [-9.0, 9.0], "outcome": "inlined"}
            )
        ]
    )
    weights = []
    for _ in range(3):
        prices.stress({"small.c"})
        weights.append(prices.rows["weight"].tolist())
    assert weights == [[4, 1], [16, 1], [16, 1]]
