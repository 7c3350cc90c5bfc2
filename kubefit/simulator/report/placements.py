"""Lists where each pod went."""

from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from kubefit.scheduling.framework.scheduler import Outcome
from kubefit.scheduling.plugins.dynamic_resources.holdings import claims_given_to
from kubefit.simulator.schema.report import AllocatedDevice


def placement_rows(outcomes: list[Outcome]) -> list[dict[str, Any]]:
    """Return each `Placement` as plain data. There may be 150,000, and going through the struct takes twice as long."""
    rows: list[dict[str, Any]] = []
    for workload, run in groupby(outcomes, attrgetter("pod.workload")):
        name = str(workload)
        for outcome in run:
            pod = outcome.pod
            row: dict[str, Any] = {
                "pod": f"{pod.template.namespace}/{pod.name}",
                "workload": name,
                "node": pod.node,
                "annotations": {**outcome.annotations} if outcome.annotations else {},
            }
            if pod.holdings and (claims := claims_given_to(pod)):
                devices = {
                    claim.entry: [AllocatedDevice(grant.request, *grant.device) for grant in claim.allocated.grants]
                    for claim in claims
                }
                row["devices"] = msgspec.to_builtins(devices)
            rows.append(row)
    return rows
