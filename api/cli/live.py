"""Reading a live cluster, for the commands that can."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from api.cli.failures import Failure
from api.cli.progress import Progress
from api.cli.remote import Service
from simulator.manifests import Manifest

if TYPE_CHECKING:
    from workers.sync import KubernetesClient

TIMEOUT_SECONDS = 30


@contextmanager
def connected(
    kubeconfig: str | None, context: str | None, timeout: float = TIMEOUT_SECONDS, *, service: Service | None
) -> Iterator["KubernetesClient"]:
    """Yield a client of the cluster that keeps what `service` reads, or without one what this machine reads."""
    from workers.sync import KubernetesClient, SyncError

    try:
        if service:
            yield KubernetesClient(
                kubeconfig, context, timeout, kinds=service.scrubber.kinds(), scrub=service.scrubber.scrub
            )
        else:
            yield KubernetesClient(kubeconfig, context, timeout)
    except SyncError as error:
        raise Failure(str(error)) from None


def snapshot_of(api: "KubernetesClient") -> list[Manifest]:
    from workers.sync import take_snapshot

    with Progress("Connecting") as progress:
        return take_snapshot(api, lambda kind: setattr(progress, "label", f"Reading {kind}"))
