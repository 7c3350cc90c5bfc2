"""Copies a live cluster: once with `take_snapshot`, or continually with a `Mirror`. It only ever reads.

Nothing here needs Django, so a snapshot can go to a file or to a remote service without a database.
"""

from kubefit.workers.sync.client import KubernetesClient
from kubefit.workers.sync.errors import SyncError
from kubefit.workers.sync.mirror import Mirror
from kubefit.workers.sync.snapshots import take_snapshot

__all__ = ["KubernetesClient", "Mirror", "SyncError", "take_snapshot"]
