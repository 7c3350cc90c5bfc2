"""Charges quotas for the ResourceClaims that the controller makes from pods' templates."""

import copy
from collections import Counter
from typing import Self

from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.dynamic_resources.objects import ResourceClaim
from kubefit.scheduling.plugins.dynamic_resources.pod_claims import Awaited, claims_by_owner, claims_of
from kubefit.simulator.admission.quota import Quotas
from kubefit.simulator.admission.resource_claims import claim_usage


class GeneratedClaims:
    """What each pod's own claims use of the quotas. A pod whose claim a quota refuses exists, and waits for it."""

    def __init__(self, snapshot: ObjectStore) -> None:
        self._snapshot = snapshot
        self._charged: CopyOnWrite[str, list[Counter[str]]] = CopyOnWrite(list)
        """By the pod's namespace and name. A pod that is not here has the claims that the snapshot gives it."""

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._charged = self._charged.fork()
        return twin

    def create(self, pod: Pod, objects: ObjectStore, quotas: Quotas) -> Failure | None:
        """Charge the claims that the pod still lacks, and return why it must wait if one is refused."""
        if not quotas.limit(pod.namespace) or isinstance(claims := claims_of(pod, objects), Awaited):
            return None
        named = {entry.name for entry in pod.template.spec.resource_claims if entry.resource_claim_name}
        charged = self._of(pod)
        for claim in [claim for claim in claims if claim.entry not in named][len(charged) :]:
            usage = claim_usage(claim.spec)
            if refusal := quotas.charge_usage(pod.namespace, usage):
                what = f'resourceclaims.resource.k8s.io "{pod.name}-{claim.entry}"'
                return Failure.before_filters(f"{what} is forbidden: {refusal.reason}", refusal.cause)
            charged.append(usage)
        return None

    def delete(self, pod: Pod, quotas: Quotas) -> None:
        if quotas.limit(pod.namespace):
            charged = self._of(pod)
            while charged:
                quotas.release_usage(pod.namespace, charged.pop())

    def _of(self, pod: Pod) -> list[Counter[str]]:
        if pod.key not in self._charged:
            owned = self._snapshot.derived(ResourceClaim, claims_by_owner).get(pod.key, ())
            self._charged.edit(pod.key).extend(claim_usage(claim.spec) for claim in owned)
        return self._charged.edit(pod.key)
