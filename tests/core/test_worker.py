import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from mlgoscope.core.limits import Limit
from mlgoscope.core.worker import in_worker
from tests.support import refused

AMPLE = Limit("this test", 60, "seconds")


def test_a_crash_fails_only_its_own_call():
    with ThreadPoolExecutor() as threads:
        bystander = threads.submit(in_worker, "Waiting", AMPLE, lambda: time.sleep(2) or "done")
        with refused("Lowering crashed in native code"):
            in_worker("Lowering", AMPLE, signal.raise_signal, signal.SIGSEGV)
        assert bystander.result() == "done"
    assert in_worker("Asking", AMPLE, os.getpid) != os.getpid()


def test_a_hang_is_stopped_at_the_named_limit():
    with refused(r"Loading was stopped at the limit on patience \(1 seconds\)"):
        in_worker("Loading", Limit("patience", 1, "seconds"), time.sleep, 600)
    assert in_worker("Adding", AMPLE, sum, [1, 2]) == 3
