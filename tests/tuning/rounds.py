"""Tuning for a number of rounds, so that no test's result depends on the clock."""

from contextlib import contextmanager
from unittest.mock import patch

import mlgoscope as ms
from mlgoscope.tuning.eviction import trainer
from mlgoscope.tuning.search import Search

AMPLE_MINUTES = 600


@contextmanager
def stopping_after(rounds, passes=2):
    """An eviction round makes `passes` over the modules."""
    with (
        patch.object(Search, "most_rounds", rounds),
        patch.object(trainer, "PASSES_A_ROUND", passes),
    ):
        yield


def tune_for(rounds, *arguments, passes=2, **options):
    with stopping_after(rounds, passes):
        return ms.tune(*arguments, minutes=AMPLE_MINUTES, **options)
