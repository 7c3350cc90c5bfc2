"""Digests of pod templates, which tell whether an apply changes one after its env and the like have been scrubbed."""

import hashlib
import json
from contextlib import suppress
from typing import Any

import msgspec

from kubefit.scheduling.objects.base import View
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.simulator.catalog.remembering import once_for_all_images, pull_policy, remembering
from kubefit.simulator.kinds import TEMPLATE_HASH
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.manifests.revisions import CONTAINER_LISTS

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
RECORD = "kubefit.io/applied"
"""The annotation in which a scrubbed object keeps its `Applied`."""
# The lists that a strategic merge patch merges by a key. It replaces all others whole.
MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "ports": "containerPort",
    "resourceClaims": "name",
    "schedulingGates": "name",
    "topologySpreadConstraints": "topologyKey",
    "volumes": "name",
}

_UNREADABLE = (msgspec.MsgspecError, TypeError, ValueError, RecursionError)
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_JOB_LABELS = ("controller-uid", "job-name")
_GENERATED_LABELS = {TEMPLATE_HASH, *_JOB_LABELS, *(f"batch.kubernetes.io/{key}" for key in _JOB_LABELS)}
_CHANGEABLE_IN_A_POD = ("tolerations", "activeDeadlineSeconds", "schedulingGates", "nodeName")
_USERS_MAPS = {"labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "options"}
_QUANTITY_MAPS = {"requests", "limits", "overhead"}
_QUANTITIES = {"sizeLimit", "divisor"}
_EMPTY: tuple[Any, ...] = (None, "", [])
_PROBE = {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}
_SAME_AS_ABSENT_WHEN_EMPTY = {
    *(*_USERS_MAPS, *_QUANTITY_MAPS, *_PROBE, "metadata", "resources", "initialDelaySeconds", "divisor", "partition"),
    *("hostNetwork", "hostPID", "hostIPC", "hostPort", "stdin", "stdinOnce", "tty"),
}
_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_WRITABLE = {"readOnly": False}
# By the field that holds an object, the values that the API server gives to its fields when they are left out.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "spec": {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
        "volumeMode": "Filesystem",
    },
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "ports": {"protocol": "TCP"},
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), _PROBE),
    "httpGet": {"path": "/", "scheme": "HTTP"},
    "fieldRef": {"apiVersion": "v1"},
    "volumes": {"emptyDir": {}},
    **dict.fromkeys(("configMap", "secret", "downwardAPI", "projected"), {"defaultMode": 0o644}),  # noqa: RUF024
    "serviceAccountToken": {"expirationSeconds": 3600},
    **dict.fromkeys(("volumeMounts", "persistentVolumeClaim", "nfs", "cephfs", "glusterfs", "fc"), _WRITABLE),
    **dict.fromkeys(("awsElasticBlockStore", "gcePersistentDisk", "azureFile", "cinder", "flexVolume"), _WRITABLE),
    "iscsi": _WRITABLE | {"iscsiInterface": "default"},
    "rbd": _WRITABLE | {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"},
    "azureDisk": _WRITABLE | {"cachingMode": "ReadWrite", "fsType": "ext4", "kind": "Shared"},
}
_as_sorted_json = msgspec.json.Encoder(order="sorted").encode


class Applied(View, frozen=True):
    """What an object shows of how it was applied."""

    digest: str = ""
    """The digest of its pod template."""
    stated: str = ""
    """The same with the defaults that the template states, since an apply sets those back too."""
    equivalents: tuple[str, ...] = ()
    """The digests of other templates that would leave it as it is if they were applied."""
    added: str = ""
    """A digest of what others have added to the template, such as the mark of a restart, which outlasts an apply."""
    last_spec: dict[str, Any] | None = None
    """The spec that kubectl last applied."""

    def is_unchanged_by(self, other: "Applied") -> bool:
        return other.digest == self.digest or other.digest in self.equivalents or other.stated in self.equivalents


def applied_of(manifest: Manifest) -> Applied:
    """Return the record that a scrubbed workload or pod carries, or work it out from a whole one."""
    if record := _at(manifest, "metadata", "annotations", RECORD):
        with suppress(*_UNREADABLE):
            return msgspec.json.decode(record, type=Applied)
    last = last_applied(manifest)
    last_spec = last["spec"] if last else None
    if manifest["kind"] == "Pod":
        # Admission has changed a live pod, so only what was applied can be compared.
        is_live = _at(manifest, "metadata", "resourceVersion") and not last
        return Applied("" if is_live else _digest(_immutable_part(last_spec or manifest.get("spec"))))
    written = _at(manifest, "spec", "template")
    template, before_restart = without_defaults(written), _before_restart(written)
    unrestarted = template if before_restart is written else without_defaults(before_restart)
    restart = _at(written, "metadata", "annotations", _RESTARTED_AT)
    equivalents, added = [], _digest(str(restart)) if restart else ""
    if last is None:
        equivalents = [_digest(unrestarted)] if restart else []
    elif without_defaults(_overlaid(written, earlier := _at(last_spec, "template"))) == template:
        equivalents = [_stated(earlier)]
        if without_defaults(earlier) not in (template, unrestarted):
            added = _digest(template)
    # Most workloads are the revisions of Deployments, which nobody applies.
    is_revision = last is None and manifest["kind"] == "ReplicaSet" and _at(manifest, "metadata", "ownerReferences")
    return Applied(_digest(template), "" if is_revision else _stated(written), tuple(equivalents), added, last_spec)


