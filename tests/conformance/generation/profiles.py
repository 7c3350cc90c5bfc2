"""Random scheduler configurations."""

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.selection import node_affinity
from tests.conformance.generation.topology import spread_constraints
from tests.conformance.generation.vocabulary import DONGLE, FPGA, GPU, HUGEPAGES


def random_scheduler(case: Case) -> Json:
    if case.dice.chance(0.15):
        case.profile_names.append("second-scheduler")
    profiles = [_profile(case, name) for name in case.profile_names]
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": profiles,
    }


def _profile(case: Case, name: str) -> Json:
    dice = case.dice
    args: Json = {"NodeResourcesFit": _fit_args(case)} if dice.chance(0.85) else {}
    if dice.chance(0.3):
        names = dice.some(["cpu", "memory", "ephemeral-storage", GPU], 2, 4)
        args["NodeResourcesBalancedAllocation"] = {"resources": [{"name": n, "weight": 1} for n in names]}
    if dice.chance(0.3) and (added := node_affinity(case, 0.5, 0.7)):
        args["NodeAffinity"] = {"addedAffinity": added}
    if dice.chance(0.35):
        defaults = spread_constraints(case, 0.4) if dice.chance(0.85) else []
        args["PodTopologySpread"] = {"defaultingType": "List", "defaultConstraints": defaults}
    if dice.chance(0.25):
        args["InterPodAffinity"] = {"hardPodAffinityWeight": dice.choice([0, 10, 100])}
        args["InterPodAffinity"]["ignorePreferredTermsOfExistingPods"] = dice.chance(0.4)
    config = [{"name": plugin, "args": value} for plugin, value in args.items()]
    profile = {"schedulerName": name, "plugins": _plugins(case), "pluginConfig": config}
    return {key: value for key, value in profile.items() if value}


def _fit_args(case: Case) -> Json:
    dice = case.dice
    strategy: Json = {"type": dice.weighted(LeastAllocated=1, MostAllocated=2, RequestedToCapacityRatio=2)}
    if dice.chance(0.7):
        names = dice.some(["cpu", "memory"], 1, 2) + dice.some(["ephemeral-storage", GPU, FPGA, HUGEPAGES], 0, 2)
        strategy["resources"] = [{"name": name, "weight": dice.choice([1, 1, 2, 3, 5, 20])} for name in names]
    if strategy["type"] == "RequestedToCapacityRatio":
        points = sorted(dice.some([0, 15, 30, 50, 70, 85, 100], 2, 4)) if dice.chance(0.6) else [0, 100]
        scores = dice.sample([0, 2, 3, 5, 7, 10], len(points))
        shape = [{"utilization": point, "score": score} for point, score in zip(points, scores, strict=True)]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    args: Json = {"scoringStrategy": strategy}
    if dice.chance(0.3):
        args["ignoredResources"] = dice.some([GPU, FPGA, DONGLE, HUGEPAGES], 1, 3)
    if dice.chance(0.2):
        args["ignoredResourceGroups"] = [dice.choice(["example.com", "nvidia.com"])]
    return args


def _plugins(case: Case) -> Json:
    dice = case.dice
    scorers = ["NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality", "TaintToleration"]
    scorers += ["NodeAffinity", "PodTopologySpread", "InterPodAffinity"]
    plugins: Json = {}

    def change(point: str, action: str, names: list[str]) -> None:
        entries: list[Json] = [{"name": name} for name in names]
        for entry in entries if action == "enabled" else []:
            if dice.chance(0.85):
                entry["weight"] = dice.randint(1, 10)
        plugins.setdefault(point, {})[action] = entries

    dice.shuffle(scorers)
    if dice.chance(0.5):
        change(dice.choice(["score", "multiPoint"]), "enabled", scorers[: dice.randint(1, 3)])
    style = dice.weighted(none=5, score=2, only=1, everywhere=2, filter=1, preemption=1)
    if style == "score":
        change("score", "disabled", scorers[-dice.randint(1, 2) :])
    elif style == "only":
        change("score", "disabled", ["*"])
        change("score", "enabled", sorted({"NodeResourcesFit", *scorers[:2]}))
    elif style == "everywhere":
        change("multiPoint", "disabled", [name for name in scorers[-2:] if name != "NodeResourcesFit"])
    elif style == "filter":
        change("filter", "disabled", dice.some(["TaintToleration", "NodePorts", "NodeUnschedulable"], 1, 2))
    elif style == "preemption":
        change(dice.choice(["postFilter", "multiPoint"]), "disabled", ["DefaultPreemption"])
    return plugins
