"""Tells whether a running pod could have been made from a template."""

from kubefit.scheduling.objects.pod_spec import Container, PodSpec


def has_size_of(written: PodSpec, running: PodSpec) -> bool:
    """Return whether the running pod has each of the template's containers, with the requests that it states."""
    if written.containers == running.containers and not written.init_containers and not written.resources.requests:
        return True
    sizes = {container.name: requests_of(container) for container in running.all_containers}
    return all(
        container.name in sizes and requests_of(container).items() <= sizes[container.name].items()
        for container in written.all_containers
    ) and all(running.resources.requests.get(name) == amount for name, amount in written.resources.requests.items())


def requests_of(container: Container) -> dict[str, int]:
    return {name: amount.milli for name, amount in (container.resources.limits | container.resources.requests).items()}


def has_rules_of(written: PodSpec, running: PodSpec) -> bool:
    """Return whether the running pod has each of the template's rules about where it may run."""
    wanted, present = written.affinity, running.affinity
    # The API server merges `matchLabelKeys` into a pod's selectors, so terms are compared by their keys.
    terms = (
        (wanted.pod_affinity.required, present.pod_affinity.required),
        (wanted.pod_anti_affinity.required, present.pod_anti_affinity.required),
    )
    spreads = [
        {(rule.topology_key, rule.max_skew, rule.when_unsatisfiable, rule.node_taints_policy) for rule in rules}
        for rules in (written.topology_spread_constraints, running.topology_spread_constraints)
    ]
    return (
        written.node_selector.items() <= running.node_selector.items()
        and set(written.tolerations) <= set(running.tolerations)
        and wanted.node_affinity.required in (None, present.node_affinity.required)
        and written.priority_class_name in ("", running.priority_class_name)
        and all({term.topology_key for term in new} <= {term.topology_key for term in old} for new, old in terms)
        and spreads[0] <= spreads[1]
    )
