import subprocess
import sys
import threading
import time
from pathlib import Path
from threading import Barrier

import pytest
from joblib import cpu_count, parallel_config

from granum.runtime import Pace, count_threads, map_threads

CALLER = """
from callee import answer
from granum.runtime import kernel

@kernel
def ask():
    return answer()

print(ask(), sum(ask.stats.cache_hits.values()))
"""


def test_the_cache_serves_until_a_callee_in_another_file_changes():
    def run(value):
        Path("callee.py").write_text(f"from numba import njit\n@njit\ndef answer():\n    return {value}\n")
        return subprocess.check_output([sys.executable, "-B", "caller.py"], text=True).split()

    Path("caller.py").write_text(CALLER)
    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_threads_keep_the_order_and_pass_on_errors():
    assert map_threads(abs, range(-50, 0), 3) == list(range(50, 0, -1))
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda number: 1 / number, range(-50, 50), 3)


def test_an_interrupt_stops_long_work_on_another_thread():
    def work(_):
        if threading.current_thread() is threading.main_thread():
            started.wait(60)
            raise KeyboardInterrupt
        started.set()
        for _ in Pace(1).blocks(10**18):
            time.sleep(0.2)

    started = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        map_threads(work, range(2), 2)


def test_no_n_jobs_follows_joblib_on_every_thread():
    both = Barrier(2)

    def count(_):
        both.wait(10)
        return count_threads(None)

    with parallel_config(n_jobs=37):
        assert map_threads(count, range(2), 2) == [37, 37] and count_threads(3) == 3
    with parallel_config(backend="threading"):
        assert count_threads(None) == cpu_count()
    assert count_threads(None) == cpu_count()
