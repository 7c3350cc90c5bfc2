"""Checks and applies a request's `allow`, which names the unmodelled objects that leave an answer complete."""

import re
from collections.abc import Collection, Iterable

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import shown
from kubefit.simulator.catalog.roles import CLUSTER_SCOPED
from kubefit.simulator.kinds import all_kinds

_ENTRY = re.compile(r"(?P<kind>[A-Za-z][-.A-Za-z0-9]*)(?:/(?P<key>\S.*))?")
_NAMESPACE_AND_NAME = re.compile(r"[^/\s]+/[^/\s]+")
_PARTS_OF_A_SCHEDULER = ("Plugin", "Extender", "FeatureGate")


def check_allow(entries: Iterable[str]) -> None:
    for index, entry in enumerate(entries):
        parts = _ENTRY.fullmatch(entry)
        key = parts and parts["key"]
        if not parts or (key and not _NAMESPACE_AND_NAME.fullmatch(key) and _has_namespace(parts["kind"])):
            problem = f'"{shown(entry)}" is not KIND or KIND/NAMESPACE/NAME, such as Prometheus/monitoring/main.'
            raise InputError(problem, object="request", field=f"allow[{index}]")


def is_allowed(notice: Notice, entries: Collection[str]) -> bool:
    about = str(notice.about)
    return about in entries or about.partition("/")[0] in entries


def _has_namespace(kind: str) -> bool:
    """Return False for a kind that a report writes as KIND/NAME."""
    spec = all_kinds().get(kind)
    return spec.view.namespaced if spec else kind not in (*CLUSTER_SCOPED, *_PARTS_OF_A_SCHEDULER)
