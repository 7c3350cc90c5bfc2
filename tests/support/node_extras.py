"""A node whose driver reports its disk, and a static pod, for the tests of what new nodes bring."""

from tests.builders import manifest, node, pod

DISK_NODE = "local.example.com/node"


def local_disks(free):
    driver, segment = "local.example.com", {DISK_NODE: "n1"}
    return [
        node("n1", labels=segment),
        manifest("CSINode", "n1", spec={"drivers": [{"name": driver, "topologyKeys": [DISK_NODE]}]}),
        manifest("CSIDriver", driver, spec={"storageCapacity": True}),
        manifest("StorageClass", "local", provisioner=driver, volumeBindingMode="WaitForFirstConsumer"),
        manifest(
            "CSIStorageCapacity", "c1", storageClassName="local", capacity=free, nodeTopology={"matchLabels": segment}
        ),
    ]


def static_pod(on):
    mirror = {"kubernetes.io/config.mirror": "1f"}
    return pod(f"proxy-{on}", "100m", on=on, namespace="kube-system", annotations=mirror)
