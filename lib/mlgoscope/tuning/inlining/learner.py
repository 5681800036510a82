"""What the network is taught: first to imitate the start, and then the prices."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlgoscope.advisors import INLINER
from mlgoscope.ir.specs import Array, TensorSpec
from mlgoscope.pricing.price_list import PriceList
from mlgoscope.tuning.fitting import Fitter, Layers, as_two_logits, blended
from mlgoscope.tuning.inlining.estimates import capped_gains, estimated_gains
from mlgoscope.tuning.inlining.inliner import Inliner
from mlgoscope.tuning.network import Network, quantiles

_HIDDEN = (32, 16)
"""A larger network gains more on the code that it is fitted to, and less on any other."""
_DECAY = 0.03
_ROWS_A_STEP, _FEWEST_STEPS, _MOST_STEPS = 8, 1000, 8000
_AGREED = 0.05
"""Most sites are calls to wrappers, which all agree to inline. They need little teaching."""
_RENEWED = 0.2
"""The share of the remembered sites that each round replaces with its own."""
_MOST_INERTIA, _INERTIA_A_ROUND = 0.6, 0.1
"""The share of the last network's weights in the next. A mean of fits is steadier than one."""
_INSISTENCE = 100
"""The bytes that a safe answer is taken to be worth, in a module that a network broke."""
_EXACT_IN_FLOAT = 2**24


class Learner:
    """Fits each round's network, and remembers the sites of earlier rounds."""

    def __init__(self, rows: pd.DataFrame, seed: int) -> None:
        """`rows` are a build's logged decisions, and give the quantile tables."""
        # By what describes the whole module, a network would recognise files.
        unread = {INLINER.default, *INLINER.module_wide}
        names = [f.name for f in INLINER.features if f.name in rows and f.name not in unread]
        self.features = [name for name in names if rows[name].nunique() > 1] or names
        tables = {
            name: quantiles(rows[name].to_numpy().clip(-_EXACT_IN_FLOAT, _EXACT_IN_FLOAT))
            for name in self.features
        }
        inputs = [TensorSpec(name, np.dtype(np.int64), (1,)) for name in self.features]
        self._untrained = Network(INLINER, inputs, tables)
        self._fitter = Fitter(_HIDDEN, seed, decay=_DECAY)
        self._rng = np.random.default_rng(seed)
        self._remembered = rows
        self._layers: Layers = []
        self._inertia = 0.0
        self._safe = rows[:0]

    def imitate(self, rows: pd.DataFrame) -> Inliner:
        self._layers = self._fit(self._inputs(rows), rows[INLINER.decision_name].to_numpy() != 0)
        return self._inliner()

    def insist_on(self, safe: list[pd.DataFrame]) -> None:
        """Decisions under which the build works. Each time that they are given, they weigh more."""
        self._safe = pd.concat([self._safe, *safe])

    def learn(self, prices: PriceList, rows: pd.DataFrame) -> Inliner:
        """`rows` are the last network's decisions. Each weighs what a wrong answer would cost."""
        rows = self._with_earlier(rows)
        priced, estimates = prices.rows, estimated_gains(prices.rows, rows, self.features)
        agreed = (estimates > 0) & (rows[str(INLINER.default)] != 0)
        gains = np.concatenate(
            [
                capped_gains(priced) * priced["weight"],
                estimates * np.where(agreed, _AGREED, 1),
                np.where(self._safe[INLINER.decision_name], _INSISTENCE, -_INSISTENCE),
            ]
        )
        inputs = self._inputs(
            pd.concat([each[self.features] for each in (priced, rows, self._safe)])
        )
        fitted = self._fit(inputs, gains > 0, np.abs(gains))
        self._layers = blended(fitted, self._layers, self._inertia)
        self._inertia = min(self._inertia + _INERTIA_A_ROUND, _MOST_INERTIA)
        return self._inliner()

    def _with_earlier(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A network that no longer meets the sites where it once went wrong would forget them."""
        earlier = self._remembered
        self._remembered = pd.concat(
            [
                earlier.sample(frac=1 - _RENEWED, random_state=self._rng),
                rows.sample(frac=_RENEWED, random_state=self._rng),
            ]
        )
        return pd.concat([rows, earlier])

    def _inputs(self, rows: pd.DataFrame) -> Array:
        return self._untrained.normalised({n: rows[n].to_numpy() for n in self.features})[:, 0]

    def _fit(self, inputs: Array, wanted: Array, weights: Array | None = None) -> Layers:
        steps = min(max(len(inputs) // _ROWS_A_STEP, _FEWEST_STEPS), _MOST_STEPS)
        return self._fitter.fit(inputs, wanted, steps, weights)

    def _inliner(self) -> Inliner:
        return Inliner(replace(self._untrained, layers=as_two_logits(self._layers)))
