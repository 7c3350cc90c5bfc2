"""Works out what an object uses of the quotas on counts."""

import re
from collections import Counter
from contextlib import suppress

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.plugins.dynamic_resources.objects import ResourceClaim
from kubefit.simulator.admission.reading import read_written
from kubefit.simulator.admission.resource_claims import claim_usage
from kubefit.simulator.admission.written import WrittenService
from kubefit.simulator.catalog.objects import api_group, view_of
from kubefit.simulator.kinds import spec_of
from kubefit.simulator.manifests import Manifest


def resource_of(manifest: Manifest) -> str:
    """Return the name of an object's kind in a quota, such as ``ingresses.networking.k8s.io``."""
    kind = manifest["kind"]
    if spec := spec_of(kind, str(manifest.get("apiVersion") or "")):
        return f"{spec.plural}.{spec.group}".rstrip(".")
    # A custom kind may choose any plural, but nearly all follow these rules.
    stem = re.sub("(?<![aeiou])y$", "ie", re.sub("(s|x|ch|sh)$", r"\1e", kind.lower()))
    return f"{'endpoints' if kind == 'Endpoints' else f'{stem}s'}.{api_group(manifest)}".rstrip(".")


def count_usage(resource: str) -> Counter[str]:
    """Return the usage of one object. A core resource may be named with or without `count/`."""
    return Counter([f"count/{resource}"] if "." in resource else [f"count/{resource}", resource])


def usage_of(manifest: Manifest) -> Counter[str]:
    """Return an object's usage, which includes a Service's load balancer and node ports, and a claim's devices."""
    resource = resource_of(manifest)
    usage = count_usage(resource)
    with suppress(InputError):
        if view_of(manifest) is ResourceClaim:
            return claim_usage(decode(manifest, ResourceClaim).spec)
        if resource == "services" and isinstance(service := read_written(manifest), WrittenService):
            spec = service.spec
            if spec.type in ("NodePort", "LoadBalancer"):
                is_automatic = spec.type == "NodePort" or spec.allocate_load_balancer_node_ports
                usage["services.nodeports"] = sum(is_automatic or bool(port.node_port) for port in spec.ports)
                usage["services.loadbalancers"] = int(spec.type == "LoadBalancer")
    return usage
