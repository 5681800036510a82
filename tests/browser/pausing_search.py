"""The dashboard, in which each search goes on until it has gained, then waits to be cancelled."""

import time

from mlgoscope.cli.main import main
from mlgoscope.core.progress import stop_if_cancelled
from mlgoscope.headroom_search.search import Search


def until_a_gain(search, deadline, rounds=Search.rounds):
    for best in rounds(search, deadline):
        yield best
        if best.bytes < search.start.bytes:
            break
    while True:
        stop_if_cancelled()
        time.sleep(0.1)


if __name__ == "__main__":
    Search.rounds = until_a_gain
    main()
