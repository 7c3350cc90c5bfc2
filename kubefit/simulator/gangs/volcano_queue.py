"""Volcano's queues: whether one is open, and how much its `capability` leaves."""

from collections import Counter
from collections.abc import Iterator, Mapping

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.objects.gangs import VolcanoQueue
from kubefit.scheduling.objects.quantity import CPU, MEMORY, amounts
from kubefit.scheduling.text import exact_amount, listed, shown
from kubefit.simulator.admission.gang_keys import DEFAULT_QUEUE
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.gangs.gang import UPLOAD_AGAIN, in_all_nodes, may_be_left_out
from kubefit.simulator.gangs.membership import Running


class Queue:
    """The queue of one name, which the input may lack."""

    def __init__(self, server: ApiServer, name: str) -> None:
        self._server, self.name = server, shown(name, 253)
        self._object = queue = server.cluster.objects.get(VolcanoQueue, name)
        self._key = name
        written = amounts(queue.spec.capability) if queue else {}
        # Volcano cannot tell a cpu or memory of 0 from one that is left out.
        self._capability = {name: most for name, most in written.items() if most or name not in (CPU, MEMORY)}

    @property
    def used(self) -> Counter[str]:
        return self._server.cluster.ledger(Running).used.read(self._key)

    def closed(self) -> Failure | None:
        """Return the failure of every pod in a queue that is not open, or that does not exist."""
        if self._object is None:
            if self._key == DEFAULT_QUEUE or self._is_unknown():
                return None
            detail = f"Volcano has no queue {self.name}, so its pods are never placed."
            message = f'unable to find job queue: queues.scheduling.volcano.sh "{self.name}" not found'
            return Failure.before_filters(message, Cause(f"is in the queue {self.name}, which does not exist", detail))
        if (state := shown(self._object.status.state)) in ("", "Open"):
            return None
        message = f"can only submit job to queue with state `Open`, queue `{self.name}` status is `{state}`"
        detail = f"Volcano places no pod of the queue {self.name} while it is {state}. More nodes would not help."
        return Failure.before_filters(message, Cause(f"is in the queue {self.name}, which is {state.lower()}", detail))

    def overflow(self, wanted: Mapping[str, int], held: Mapping[str, int] | None = None) -> Failure | None:
        """Return the failure if `wanted` does not fit the capability beside `held`, by default what its pods use."""
        held = self.used if held is None else held
        limited = (name for name in self._capability if wanted.get(name))
        over = [name for name in limited if wanted[name] + held[name] > self._capability[name]]
        if not over:
            return None
        figures = (
            f"The queue {self.name} may use {exact_amount(name, self._capability[name])} {name}, has "
            f"{exact_amount(name, held[name])} taken, and is asked for {exact_amount(name, wanted[name])} more."
            for name in over
        )
        return Failure.before_filters(
            f"queue resource quota insufficient: {', '.join(f'insufficient {name}' for name in sorted(over))}",
            Cause(
                f"is over the {listed(over)} capability of the queue {self.name}",
                f"{' '.join(figures)} More nodes would not help.",
            ),
        )

    def unmodelled(self) -> Iterator[str]:
        """Yield what else could limit the queue at its present use."""
        cluster = self._server.cluster
        if self._object is None and self._is_unknown():
            fetch = how_to_fetch("queues.scheduling.volcano.sh")
            yield f"Volcano's queue {self.name} is not in the input, so its limits are not applied. {fetch}"
        elif self._object and self._object.metadata.is_live and not (self._object.status.state or self._capability):
            yield f"Only the name of Volcano's queue {self.name} is known, so no limits are applied. {UPLOAD_AGAIN}"
        others = [queue for queue in cluster.objects.all(VolcanoQueue) if queue is not self._object]
        if self._object and (parent := self._object.spec.parent) not in ("", "root"):
            yield f"Its queue {self.name} is below the queue {shown(parent)}, whose limits are not applied."
        kept: Counter[str] = Counter()
        for queue in others:
            kept.update(amounts(queue.spec.guarantee.resource))
        for name, amount in (+kept).items():
            if self.used[name] > max(0, in_all_nodes(cluster, cluster.allocatable_of(name)) - amount):
                yield f"Its queue {self.name} would use {name} that other queues are guaranteed. That is not applied."

    def _is_unknown(self) -> bool:
        """Return True if the input does not show the cluster's queues. A cluster with Volcano has at least one."""
        return not self._server.cluster.objects.has(VolcanoQueue) or may_be_left_out(self._server, VolcanoQueue)
