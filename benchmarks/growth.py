"""Grow each dimension of a request tenfold, and print how many times the CPU time grows. Ten is linear.

python -m benchmarks.growth
python -m benchmarks.growth taints node-labels --scale 2
"""

import argparse
import gc
import time

from benchmarks.dimensions import DIMENSIONS
from benchmarks.workloads import Object
from kubefit.scheduling import kernels
from kubefit.simulator.emulators import simulate

_FACTOR = 10
_MOST_TO_PASS_FOR_LINEAR = 15


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.growth", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(DIMENSIONS)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies both counts")
    parser.add_argument("--runs", type=int, default=3, help="the quickest counts")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in DIMENSIONS]:
        parser.error(f"no dimension is called {unknown[0]}")
    kernels.warm()
    print("| dimension | count | seconds | tenfold | ratio |\n| --- | ---: | ---: | ---: | ---: |")
    for name in options.names or DIMENSIONS:
        make, usual = DIMENSIONS[name]
        count = max(1, round(usual * options.scale))
        simulate(make(count))  # The first run imports the question.
        small, large = (_seconds(make(each), options.runs) for each in (count, _FACTOR * count))
        remark = " (more than linear)" if large > _MOST_TO_PASS_FOR_LINEAR * small else ""
        print(f"| {name} | {count:,} | {small:.3f} | {large:.3f} | {large / small:.1f}{remark} |", flush=True)


def _seconds(request: Object, runs: int) -> float:
    times = []
    for _ in range(runs):
        gc.collect()
        started = time.process_time()
        simulate(request)
        times.append(time.process_time() - started)
    return min(times)


if __name__ == "__main__":
    main()
