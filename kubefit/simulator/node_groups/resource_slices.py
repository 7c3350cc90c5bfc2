"""Gives a new node ResourceSlices like those of its model."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.plugins.dynamic_resources.objects import ResourcePool, ResourceSlice, SliceDevice, SliceSpec
from kubefit.scheduling.plugins.dynamic_resources.pools import newest_by_pool
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.manifests import Manifest


def slices_like(node: str, cluster: Catalog) -> list[SliceSpec]:
    """Return a node's own slices. A device's taints tell of its present state, so a new device has none."""
    specs = _current([source for source in cluster.all(ResourceSlice) if source.spec.node_name == node])
    return [replace(spec, devices=tuple(replace(device, taints=()) for device in spec.devices)) for spec in specs]


def slices_in(template: Catalog) -> list[SliceSpec]:
    return _current([source for source in template.all(ResourceSlice) if source.spec.node_name])


def slices_for(node: str, models: list[SliceSpec]) -> Iterator[Manifest]:
    """Yield the slices of a new node, in complete pools of its own."""
    sizes = Counter((spec.driver, spec.pool.name) for spec in models)
    for index, spec in enumerate(models):
        name = node if spec.pool.name == spec.node_name else f"{node}/{spec.pool.name}"
        own = replace(spec, node_name=node, pool=ResourcePool(name, 1, sizes[spec.driver, spec.pool.name]))
        yield {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceSlice",
            "metadata": {"name": f"{node}-{spec.driver.lower()}-{index:03}"},
            "spec": msgspec.json.decode(msgspec.json.encode(own, enc_hook=str)),
        }


def _current(slices: list[ResourceSlice]) -> list[SliceSpec]:
    specs = (source.spec for members in newest_by_pool(slices) for source in members)
    return [replace(spec, devices=tuple(map(_as_in_v1, spec.devices))) for spec in specs]


def _as_in_v1(device: SliceDevice) -> SliceDevice:
    return SliceDevice(name=device.name, **msgspec.structs.asdict(device.basic)) if device.basic else device
