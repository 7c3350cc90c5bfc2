"""Reads which pods a request for `pending` names."""

from collections.abc import Iterable

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import shown
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.schema.questions import PendingRequest
from kubefit.simulator.snapshot import Snapshot

_ALL = "*"


class Choice:
    """The pods that a request names: by their own names, by their workloads', or as `NAMESPACE/*`."""

    def __init__(self, request: PendingRequest, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._names = dict.fromkeys(name if "/" in name else f"{request.namespace}/{name}" for name in request.pods)
        entries = snapshot.catalog.entries if self._names else {}
        known = {ref.key for ref in entries if ref.kind == "Pod"} if entries else set()
        known |= {ref.key for ref in snapshot.owners.workloads} if self._names else set()
        known |= {f"{ref.namespace or ref.name}/{_ALL}" for ref in entries if ref.namespace or ref.kind == "Namespace"}
        self._known = known
        self._unknown = [name for name in self._names if name not in known]
        """The names that can only be those of pods which a controller has yet to make, or of their owners."""
        for name in self._unknown:
            if name.count("/") > 1:
                raise InputError(f'"{shown(name)}" is not NAMESPACE/NAME.', object="request", field="pods")
            if name.rpartition("-")[0] not in known and not any(own.startswith(f"{name}-") for own in known):
                raise self._not_found(name)

    def among(self, pods: Iterable[Pod]) -> list[Pod]:
        return [pod for pod in pods if not self._names or not self._names.keys().isdisjoint(_names_of(pod))]

    def require_found(self, plane: ControlPlane) -> None:
        """Raise InputError for a name that no pod has, now that the controllers have made theirs."""
        everything = plane.server.members.shared.values() if self._unknown else ()
        found = {name for pods in everything for pod in pods.values() for name in _names_of(pod)}
        if missing := [name for name in self._unknown if name not in found]:
            raise self._not_found(missing[0])

    @property
    def not_pending(self) -> list[str]:
        """Return the named pods that run, have finished or are being deleted."""
        entries = self._snapshot.catalog.entries
        refs = (ObjectRef("Pod", *name.split("/")) for name in self._names)
        return [ref.key for ref in refs if ref in entries and not _is_pending(entries[ref])]

    def _not_found(self, name: str) -> InputError:
        namespace, _, own = name.partition("/")
        what = f'namespace "{shown(namespace)}"' if own == _ALL else f'pod or workload "{shown(name)}"'
        namesakes = (other for other in sorted(self._known) if own != _ALL and other.endswith(f"/{own}"))
        hint = next((f' Did you mean "{other}"?' for other in namesakes), None) or did_you_mean(
            name, sorted(other for other in self._known if other.startswith(f"{namespace}/"))
        )
        return InputError(f"the cluster has no {what}.{hint}", object="request", field="pods")


def _names_of(pod: Pod) -> tuple[str, ...]:
    """Return the names that stand for a pod. In a dump of only pods, a Deployment's is in its ReplicaSet's."""
    workload = pod.workload.key
    deployment = workload.rpartition("-")[0] if pod.workload.kind == "ReplicaSet" else workload
    return pod.key, workload, deployment, f"{pod.namespace}/{_ALL}"


def _is_pending(entry: object) -> bool:
    return isinstance(entry, Pod) and not entry.terminating and (entry.starting or not entry.node)
