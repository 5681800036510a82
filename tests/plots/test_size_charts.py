from mlgoscope.plots.size_charts import size_against_time
from mlgoscope.tuning.folder import Round


def test_the_best_size_so_far_never_rises():
    rounds = [Round(30, 1010, 1000), Round(60, 950, 1000), Round(120, 980, 1000)]
    best, tried = size_against_time(rounds).data
    assert (best.x, best.y) == ((0, 0.5, 1, 2), (1000, 1000, 950, 950))
    assert tried.y == (1010, 950, 980)
