import subprocess
import sys

# Numba finds no place for its cache when the source's directory and the user's own cannot be written to.
WITHOUT_A_CACHE = """
from numba.core import caching
from kubefit.scheduling import kernels
from kubefit.scheduling.cluster import _charge
import numpy as np

caching.CacheImpl._locator_classes = []
kernels.warm()
cells = np.zeros(3, dtype=np.int64)
_charge(cells, np.array([[0, 7]]), 1)
print(_charge.run != _charge.interpret, cells[1])
"""


def test_kernels_compile_where_nothing_can_be_cached():
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_A_CACHE], text=True).split() == ["True", "7"]
