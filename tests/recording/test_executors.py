"""What a job raises, and what the loss of its worker does, are told apart."""

import operator
import os
from functools import partial

import pytest

from mlgoscope.recording.executors import Workers
from tests.support import refused

BUGGY = [partial(abs, -1), partial(operator.getitem, {}, "absent")]


@pytest.mark.parametrize("options", [{"jobs": 1}, {"jobs": 2}, {"jobs": 2, "as_threads": True}])
def test_a_bug_in_a_job_surfaces_as_itself(options):
    with Workers(**options) as workers, pytest.raises(KeyError, match="absent"):
        workers.results(None, BUGGY)


def test_it_does_so_on_a_cluster(scheduler):
    with Workers(scheduler=scheduler) as workers, pytest.raises(KeyError, match="absent"):
        workers.results(None, BUGGY)


def test_a_worker_that_dies_is_said_to_be_lost():
    with Workers(2) as workers, refused("A worker was lost"):
        workers.results(None, [partial(os._exit, 1)] * 2)