def template_digest(template: Manifest) -> str:
    return _digest(without_defaults(template))


def last_applied(manifest: Manifest) -> Manifest | None:
    """Return the manifest that a client-side `kubectl apply` last sent for this object."""
    if text := _at(manifest, "metadata", "annotations", LAST_APPLIED):
        with suppress(*_UNREADABLE):
            if isinstance(_at(last := msgspec.json.decode(text), "spec"), dict):
                return dict(last)
    return None


def outline_of(last_spec: Any, name: str = "") -> Any:
    """Return what a merge reads of the last apply: which fields it had, and the keys of its lists' entries."""
    if isinstance(last_spec, dict):
        return {key: outline_of(value, key) for key, value in last_spec.items()}
    if isinstance(last_spec, list):
        return [outline_of(item) for item in last_spec] if name in MERGE_KEYS else None
    return last_spec if name in MERGE_KEYS.values() else None


def without_defaults(value: Any, field: str = "", keeps_stated: bool = False) -> Any:
    """Return a pod template in one form for all the spellings that the API server stores alike.

    With `keeps_stated`, a default that is written out stays. Results share their parts, so change none.
    """
    if not isinstance(value, dict):
        if isinstance(value, list | tuple):
            return [without_defaults(item, field, keeps_stated) for item in value]
        return _milli(value) if field in _QUANTITIES else value
    return (_spec_without_defaults if field == "spec" else _mapping_without_defaults)(value, field, keeps_stated)


def _mapping_without_defaults(value: dict[str, Any], field: str, keeps_stated: bool) -> dict[str, Any]:
    if field in _QUANTITY_MAPS:
        return {str(name): _milli(amount) for name, amount in value.items() if amount is not None}
    if field in _USERS_MAPS:
        generated = _GENERATED_LABELS if field == "labels" else ()
        return {str(key): str(text or "") for key, text in value.items() if key not in generated}
    defaults = {} if keeps_stated else _DEFAULTS.get(field, {})
    if defaults is _CONTAINER:
        defaults = defaults | {"imagePullPolicy": pull_policy(str(value.get("image")))}
    if field == "spec" and "serviceAccount" in value:
        value = value | {"serviceAccountName": value.get("serviceAccountName") or value["serviceAccount"]}
        del value["serviceAccount"]
    kept, convert = {}, _field_without_defaults if field in CONTAINER_LISTS else without_defaults
    for key, item in value.items():
        if type(item) is not str or key in _QUANTITIES:
            item = convert(item, key, keeps_stated)
        if item != defaults.get(key) and (item or (item not in _EMPTY and key not in _SAME_AS_ABSENT_WHEN_EMPTY)):
            kept[str(key)] = item
    return kept


_field_without_defaults = remembering(without_defaults)
_spec_without_defaults = once_for_all_images(_mapping_without_defaults)


def _stated(template: Any) -> str:
    return _digest(["stated", without_defaults(template, keeps_stated=True)])


def _overlaid(live: Any, applied: Any) -> Any:
    """Return a template once it is applied again: what others have added stays, and what they changed is set back."""
    if isinstance(live, dict) and isinstance(applied, dict):
        return live | {key: _overlaid(live.get(key), value) for key, value in applied.items() if value is not None}
    if not (isinstance(live, list) and isinstance(applied, list) and all(_at(item, "name") for item in applied)):
        return applied
    left = applied[::-1]
    return [
        _overlaid(item, left.pop()) if left and _at(item, "name") == left[-1]["name"] else item for item in live
    ] + left


def _immutable_part(spec: Any) -> Any:
    """Return a pod's spec without the fields that may change while it runs."""
    spec = without_defaults(spec, "spec")
    if not isinstance(spec, dict):
        return spec
    for container in (item for key in CONTAINER_LISTS for item in _listed(spec.get(key))):
        container.pop("image", None)
    return {key: spec[key] for key in spec if key not in _CHANGEABLE_IN_A_POD}


def _before_restart(template: Any) -> Any:
    annotations = _at(template, "metadata", "annotations")
    if not isinstance(annotations, dict) or _RESTARTED_AT not in annotations:
        return template
    others = {key: text for key, text in annotations.items() if key != _RESTARTED_AT}
    return template | {"metadata": template["metadata"] | {"annotations": others}}


def _milli(amount: Any) -> Any:
    with suppress(ValueError, TypeError):
        return parse_quantity(amount).milli
    return amount and str(amount)


def _digest(value: Any) -> str:
    return hashlib.sha256(_as_json(value)).hexdigest()[:32]


def _as_json(value: Any) -> bytes:
    """Return the text that stored digests were made of. For plain ASCII, msgspec writes it in a third of the time."""
    with suppress(*_UNREADABLE):
        if (text := _as_sorted_json(value)).isascii() and b"\x7f" not in text:
            return msgspec.json.format(text, indent=0)
    return json.dumps(value, sort_keys=True, default=str).encode()


def _listed(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
