"""Reads one manifest into the view of its kind."""

from typing import Any

from msgspec.structs import replace

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects import workloads
from kubefit.scheduling.objects.base import ApiObject, Labels, Metadata
from kubefit.scheduling.objects.decoding import decode
from kubefit.simulator.kinds import kueue, spec_of
from kubefit.simulator.manifests import Manifest, describe


def api_group(manifest: Manifest) -> str:
    return str(manifest.get("apiVersion") or "").rpartition("/")[0]


def view_of(manifest: Manifest) -> type[ApiObject] | None:
    """Return the view of a manifest's kind.

    Return None for a kind that does not affect scheduling, and for a custom one with a built-in's name, like Volcano's
    Job.
    """
    spec = spec_of(manifest["kind"], str(manifest.get("apiVersion") or ""))
    return spec.view if spec else None


def read_object(manifest: Manifest, view: type[ApiObject], namespace: str) -> ApiObject:
    try:
        if view is workloads.CronJob:
            return _read_cron_job(manifest)
        return decode(_with_label_selector(manifest) if view is workloads.ReplicationController else manifest, view)
    except InputError as error:
        metadata = manifest["metadata"]
        if view.namespaced and not metadata.get("namespace"):
            manifest = manifest | {"metadata": metadata | {"namespace": namespace}}
        raise InputError(error.problem, object=describe(manifest), field=error.field) from None


def _read_cron_job(manifest: Manifest) -> ApiObject:
    spec = decode(manifest.get("spec") or {}, dict[str, Any], field="spec")
    template = decode(spec.get("jobTemplate") or {}, dict[str, Any], field="spec.jobTemplate")
    job = decode(template.get("spec") or {}, dict[str, Any], field="spec.jobTemplate.spec")
    # `paused` tells the CronJob's own `suspend` from that of its Jobs, which a queue may lift.
    job |= {"suspend": True, "paused": True} if spec.get("suspend") is True else {}
    run = decode(job, workloads.WorkloadSpec, field="spec.jobTemplate.spec")
    own = decode(manifest, ApiObject).metadata
    of_jobs = decode(template.get("metadata") or {}, Metadata, field="spec.jobTemplate.metadata")
    labels, annotations = _for_kueue(own.labels, of_jobs.labels), _for_kueue(own.annotations, of_jobs.annotations)
    return workloads.CronJob(replace(own, labels=labels, annotations=annotations), run)


def _for_kueue(own: Labels, of_jobs: Labels) -> Labels:
    """Return a CronJob's labels or annotations with Kueue's taken from its Jobs, which are all that Kueue sees."""
    kept = {key: value for key, value in own.items() if not key.startswith(kueue.GROUP)}
    return kept | {key: value for key, value in of_jobs.items() if key.startswith(kueue.GROUP)}


def _with_label_selector(manifest: Manifest) -> Manifest:
    """Rewrite a ReplicationController's selector, which is a plain map of labels, as `matchLabels`."""
    spec = manifest.get("spec")
    if not isinstance(spec, dict) or spec.get("selector") is None:
        return manifest
    return manifest | {"spec": spec | {"selector": {"matchLabels": spec["selector"]} if spec["selector"] else None}}
