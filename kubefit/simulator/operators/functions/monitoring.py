"""The spread constraints of a Prometheus."""

from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.functions.lookup import Find
from kubefit.simulator.operators.templates import merged
from kubefit.simulator.operators.values import Scope


def prometheus(server: Scope, find: Find) -> Manifest:
    """Derive the constraints, with the selectors that their `additionalLabelSelectors` ask the operator to add."""
    own_pods = server.get({"matchLabels": {"app.kubernetes.io/name": "prometheus", "prometheus": "$name"}})
    stated = server.get({"topologySpreadConstraints": "spec.topologySpreadConstraints"}, PodSpec) or {}
    constraints = []
    for constraint in stated.get("topologySpreadConstraints", ()):
        if among := constraint.get("additionalLabelSelectors"):
            constraint = merged(constraint, {"labelSelector": own_pods})
        if among == "OnShard":
            constraint["matchLabelKeys"] = [*constraint.get("matchLabelKeys", ()), "operator.prometheus.io/shard"]
        constraints.append(constraint)
    return {"spread": {"spec": {"topologySpreadConstraints": constraints}}}
