import subprocess
import sys
from pathlib import Path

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
