"""Reading a live cluster, for the commands that can."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from kubefit.api.cli.failures import Failure
from kubefit.api.cli.progress import Progress
from kubefit.api.cli.remote import Service
from kubefit.simulator.kinds import served_kinds
from kubefit.simulator.manifests import Manifest

if TYPE_CHECKING:
    from kubefit.workers.sync import KubernetesClient

TIMEOUT_SECONDS = 30


@contextmanager
def connected(
    kubeconfig: str | None,
    context: str | None,
    timeout: float = TIMEOUT_SECONDS,
    *,
    service: Service | None,
    descriptions: Any = None,
) -> Iterator["KubernetesClient"]:
    """Yield a client of the cluster that keeps what `service` reads, or without one what this machine reads."""
    from kubefit.simulator.operators.registry import configured
    from kubefit.simulator.scrubbing import scrub
    from kubefit.workers.sync import KubernetesClient, SyncError

    try:
        if service:
            yield KubernetesClient(
                kubeconfig, context, timeout, kinds=service.scrubber.kinds(), scrub=service.scrubber.scrub
            )
        else:
            described = configured().with_requested(descriptions)
            kinds = [*served_kinds(), *described.to_fetch()]
            yield KubernetesClient(kubeconfig, context, timeout, kinds=kinds, scrub=partial(scrub, kinds=described))
    except SyncError as error:
        raise Failure(str(error)) from None


def snapshot_of(api: "KubernetesClient") -> list[Manifest]:
    from kubefit.workers.sync import take_snapshot

    with Progress("Connecting") as progress:
        return take_snapshot(api, lambda kind: setattr(progress, "label", f"Reading {kind}"))
