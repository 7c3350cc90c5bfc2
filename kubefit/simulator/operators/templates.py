"""Builds a pod set's template from what its object states and what the operator adds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kubefit.scheduling.objects.decoding import decode, type_inside
from kubefit.scheduling.objects.pod_spec import PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.objects.volumes import ClaimTemplate, Resources
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.description import PodSetDescription, Value
from kubefit.simulator.operators.values import Scope, is_path

DIGEST = "kubefit.io/digest"
"""The field in which a template that has been cut down to what is read keeps the digest of the whole."""
_NAMED_LISTS = ("containers", "initContainers", "volumes")


class Template(NamedTuple):
    """A pod template as plain data, with what `PodSet` records of its origin."""

    data: Manifest
    digest: str
    defaults: frozenset[tuple[str, str]]
    written: Manifest | None


def merged(base: Any, overlay: Any, field: str = "") -> Any:
    """Return `base` under a strategic merge patch: mappings merge by key, and containers and volumes by name."""
    if isinstance(base, dict) and isinstance(overlay, dict):
        return base | {key: merged(base.get(key), value, key) for key, value in overlay.items() if value is not None}
    if field not in _NAMED_LISTS or not (isinstance(base, list) and isinstance(overlay, list)):
        return base if overlay is None else overlay
    patches, names = {item.get("name"): item for item in overlay}, {item.get("name") for item in base}
    added = [item for item in overlay if item.get("name") not in names]
    return [merged(item, patches.get(item.get("name"))) for item in base] + added


def template_of(description: PodSetDescription, scope: Scope) -> Template:
    stated = scope.get(description.template, PodTemplateSpec) or {}
    if description.container_name and (containers := stated.get("spec", {}).get("containers")):
        named = [{"name": description.container_name} | container for container in containers]
        stated = stated | {"spec": stated["spec"] | {"containers": named}}
    fields = {name: scope.get(value, type_inside(PodSpec, name)) for name, value in description.pod.items()}
    data = merged({"spec": {name: value for name, value in fields.items() if value is not None}}, stated)
    is_whole = bool(data["spec"].get("containers")) and description.template and not description.overlays
    described = {
        field: [(part, own) for part in parts for own in scope.each(part.each) if own.allows(part)]
        for field, parts in (("containers", description.containers), ("initContainers", description.init_containers))
    }
    defaults = set()
    for field, parts in described.items():
        for part, own in parts:
            name = own.text(part.name)
            present = _named(data, field, name)
            added = {"name": name, "image": present.get("image") or own.text(part.image)}
            if not any((present.get("resources") or {}).values()):
                added["resources"] = own.get(part.resources, Resources) or {}
                if part.resources and _is_default(own.source(part.resources)):
                    defaults.add((name, ""))
            data = merged(data, {"spec": {field: [added]}})
    digests = [stated.get(DIGEST, "")]
    for overlay in filter(None, (scope.get(value, PodTemplateSpec) for value in description.overlays)):
        data = merged(data, overlay)
        digests.append(overlay.get(DIGEST, ""))
        defaults -= {
            (name, "") for name, _ in defaults for field in described if _named(overlay, field, name).get("resources")
        }
    for field, parts in described.items():
        for part, own in parts:
            name = own.text(part.name)
            requests = (_named(data, field, name).get("resources") or {}).get("requests") or {}
            if missing := {key: own.get(value) for key, value in part.default_requests.items() if key not in requests}:
                data = merged(data, {"spec": {field: [{"name": name, "resources": {"requests": missing}}]}})
                defaults |= {(name, key) for key in missing}
    return Template(data, "".join(digests), frozenset(defaults), stated if is_whole else None)


def claims_of(description: PodSetDescription, scope: Scope, pod: PodSpec) -> Iterator[Manifest]:
    """Yield the templates of the claims that each pod gets."""
    for template in scope.get(description.claim_templates, tuple[ClaimTemplate, ...]) or ():
        yield merged({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}, template)
    for claim in description.claims:
        for number, own in enumerate(scope.each(claim.each)):
            name = own.text(claim.name) + (f"-{number}" if claim.each else "")
            is_wanted = own.allows(claim) and all(volume.name != name for volume in pod.volumes)
            if is_wanted and (size := own.get(claim.size, Quantity)) and decode(size, Quantity).milli:
                spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
                yield {
                    "metadata": {"name": name},
                    "spec": spec | {"storageClassName": own.get(claim.storage_class, str)},
                }


def _is_default(resources: Value) -> bool:
    """Return True if a value takes nothing from the object."""
    return all(map(_is_default, resources.values())) if isinstance(resources, dict) else not is_path(resources)


def _named(template: Manifest, field: str, name: str) -> Manifest:
    containers = (template.get("spec") or {}).get(field) or ()
    return next((container for container in containers if container.get("name") == name), {})
