"""Dask's threads may be the first to call a compiled function, and all at once."""

import subprocess
import sys

# Numba fills its table of ufuncs without a lock. Slowing that down makes the race certain.
SCRIPT = """
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba.np import ufunc_db

from vcb_coffea.channels.weighting.exact import sum_outcomes

fill = ufunc_db._fill_ufunc_db
ufunc_db._fill_ufunc_db = lambda table: (time.sleep(1), fill(table))


def total(delay):
    time.sleep(delay)
    evidence = np.ones((1, 2, 3)), np.ones((1, 1, 3, 5)), np.array([2.0])
    chances = np.full((1, 1, 5, 1), 0.2), np.ones((1, 1))
    return sum_outcomes(*evidence, *chances, np.zeros(1, int), np.zeros(16**4, int)).sum()


with ThreadPoolExecutor(4) as pool:
    assert np.allclose(list(pool.map(total, [0, 0.3, 0.6, 0.9])), 1)
"""


def test_threads_can_make_the_first_call_together():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
