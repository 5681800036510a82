"""Scores matter only by the order that they give within a function."""

import numpy as np
import pandas as pd

from mlgoscope.corpus.corpus import Corpus
from mlgoscope.ir.specs import Array


def function_numbers(corpus: Corpus) -> Array:
    """For each row, a number that it shares with the other rows of its function."""
    known: dict[tuple[str, str], int] = {}
    places = (
        place
        for batch in corpus.batches(("module", "context"))
        for place in zip(batch["module"], batch["context"], strict=True)
    )
    return np.fromiter((known.setdefault(place, len(known)) for place in places), np.int32)


def ranks(scores: Array, functions: Array) -> Array:
    """The highest score of a function has rank 1. NaN has none."""
    by_function = pd.Series(scores, dtype=float).groupby(functions)
    return by_function.rank(method="min", ascending=False).to_numpy()
