"""Chooses the version of Kubernetes that a request is answered for."""

from collections.abc import Iterator
from typing import NamedTuple

from scheduling.errors import InputError, did_you_mean
from scheduling.notices import Notice
from scheduling.versions import (
    DEFAULT_VERSION,
    GATES,
    RELEASES,
    KubernetesVersion,
    nearest_release,
    parse_version,
    releases_up_to,
)
from simulator.schema.request import Request
from simulator.snapshot import Snapshot

_FIELD = "kubernetesVersion"


class VersionChoice(NamedTuple):
    """The version that is used, with the warnings and the unmodelled gates that go with it."""

    version: KubernetesVersion
    notices: list[Notice]


def choose_version(request: Request, snapshot: Snapshot) -> VersionChoice:
    wanted = _asked(request.kubernetes_version) if request.kubernetes_version else None
    name = nearest_release(wanted) if wanted else DEFAULT_VERSION.name
    notices = list(_about_gates(request, name))
    if wanted and wanted != parse_version(name):
        first, *_, last = RELEASES
        message = f"Kubernetes {wanted[0]}.{wanted[1]} is outside {first} to {last}, so the rules of {name} are used."
        notices.append(Notice(_FIELD, message))
    return VersionChoice(KubernetesVersion.of(name, request.feature_gates), notices)


def _asked(text: str) -> tuple[int, int]:
    if (version := parse_version(text)) is None:
        problem = f'"{text[:60]}" is not a version of Kubernetes, such as "{DEFAULT_VERSION.name}" or "v1.33.4".'
        raise InputError(problem, object="request", field=_FIELD)
    return version


def _about_gates(request: Request, release: str) -> Iterator[Notice]:
    for gate in request.feature_gates:
        if gate not in GATES:
            message = f"The feature gate {gate} is not modelled, so it changes nothing here.{did_you_mean(gate, GATES)}"
            yield Notice(f"FeatureGate/{gate}", message, unmodelled=True)
        elif GATES[gate] not in releases_up_to(release):
            message = f"Kubernetes {release} has no gate {gate}, which came in {GATES[gate]}. It is applied even so."
            yield Notice("featureGates", message)
