"""Compares `consolidate` with exhaustive search on small random clusters."""

import argparse
from collections import Counter

from simulator.emulators import simulate
from tests import consolidation_cases as cases

_ROUNDING = 1e-9


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.consolidation", description=__doc__)
    parser.add_argument("--clusters", type=int, default=150)
    parser.add_argument("--nodes", type=int, default=5, help="the most that a cluster has")
    options = parser.parse_args()
    counts = Counter[str]()
    for seed in range(options.clusters):
        request = cases.random_request(seed, options.nodes)
        report = simulate(request)
        if (best := cases.best(request)) is None:
            continue
        plan, (cost, bound) = report["consolidate"], cases.cost_and_bound(report)
        counts["that have a plan"] += 1
        counts["whose plan fails a drain"] += not cases.holds(request, plan["remove"], plan["add"].get("new", 0))
        counts["whose plan is the best"] += cost <= best[0] + _ROUNDING
        counts["whose bound equals the best"] += abs(bound - best[0]) <= _ROUNDING
        counts["whose bound is above the best"] += bound > best[0] + _ROUNDING or plan["lowerBound"]["total"] > best[1]
    print("| clusters | count |\n| --- | ---: |")
    for name, count in counts.items():
        print(f"| {name} | {count} |")


if __name__ == "__main__":
    main()
