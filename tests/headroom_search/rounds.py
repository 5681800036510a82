"""Searching for a number of rounds, so that no test waits for the clock."""

from unittest.mock import patch

import mlgoscope as ms
from mlgoscope.headroom_search.search import Search
from tests.tuning.rounds import AMPLE_MINUTES


def search_for(rounds, *arguments, **options):
    with patch.object(Search, "most_rounds", rounds):
        return ms.headroom(*arguments, minutes=AMPLE_MINUTES, **options)
