"""Random pods. They are drawn from a few shared templates, so that they meet their own replicas."""

import copy

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.containers import (
    random_container,
    resize_in_progress,
    vary_images,
    vary_resources,
)
from tests.conformance.generation.selection import select_nodes
from tests.conformance.generation.topology import add_pod_affinity, add_spread
from tests.conformance.generation.vocabulary import (
    APPS,
    resource,
)
from tests.conformance.generation.volumes import random_volume


def random_template(case: Case) -> Json:
    dice, mix = case.dice, case.mix
    app = dice.choice(APPS)
    labels = {"app": app, "tier": dice.choice(["front", "back"])}
    if dice.chance(0.7):
        labels["revision"] = dice.choice(["v1", "v2"])
    namespace = "default" if dice.chance(0.5) else dice.choice(case.namespaces)
    size = mix.size * (dice.uniform(3, 7) if dice.chance(mix.oversized) else 1)
    pod = resource("v1", "Pod", app, namespace, spec={"containers": [random_container(case, "main", size)]})
    pod["metadata"]["labels"] = labels
    if dice.chance(mix.resources):
        vary_resources(case, pod["spec"], size)
    if dice.chance(mix.images):
        vary_images(case, pod["spec"])
    if dice.chance(mix.selection):
        select_nodes(case, pod["spec"])
    if dice.chance(mix.spread):
        add_spread(case, pod)
    if dice.chance(mix.affinity):
        add_pod_affinity(case, pod)
    if (profile := dice.choice(case.profile_names)) != "default-scheduler":
        pod["spec"]["schedulerName"] = profile
    return pod


def pod_from(case: Case, template: Json, node: Json | None) -> Json:
    pod = copy.deepcopy(template)
    metadata = pod["metadata"]
    metadata["name"] = case.unique(metadata["name"])
    if "revision" in metadata["labels"] and case.dice.chance(0.25):
        metadata["labels"]["revision"] = case.dice.choice(["v1", "v2", "v3"])
    if case.dice.chance(case.mix.volumes * (0.6 if node else 1)):
        sources = [
            random_volume(case, metadata["namespace"], node) for _ in range(case.dice.choice([1, 1, 1, 2, 2, 3]))
        ]
        distinct = [source for i, source in enumerate(sources) if source not in sources[:i]]
        pod["spec"]["volumes"] = [{"name": f"v{i}", **source} for i, source in enumerate(distinct)]
    return pod


def bound_pods(case: Case, node: Json, templates: list[Json]) -> list[Json]:
    dice, mix, pods = case.dice, case.mix, []
    most = 3 if len(case.nodes) < 13 else 1
    for _ in range(dice.randint(2, 5) if case.prioritised else dice.randint(0, most)):
        if dice.chance(0.35 if case.prioritised else 0.7):
            pod = pod_from(case, dice.choice(templates) if dice.chance(0.75) else random_template(case), node)
        else:
            pod = pod_from(case, _filler(case, node), node)
        pod["spec"]["nodeName"] = node["metadata"]["name"]
        finished = dice.chance(0.03 + 0.08 * mix.resources)
        pod["status"] = {"phase": dice.choice(["Succeeded", "Failed"]) if finished else "Running"}
        if not finished and not case.prioritised and dice.chance(0.07):
            pod["metadata"]["deletionTimestamp"] = "2025-06-01T00:00:00Z"
        if not finished and "resources" not in pod["spec"] and dice.chance(0.06 * mix.resources):
            resize_in_progress(case, pod)
        pods.append(pod)
    return pods


def _filler(case: Case, node: Json) -> Json:
    """A plain pod that takes a share of its own node."""
    size = int(node["status"]["capacity"]["cpu"]) / 4 * (0.27 if case.prioritised else case.mix.size)
    app = case.dice.choice(APPS)
    spec = {"containers": [random_container(case, "main", size)]}
    pod = resource("v1", "Pod", app, case.dice.choice(case.namespaces), spec=spec)
    pod["metadata"]["labels"] = {"app": app}
    return pod
