"""One pass over every kind that the engine reads."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Literal

from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.simulator.gc_tuning import rare_collections
from kubefit.simulator.manifests import Manifest
from kubefit.workers.sync.client import KubernetesClient, Listing
from kubefit.workers.sync.errors import SyncError

Missing = Literal["absent", "forbidden", "failed"]


@rare_collections()
def take_snapshot(api: KubernetesClient, on_kind: Callable[[str], object] = lambda kind: None) -> list[Manifest]:
    """The cluster's objects, scrubbed, and a SnapshotInfo. It is all of them or a SyncError, never a part."""
    taken_at = datetime.now(UTC)
    found: dict[str, Iterable[Manifest] | Missing] = {}
    for resource in api.kinds:
        on_kind(resource.name)
        listing = fetch(api, resource)
        found[resource.name] = listing.objects if isinstance(listing, Listing) else listing
    return assemble(found, taken_at, api.server_version())


def fetch(api: KubernetesClient, resource: KindSpec) -> Listing | Missing:
    try:
        return api.list(resource) or "absent"
    except SyncError as error:
        # Without nodes there is no cluster, and a good snapshot must not be replaced by that.
        if error.status == HTTPStatus.FORBIDDEN and resource.name != "Node":
            return "forbidden"
        # A custom kind is served through its operator's conversion webhook, which may well be down.
        if resource.custom and (error.status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return "failed"
        raise


def assemble(
    found: dict[str, Iterable[Manifest] | Missing], taken_at: datetime, server_version: str = ""
) -> list[Manifest]:
    fetched = {kind: objects for kind, objects in found.items() if not isinstance(objects, str)}
    info = {
        "apiVersion": "kubefit.io/v1",
        "kind": "SnapshotInfo",
        "metadata": {"name": "sync"},
        "takenAt": taken_at.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "serverVersion": server_version,
        "fetched": list(fetched),
        "forbidden": [kind for kind, objects in found.items() if objects == "forbidden"],
        "failed": [kind for kind, objects in found.items() if objects == "failed"],
    }
    return [*(manifest for objects in fetched.values() for manifest in objects), info]
