"""Chooses the version of Kubernetes that a request is answered for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import shown
from kubefit.scheduling.versions import (
    GATES,
    RELEASES,
    KubernetesVersion,
    parse_version,
    releases_up_to,
)
from kubefit.simulator.gangs.kubernetes import GANG_GATES, shows_gang_gates
from kubefit.simulator.schema.request import Request
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.snapshot.version import StatedVersion, release_of

_FIELD = "kubernetesVersion"


class VersionChoice(NamedTuple):
    """The version that is used, with the warnings and the unmodelled gates that go with it."""

    version: KubernetesVersion
    notices: list[Notice]


def stated_version(request: Request, snapshot: Snapshot) -> StatedVersion | None:
    return _asked(request.kubernetes_version) if request.kubernetes_version else snapshot.stated_version


def choose_version(request: Request, snapshot: Snapshot) -> VersionChoice:
    stated = stated_version(request, snapshot)
    name = release_of(stated)
    notices = list(_about_gates(request, name))
    if stated and stated.number != parse_version(name):
        (first, *_, last), (major, minor) = RELEASES, stated.number
        message = f"{stated.source} Kubernetes {major}.{minor}. Only {first} to {last} are modelled"
        notices.append(Notice(_FIELD, f"{message}, so the rules of {name} are used."))
    gates = dict(request.feature_gates)
    may_have_gangs = not stated or GATES[GANG_GATES[0]] in releases_up_to(name)
    if may_have_gangs and gates.keys().isdisjoint(GANG_GATES) and shows_gang_gates(snapshot, request.apps):
        gates |= dict.fromkeys(GANG_GATES, True)
        message = "The input has a PodGroup or Workload of scheduling.k8s.io, so gang scheduling is taken to be on."
        notices.append(Notice("featureGates", message))
    return VersionChoice(KubernetesVersion.of(name, gates), notices)


def version_as_text(given: object) -> object:
    """Return an unquoted version, which YAML reads as a number, as text. Refuse one that may have lost a zero."""
    if not isinstance(given, float):
        return given
    if re.fullmatch(r"\d\.\d", str(given)):
        problem = f'must be a string, since YAML reads an unquoted {given}0 as the number {given}. Write "{given}0".'
        raise InputError(problem, object="request", field=_FIELD)
    return str(given)


def _asked(text: str) -> StatedVersion:
    if (number := parse_version(text)) is None:
        problem = f'"{shown(text)}" is not a version of Kubernetes, such as "1.33" or "v1.33.4".'
        raise InputError(problem, object="request", field=_FIELD)
    return StatedVersion(number, "The request asks for")


def _about_gates(request: Request, release: str) -> Iterator[Notice]:
    for gate in request.feature_gates:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,99}", gate):
            problem = f'"{shown(gate)}" is not the name of a feature gate, such as DRAPartitionableDevices.'
            raise InputError(problem, object="request", field="featureGates")
        if gate not in GATES:
            message = f"The feature gate {gate} is not modelled, so it changes nothing here.{did_you_mean(gate, GATES)}"
            yield Notice(f"FeatureGate/{gate}", message, unmodelled=True)
        elif GATES[gate] not in releases_up_to(release):
            message = f"Kubernetes {release} has no gate {gate}, which came in {GATES[gate]}. It is applied even so."
            yield Notice("featureGates", message)
