"""Exclusive topology: the affinities by which a LeaderWorkerSet's group or a JobSet's Job gets a domain to itself."""

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import PodSetRef
from kubefit.scheduling.objects.pod_spec import PodAffinityTerm
from kubefit.scheduling.objects.selectors import LabelSelector, Requirement
from kubefit.scheduling.text import shown
from kubefit.simulator.admission.gang_keys import JOB_SET_EXCLUSIVE, LEADER_WORKER_SET_EXCLUSIVE

_GROUP_KEY = "leaderworkerset.sigs.k8s.io/group-key"
_WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
_JOB_KEY = "jobset.sigs.k8s.io/job-key"
_PRIORITY = "jobset.sigs.k8s.io/priority"

Terms = tuple[PodAffinityTerm, ...]


def exclusive_key(workload: ObjectRef) -> str | None:
    """Return the node label of which each group of this pod set wants one value to itself, if there is one."""
    if not isinstance(workload, PodSetRef):
        return None
    owner = workload.owner
    if owner.ref.kind == "LeaderWorkerSet":
        return owner.metadata.annotations.get(LEADER_WORKER_SET_EXCLUSIVE)
    if _JOB_KEY not in workload.pod_set.template.metadata.labels:
        return None
    jobs = owner.manifest.get("spec", {}).get("replicatedJobs", ())
    for job in (job for job in jobs if isinstance(job, dict) and job.get("name") == workload.pod_set.name):
        key: object = job
        for step in ("template", "metadata", "annotations", JOB_SET_EXCLUSIVE):
            key = key.get(step) if isinstance(key, dict) else None
        if isinstance(key, str) and key:
            return key
    return owner.metadata.annotations.get(JOB_SET_EXCLUSIVE)


def with_exclusive_topology(template: PodTemplate, workload: ObjectRef) -> PodTemplate:
    """Return an admitted template with what the webhooks of LeaderWorkerSet and JobSet add to it."""
    if _JOB_KEY in template.labels:
        template = template.with_labels({_PRIORITY: str(template.priority)})
    key = exclusive_key(workload)
    return _with_terms(template, ((), ()), _terms(template, key)) if key else template


def for_copy(template: PodTemplate, workload: ObjectRef, copy: int) -> PodTemplate:
    """Return the template for a copy of an exclusive pod set, whose groups want domains of their own."""
    key = exclusive_key(workload)
    if not key:
        return template
    labels = template.labels
    renamed = template.with_labels({own: f"{labels[own]}-{copy}" for own in (_GROUP_KEY, _JOB_KEY) if own in labels})
    return _with_terms(renamed, _terms(template, key), _terms(renamed, key))


def for_successor(template: PodTemplate, workload: ObjectRef) -> PodTemplate:
    """Return a running pod's template without its operator's selector, so that it follows its group's first pod."""
    key, selector = exclusive_key(workload), template.spec.node_selector
    if not key or key not in selector or not isinstance(workload, PodSetRef):
        return template
    written = (own.template.spec for own in workload.owner.pod_sets if own.name == workload.pod_set.name)
    if any(key in spec.node_selector for spec in written) or template.labels.keys().isdisjoint((_GROUP_KEY, _JOB_KEY)):
        return template
    freed = template.with_spec(node_selector={label: value for label, value in selector.items() if label != key})
    return with_exclusive_topology(freed, workload)


def in_terms_of_domains(causes: tuple[Cause, ...], pod: Pod, cluster: Cluster) -> tuple[Cause, ...]:
    """Return causes that speak of exclusive topology, and not of affinities that the user never wrote."""
    if not (topology_key := exclusive_key(pod.workload)):
        return causes
    unit, key = "Job" if _JOB_KEY in pod.template.labels else "group", shown(topology_key, 253)
    [towards], _ = _terms(pod.template, topology_key)
    assert towards.label_selector is not None
    if cluster.count_pods(towards.label_selector.compiled(), pod.namespace, lambda group: True):
        outside = Cause(
            f"must stay in the {key} of its {unit}'s first pod",
            f"By its exclusive topology, each pod must be in the {key} of its {unit}'s first pod.",
        )
    else:
        outside = Cause(
            f"needs a node that has the label {key}",
            f"By its exclusive topology, it can use only nodes that have the label {key}.",
        )
    taken = Cause(
        f"finds no {key} that its {unit} can have to itself",
        f"By its exclusive topology, each {unit} needs a {key} in which no other {unit} has a pod.",
    )

    def reworded(cause: Cause) -> Cause:
        is_ours = _GROUP_KEY in cause.brief or _JOB_KEY in cause.brief
        return cause if not is_ours else taken if "anti-affinity" in cause.detail + cause.brief else outside

    return tuple(dict.fromkeys(map(reworded, causes)))


def _terms(template: PodTemplate, topology_key: str) -> tuple[Terms, Terms]:
    """Return the affinity and the anti-affinity.

    The operators give these to a group's first pod, and make the others once it has a node, with a selector for its
    domain. An affinity for that pod has the same effect.
    """

    def term(*rules: Requirement, namespaces: LabelSelector | None = None) -> Terms:
        selector = LabelSelector(match_expressions=rules)
        return (PodAffinityTerm(label_selector=selector, topology_key=topology_key, namespace_selector=namespaces),)

    labels = template.labels
    label = _JOB_KEY if _JOB_KEY in labels else _GROUP_KEY
    own = Requirement(label, "In", (labels.get(label, ""),))
    others = Requirement(label, "Exists"), Requirement(label, "NotIn", own.values)
    if label == _JOB_KEY:
        of_equal_priority, everywhere = Requirement(_PRIORITY, "In", (str(template.priority),)), LabelSelector()
        return term(own, namespaces=everywhere), term(*others, of_equal_priority, namespaces=everywhere)
    if labels.get(_WORKER_INDEX) == "0":
        return term(own), term(*others)
    return term(own, Requirement(_WORKER_INDEX, "In", ("0",))), ()


def _with_terms(template: PodTemplate, old: tuple[Terms, Terms], new: tuple[Terms, Terms]) -> PodTemplate:
    affinity = template.spec.affinity
    towards, away = (
        replace(rules, required=(*(term for term in rules.required if term not in (*gone, *added)), *added))
        for rules, gone, added in zip((affinity.pod_affinity, affinity.pod_anti_affinity), old, new, strict=True)
    )
    return template.with_spec(affinity=replace(affinity, pod_affinity=towards, pod_anti_affinity=away))
