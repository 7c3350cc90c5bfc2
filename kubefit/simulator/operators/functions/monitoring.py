"""The spread constraints of a Prometheus or a PrometheusAgent."""

from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.functions.lookup import Find
from kubefit.simulator.operators.templates import merged
from kubefit.simulator.operators.values import Scope


def prometheus(server: Scope, find: Find) -> Manifest:
    """Derive the constraints, with the selectors that their `additionalLabelSelectors` ask the operator to add."""
    return _spread(server, {"app.kubernetes.io/name": "prometheus", "prometheus": "$name"})


def prometheus_agent(agent: Scope, find: Find) -> Manifest:
    """Derive the constraints as for a Prometheus, whose pods have other labels."""
    return _spread(agent, {"app.kubernetes.io/name": "prometheus-agent", "operator.prometheus.io/name": "$name"})


def _spread(server: Scope, labels: dict[str, str]) -> Manifest:
    own_pods = server.get({"matchLabels": labels})
    stated = server.get({"topologySpreadConstraints": "spec.topologySpreadConstraints"}, PodSpec) or {}
    constraints = []
    for constraint in stated.get("topologySpreadConstraints", ()):
        if among := constraint.get("additionalLabelSelectors"):
            constraint = merged(constraint, {"labelSelector": own_pods})
        if among == "OnShard":
            constraint["matchLabelKeys"] = [*constraint.get("matchLabelKeys", ()), "operator.prometheus.io/shard"]
        constraints.append(constraint)
    return {"spread": {"spec": {"topologySpreadConstraints": constraints}}}
