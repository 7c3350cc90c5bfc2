"""How many nodes must be added, and of which groups?

`bound` proves what no plan can beat and proposes a first one. `judge` schedules plans, `search` and `mix` choose them.
"""

import math
from typing import Any

from scheduling.cluster import Cluster
from scheduling.errors import InputError, did_you_mean
from simulator.controllers.control_plane import Progress
from simulator.controllers.node_groups import ACCESS_SWITCH, add_nodes
from simulator.emulators.prediction.bound import Bound
from simulator.emulators.prediction.demand import Demand
from simulator.emulators.prediction.effort import Effort
from simulator.emulators.prediction.growth import Growth
from simulator.emulators.prediction.judge import Judge, Verdict
from simulator.emulators.prediction.offer import Offer
from simulator.emulators.prediction.search import Search
from simulator.emulators.prediction.strategy import find_plan
from simulator.emulators.prediction.wording import Obstacle, plan_in_words
from simulator.emulators.question import Question
from simulator.emulators.result import Result
from simulator.emulators.study import Study
from simulator.usage import usage_of


class Prediction(Question):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        study.apps.check()
        self.offer = Offer(study)
        _check_conditions(study)

    def run(self, seed: int, progress: Progress | None) -> Result:
        return self._plan(range(seed, seed + 1), progress)

    def solve(self, progress: Progress | None) -> Result:
        """One plan for all the trials, in place of one for each."""
        return self._plan(self.seeds, progress)

    def _plan(self, seeds: range, progress: Progress | None) -> Result:
        study, offer, request = self.study, self.offer, self.study.request
        effort = Effort(progress)
        demand = Demand(study, offer, effort.tick)
        bound = Bound(demand, offer, request, effort.tick)
        judge = Judge(study, offer, demand, seeds, effort)
        search = Search(offer, bound, judge, Growth(offer, demand, request))
        find_plan(search, demand, effort)
        if verdict := search.best:
            section = _section(verdict, offer, bound)
            lowest = section["lowerBound"]["cost" if offer.priced else "total"]
            headline, fitting = plan_in_words(verdict, offer, request, lowest), len(seeds)
        else:
            verdict, section = search.nearest, None
            assert verdict is not None
            proven = bool(demand.census.refused) or math.isinf(bound.cheapest.value)
            headline = str(Obstacle(verdict, offer, request, proven=proven))
            fitting = 0 if proven or len(seeds) == 1 else sum(judge.trial(verdict.counts, each).holds for each in seeds)
        result = verdict.result
        result.verdict, result.headline = section is not None, headline
        result.sections["prediction"] = section
        if request.trials is not None:
            result.sections["trials"] = {"run": len(seeds), "fit": fitting}
        effort.finish()
        return result


def _section(verdict: Verdict, offer: Offer, bound: Bound) -> dict[str, Any]:
    counts = verdict.counts
    nodes = verdict.result.plane.server.cluster.nodes.nodes
    switches: dict[str, list[str]] = {}
    for node in nodes[len(nodes) - sum(counts) :]:
        if switch := node.labels.get(ACCESS_SWITCH):
            switches.setdefault(switch, []).append(node.name)
    cheapest, fewest = offer.cost(offer.least), sum(offer.least)
    # A plugin from another package may let pods go where the bound assumes that they cannot. Then it proves nothing.
    if bound.cheapest.value <= offer.cost(counts) and bound.admits(counts):
        cheapest, fewest = bound.cheapest.value, bound.fewest
    return {
        "nodes": offer.by_name(counts),
        "total": sum(counts),
        "cost": offer.cost(counts) if offer.priced else None,
        "lowerBound": {"total": fewest, "cost": cheapest if offer.priced else None},
        "access": [{"name": name, "nodeNumber": len(names), "nodeNameList": names} for name, names in switches.items()],
    }


def _check_conditions(study: Study) -> None:
    request = study.request
    if not request.max_utilization and request.survive != "zone":
        return
    models = Cluster()
    add_nodes(models, dict.fromkeys(study.groups.values(), 1))
    if request.survive == "zone" and not any(
        node.zone for node in (*models.nodes.nodes, *study.snapshot.nodes.values())
    ):
        raise InputError("no node has a zone. Give the node groups `zones`.", object="request", field="survive")
    known = set(usage_of(models))
    if not known.issuperset(request.max_utilization):
        known |= set(usage_of(study.snapshot.state.cluster.fork()))
    for resource in request.max_utilization:
        if resource not in known:
            problem = f'no node or node group has "{resource[:80]}".{did_you_mean(resource, sorted(known))}'
            raise InputError(problem, object="request", field="maxUtilization")


QUESTION = Prediction
