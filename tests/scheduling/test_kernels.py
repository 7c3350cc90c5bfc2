import subprocess
import sys

# Numba finds no place for its cache when the source's directory and the user's own cannot be written to.
WITHOUT_A_CACHE = """
from numba.core import caching
from scheduling import kernels
from scheduling.framework.selection import select_node
import numpy as np

caching.CacheImpl._locator_classes = []
kernels.warm()
scores, weights = np.array([[1, 9, 5]], dtype=np.int32), np.ones(1, dtype=np.int32)
chosen = select_node(scores, weights, np.ones(3, bool), np.zeros(3, np.int32), 0.5)
print(select_node.run != select_node.interpret, chosen)
"""


def test_kernels_compile_where_nothing_can_be_cached():
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_A_CACHE], text=True).split() == ["True", "1"]
