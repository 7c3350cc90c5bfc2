"""Prefers nodes that already have the pod's images."""

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.framework import Cycle, FixedScorer, Plugin, Scorer
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.framework.scorers import MAX_SCORE
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.versions import Behavior

_LEAST = 23 * 2**20
_MOST_PER_CONTAINER = 1000 * 2**20


class ImageLocality(Plugin):
    """Kubernetes' plugin that scores nodes by the images that they have."""

    name = "ImageLocality"
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def score(self, cycle: Cycle) -> Scorer | int:
        cluster, spec = cycle.cluster, cycle.template.spec
        index = cluster.nodes.derived(_images)
        if not index:
            return 0
        images = [container.image for container in spec.all_containers]
        mounted = [volume.image.reference for volume in spec.volumes if volume.image]
        counted = len(images) + len(mounted) * self.kubernetes.has(Behavior.IMAGE_VOLUMES_RAISE_BOUND)
        images += mounted if self.kubernetes.has(Behavior.IMAGE_VOLUMES_SCORE) else ()
        found = [index[name] for name in map(_with_tag, images) if name in index]
        if not found:
            return 0
        total = np.zeros(len(cluster.nodes), dtype=np.int64)
        for size, nodes in found:
            # Scaling by how widespread the image is keeps all its pods from piling onto one node.
            total[nodes] += int(size * (int(cluster.present[nodes].sum()) / cluster.node_count))
        most = _MOST_PER_CONTAINER * max(counted, 1)
        return FixedScorer(MAX_SCORE * (total.clip(_LEAST, most) - _LEAST) // (most - _LEAST))


def _images(nodes: NodeTable) -> dict[str, tuple[int, Ints]]:
    """Return each image's size and nodes, by name. As upstream, the first node to list it gives the size."""
    sizes: dict[str, int] = {}
    holders: dict[str, list[int]] = {}
    for position, node in enumerate(nodes.nodes):
        for name, size in {name: image.size_bytes for image in node.status.images for name in image.names}.items():
            sizes.setdefault(name, size)
            holders.setdefault(name, []).append(position)
    return {name: (sizes[name], np.array(positions, dtype=np.int64)) for name, positions in holders.items()}


def _with_tag(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
