"""Digests of pod templates, which tell whether an apply changes one after its env and the like have been scrubbed."""

import hashlib
import json
from contextlib import suppress
from typing import Any

import msgspec

from scheduling.objects.base import View
from scheduling.objects.quantity import parse_quantity
from simulator.kinds import TEMPLATE_HASH
from simulator.manifests import Manifest

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
RECORD = "kubefit.io/applied"
"""The annotation in which a scrubbed object keeps its `Applied`."""

_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_JOB_LABELS = ("controller-uid", "job-name")
_GENERATED_LABELS = {TEMPLATE_HASH, *_JOB_LABELS, *(f"batch.kubernetes.io/{key}" for key in _JOB_LABELS)}
_USERS_MAPS = {"labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "options"}
_QUANTITY_MAPS = {"requests", "limits", "overhead"}
_SAME_AS_ABSENT_WHEN_EMPTY = _USERS_MAPS | _QUANTITY_MAPS | {"metadata", "resources"}
_PROBE = {"initialDelaySeconds": 0, "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1}
_CONTAINER = dict.fromkeys(("stdin", "stdinOnce", "tty"), False) | {
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
# By the field that holds an object, the values that the API server gives to its fields when they are left out.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "spec": dict.fromkeys(("hostNetwork", "hostPID", "hostIPC"), False)
    | {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
        "volumeMode": "Filesystem",
    },
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "ports": {"protocol": "TCP", "hostPort": 0},
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), _PROBE | {"failureThreshold": 3}),
    "httpGet": {"path": "/", "scheme": "HTTP"},
    "fieldRef": {"apiVersion": "v1"},
    "resourceFieldRef": {"divisor": 0},
    **dict.fromkeys(("configMap", "secret", "downwardAPI", "projected"), {"defaultMode": 0o644}),  # noqa: RUF024
    "serviceAccountToken": {"expirationSeconds": 3600},
    **dict.fromkeys(("volumeMounts", "persistentVolumeClaim", "nfs"), {"readOnly": False}),  # noqa: RUF024
}


class Applied(View, frozen=True):
    """What an object shows of how it was applied."""

    digest: str = ""
    """The digest of its pod template."""
    equivalents: tuple[str, ...] = ()
    """The digests of other templates that would leave it as it is if they were applied."""
    last_spec: dict[str, Any] | None = None
    """The spec that kubectl last applied."""

    def is_unchanged_by(self, other: "Applied") -> bool:
        return other.digest in (self.digest, *self.equivalents)


def applied_of(manifest: Manifest) -> Applied:
    """Return the record that a scrubbed workload or pod carries, or work it out from a whole one."""
    with suppress(msgspec.MsgspecError, TypeError):
        return msgspec.json.decode(_at(manifest, "metadata", "annotations", RECORD), type=Applied)
    last = last_applied(manifest)
    last_spec = last["spec"] if last else None
    if manifest["kind"] == "Pod":
        # Admission has changed a live pod, so only what was applied can be compared.
        is_live = _at(manifest, "metadata", "resourceVersion") and not last
        return Applied("" if is_live else _digest(_immutable_part(last_spec or manifest.get("spec"))))
    written = _at(manifest, "spec", "template")
    template = without_defaults(written)
    earlier = without_defaults(_at(last_spec, "template") if last else _before_restart(written))
    # An apply leaves alone what others have added, but sets back what they have changed.
    is_equivalent = earlier != template and contains(template, earlier)
    return Applied(_digest(template), (_digest(earlier),) if is_equivalent else (), last_spec)


def last_applied(manifest: Manifest) -> Manifest | None:
    """Return the manifest that a client-side `kubectl apply` last sent for this object."""
    with suppress(msgspec.MsgspecError, TypeError, RecursionError):
        last = msgspec.json.decode(_at(manifest, "metadata", "annotations", LAST_APPLIED))
        if isinstance(_at(last, "spec"), dict):
            return dict(last)
    return None


def without_defaults(value: Any, field: str = "") -> Any:
    """Return a pod template in one form for all the spellings that the API server stores alike."""
    if isinstance(value, list | tuple):
        return [without_defaults(item, field) for item in value]
    if not isinstance(value, dict):
        return _milli(value) if field in ("sizeLimit", "divisor") else value
    if field in _QUANTITY_MAPS:
        return {str(name): _milli(amount) for name, amount in value.items() if amount is not None}
    if field in _USERS_MAPS:
        generated = _GENERATED_LABELS if field == "labels" else ()
        return {str(key): text or "" for key, text in value.items() if key not in generated}
    defaults = _DEFAULTS.get(field, {})
    if defaults is _CONTAINER:
        defaults = defaults | {"imagePullPolicy": _pull_policy(str(value.get("image")))}
    if field == "spec" and "serviceAccount" in value:
        value = value | {"serviceAccountName": value.get("serviceAccountName") or value["serviceAccount"]}
        del value["serviceAccount"]
    fields = ((str(key), without_defaults(item, key)) for key, item in value.items())
    return {
        key: item
        for key, item in fields
        if item not in (None, "", [], defaults.get(key)) and (item or key not in _SAME_AS_ABSENT_WHEN_EMPTY)
    }


def contains(whole: Any, part: Any) -> bool:
    """Return True if `whole` has every field of `part`. Lists of named objects are compared by name."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(contains(whole.get(key), value) for key, value in part.items())
    if isinstance(whole, list) and isinstance(part, list) and all(_at(item, "name") for item in part):
        return all(any(contains(other, item) for other in whole) for item in part)
    return bool(whole == part)


def _immutable_part(spec: Any) -> Any:
    """Return a pod's spec without the fields that may change while it runs."""
    spec = without_defaults(spec, "spec")
    if not isinstance(spec, dict):
        return spec
    for container in (item for key in ("containers", "initContainers") for item in _listed(spec.get(key))):
        container.pop("image", None)
    return {key: spec[key] for key in spec if key not in ("tolerations", "activeDeadlineSeconds", "schedulingGates")}


def _before_restart(template: Any) -> Any:
    annotations = _at(template, "metadata", "annotations")
    if not isinstance(annotations, dict) or _RESTARTED_AT not in annotations:
        return template
    others = {key: text for key, text in annotations.items() if key != _RESTARTED_AT}
    return template | {"metadata": template["metadata"] | {"annotations": others}}


def _pull_policy(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    return "Always" if name.endswith(":latest") or not (digest or ":" in name) else "IfNotPresent"


def _milli(amount: Any) -> Any:
    with suppress(ValueError, TypeError):
        return parse_quantity(amount).milli
    return amount


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _listed(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
