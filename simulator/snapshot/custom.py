"""Finds the custom objects in a snapshot whose pods it may lack."""

from scheduling.notices import Notice
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import Workload
from scheduling.text import listed
from simulator.catalog import Catalog
from simulator.catalog.roles import Role


def uncounted(catalog: Catalog) -> list[Notice]:
    """Return notices for the custom objects that own nothing here, and whose controllers may not have run yet.

    Those known to make pods are unmodelled. The rest get one warning, since a cluster holds many and few make pods.
    """
    # In a dump that has its pods, each controller has had its turn, and what it made is counted through those pods.
    doubtful = [
        custom
        for custom in catalog.custom.values()
        if custom.role in (Role.WORKLOAD, Role.WRAPPER, Role.UNKNOWN) and not (custom.is_live and catalog.admitted)
    ]
    if not doubtful:
        return []
    owned = [(pod.namespace, pod.template.owners) for pod in catalog.all(Pod)]
    owned += [(workload.namespace, workload.metadata.owner_references) for workload in catalog.all(Workload)]
    owners = {(owner.kind, namespace, owner.name) for namespace, references in owned for owner in references}
    childless = [custom for custom in doubtful if custom.ref not in owners]
    notices = [custom.notice for custom in childless if custom.role is Role.WORKLOAD and custom.notice]
    if kinds := sorted({custom.ref.kind for custom in childless if custom.role is not Role.WORKLOAD}):
        message = f"It has kinds that are not simulated ({listed(kinds)}). Their pods count only if it has those too."
        notices.append(Notice("snapshot", message))
    return notices
