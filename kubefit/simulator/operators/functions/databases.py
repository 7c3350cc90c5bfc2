"""CloudNativePG's anti-affinity, and what Strimzi's node pools take from their Kafka."""

from kubefit.scheduling.objects.base import Metadata
from kubefit.scheduling.objects.pod_spec import PodAffinityRules, PodSpec
from kubefit.scheduling.objects.volumes import Resources
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.functions.lookup import Find, is_missing, second_object
from kubefit.simulator.operators.templates import merged
from kubefit.simulator.operators.values import Scope

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_CLUSTER = "metadata.labels[strimzi.io/cluster]"


def cloud_native_pg(cluster: Scope, find: Find) -> Manifest:
    """Derive the anti-affinity among instances, with the terms that the object adds."""
    rules = cluster.get("spec.affinity.additionalPodAntiAffinity", PodAffinityRules) or {}
    if cluster.at("spec.affinity.enablePodAntiAffinity") is not False:
        term = {
            "topologyKey": cluster.text(["spec.affinity.topologyKey", "kubernetes.io/hostname"]),
            "labelSelector": cluster.get({"matchLabels": {"cnpg.io/cluster": "$name", "cnpg.io/podRole": "instance"}}),
        }
        is_required = cluster.at("spec.affinity.podAntiAffinityType") == "required"
        field, own = (_REQUIRED, term) if is_required else (_PREFERRED, {"weight": 100, "podAffinityTerm": term})
        rules = rules | {field: [own, *rules.get(field, ())]}
    return {"podAntiAffinity": rules}


def kafka(cluster: Scope, find: Find) -> Manifest:
    """Derive each part's template, and whether node pools run the brokers."""
    parts = ("kafka", "zookeeper", "entityOperator", "cruiseControl", "kafkaExporter")
    derived: Manifest = {part: _pod(cluster, f"spec.{part}.template.pod") for part in parts}
    derived["kafka"] = _on_racks(derived["kafka"], cluster)
    wants_pools = cluster.at("metadata.annotations[strimzi.io/node-pools]") == "enabled"
    derived["hasPools"] = wants_pools or cluster.at("spec.kafka.replicas") is None
    pools = find("KafkaNodePool.kafka.strimzi.io", cluster.text("$namespace")).values()
    if derived["hasPools"] and not any(Scope(pool, {}).at(_CLUSTER) == cluster.text("$name") for pool in pools):
        derived["doubts"] = ["No KafkaNodePool of it is in the input, so its brokers are not counted."]
    return derived


def kafka_node_pool(pool: Scope, find: Find) -> Manifest:
    """Derive the template, size and roles of a pool's pods. What it leaves out comes from its Kafka."""
    name = pool.text(_CLUSTER)
    template, resources = _pod(pool, "spec.template.pod"), pool.get("spec.resources", Resources)
    roles = pool.get("spec.roles", list[str]) or []
    labels: Manifest = {"isBroker": str("broker" in roles).lower(), "isController": str("controller" in roles).lower()}
    cluster = second_object(find, "Kafka.kafka.strimzi.io", pool.text("$namespace"), name)
    if cluster is None:
        doubt = is_missing("Kafka", name, "the size and rules that its pods take from that are unknown")
        return labels | {"template": template, "resources": resources, "doubts": [doubt]}
    template = template or _pod(cluster, "spec.kafka.template.pod")
    return labels | {
        "template": template if roles == ["controller"] else _on_racks(template, cluster),
        "resources": resources or cluster.get("spec.kafka.resources", Resources),
        "image": cluster.text(["spec.kafka.image", "spec.kafka.version"]),
    }


def _pod(scope: Scope, path: str) -> Manifest:
    """Return Strimzi's pod template, which has a pod's fields beside its metadata, as an ordinary one."""
    fields = scope.get(path, PodSpec)
    return {"metadata": scope.get(f"{path}.metadata", Metadata) or {}, "spec": fields} if fields else {}


def _on_racks(template: Manifest, cluster: Scope) -> Manifest:
    """Return a broker's template, which needs a node with the label that tells racks apart."""
    if not (key := cluster.text("spec.kafka.rack.topologyKey")):
        return template
    rule = {"key": key, "operator": "Exists"}
    terms = Scope(template, {}).at(f"spec.affinity.nodeAffinity.{_REQUIRED}.nodeSelectorTerms") or [{}]
    terms = [term | {"matchExpressions": [*term.get("matchExpressions", ()), rule]} for term in terms]
    patched: Manifest = merged(
        template, {"spec": {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}}}
    )
    return patched
