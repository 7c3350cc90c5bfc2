"""Makes a prediction prefer NodePools in Karpenter's order: the heaviest first, whatever its prices.

The search minimises cost, so it is given prices under which a lighter pool is dearer for every pod that a heavier one
could take. It then uses the lighter pool only for other pods, or once the heavier one has reached a limit.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from kubefit.scheduling.arrays import Floats
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import listed
from kubefit.simulator.emulators.prediction.bound.demand import Demand, PodClass
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.node_groups.pools.pool import Pool

_MARGIN = 3.0
"""How many times dearer a lighter pool is made, so that a better packing does not make up for it."""
_LARGEST_FACTOR = 1e5
"""Beyond this, the solver could no longer tell the heaviest pool's prices apart."""


class Weights:
    """The order among those NodePools that could take the same pods."""

    def __init__(self, options: NodeGroupOptions, demand: Demand) -> None:
        self._options = options
        weighted = (pool for pool, groups in options.pools.items() if groups and pool.weight is not None)
        pools = sorted(weighted, key=lambda pool: (pool.weight, pool.name), reverse=True)
        prices = np.array(options.prices).clip(1e-6)
        costs = [_costs(own, demand, options, prices) for own in demand.pod_classes] if len(pools) > 1 else []
        cheapest = {pool: np.array([own[:, options.pools[pool]].min(axis=1) for own in costs]) for pool in pools}
        self._factors = dict.fromkeys(pools, 1.0)
        self._before: dict[Pool, list[Pool]] = {}
        for heavier, lighter in combinations(pools, 2):
            both = np.isfinite(cheapest[heavier]) & np.isfinite(cheapest[lighter])
            if both.any():
                ratio = float((cheapest[heavier][both] / cheapest[lighter][both]).max())
                needed = min(self._factors[heavier] * ratio * _MARGIN, _LARGEST_FACTOR)
                self._factors[lighter] = max(self._factors[lighter], float(np.ceil(needed)))
                self._before.setdefault(lighter, []).append(heavier)

    def applied(self) -> NodeGroupOptions:
        """Return the options at the prices that the search is to go by."""
        prices = list(self._options.prices)
        for pool, factor in self._factors.items():
            for group in self._options.pools[pool] if factor > 1 else ():
                prices[group] = round(max(prices[group], 1e-6) * factor, 6)
        return self._options.at_prices(prices) if self._before else self._options

    def notices(self) -> Iterator[Notice]:
        for pool, heavier in self._before.items():
            is_tie = all(other.weight == pool.weight for other in heavier)
            why = "at equal weights, the name that sorts last wins" if is_tie else "the higher weight wins"
            first = listed(other.title for other in heavier)
            yield Notice(pool.about, f"Karpenter tries {first} before it, whatever the prices, since {why}.")


def _costs(pod_class: PodClass, demand: Demand, options: NodeGroupOptions, prices: Floats) -> Floats:
    """Return, by group, the cost of one such pod on a node of its own and on a full one. It may be infinite."""
    copies = np.where(demand.dry_run.best_by_group(pod_class.feasible) & np.greater(options.most, 0), 1e9, 0.0)
    for limit, amount in pod_class.size.items():
        copies = np.minimum(copies, np.floor(demand.room_by_group(limit) / amount)) if amount else copies
    return np.where(copies >= 1, [prices, prices / copies.clip(1, pod_class.count)], np.inf)
