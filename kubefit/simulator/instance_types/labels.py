"""The labels and taints that follow from a node's instance type."""

import re

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.node import ARCH, INSTANCE_TYPE, OS, Taint
from kubefit.simulator.instance_types.catalogue import InstanceType
from kubefit.simulator.instance_types.providers import AWS, AZURE, GCP

_AWS_NAME = re.compile(r"(?P<category>[a-z]+)(?P<generation>[0-9]*)")
_AZURE_NAME = re.compile(r"Standard_(?P<family>[A-Z])(?P<sub>[A-Z]*)[0-9]+(?:-[0-9]+)?(?P<features>[a-z]*)")


def service_labels(machine: InstanceType, *, spot: bool) -> Labels:
    """Return the labels that EKS, GKE or AKS gives to a node of this type, apart from its pool and its place."""
    labels = {OS: "linux", ARCH: machine.arch, INSTANCE_TYPE: machine.name}
    # The kubelet and the cloud controllers still set these.
    labels |= {f"beta.kubernetes.io/{key.partition('/')[2]}": value for key, value in labels.items()}
    if machine.provider is AWS:
        return labels | {"eks.amazonaws.com/capacityType": "SPOT" if spot else "ON_DEMAND"}
    if machine.provider is GCP:
        labels["cloud.google.com/machine-family"] = machine.family
        labels |= {"cloud.google.com/gke-spot": "true"} if spot else {}
        return labels | ({"cloud.google.com/gke-accelerator": machine.gpu_model} if machine.gpus else {})
    labels["kubernetes.azure.com/mode"] = "user"
    labels |= {f"kubernetes.azure.com/{key}": "spot" for key in ("priority", "scalesetpriority") if spot}
    return labels | ({"kubernetes.azure.com/accelerator": "nvidia"} if machine.gpu_vendor == "nvidia" else {})


def service_taints(machine: InstanceType, *, spot: bool, has_other_pools: bool) -> list[Taint]:
    taints = []
    if machine.provider is GCP and machine.arch == "arm64":
        taints.append(Taint(ARCH, "NoSchedule", "arm64"))
    if machine.provider is GCP and machine.gpus and has_other_pools:
        taints.append(Taint("nvidia.com/gpu", "NoSchedule", "present"))
    if machine.provider is AZURE and spot:
        taints.append(Taint("kubernetes.azure.com/scalesetpriority", "NoSchedule", "spot"))
    return taints


def karpenter_labels(machine: InstanceType, *, spot: bool = False) -> Labels:
    """Return the well-known labels by which Karpenter and EKS Auto Mode describe this type."""
    facts: dict[str, object] = {
        "cpu": machine.cpu,
        "memory": machine.memory_mib,
        "gpu-name": machine.gpu_model,
        "gpu-manufacturer": machine.gpu_vendor,
        "gpu-count": machine.gpus,
    }
    prefixes: tuple[str, ...] = ()
    if machine.provider is AWS:
        prefixes, facts = ("karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-"), facts | _aws_facts(machine)
    elif machine.provider is AZURE:
        prefixes, facts = ("karpenter.azure.com/sku-",), facts | _azure_facts(machine)
    labels = {prefix + key: str(value) for prefix in prefixes for key, value in facts.items() if value}
    return labels | {"karpenter.sh/capacity-type": "spot" if spot else "on-demand"}


def _aws_facts(machine: InstanceType) -> dict[str, object]:
    name = _AWS_NAME.match(machine.name)
    return {
        **(name.groupdict() if name else {}),
        "family": machine.family,
        "size": machine.name.partition(".")[2],
        "cpu-manufacturer": machine.cpu_vendor,
        "hypervisor": machine.hypervisor,
        "local-nvme": machine.local_nvme_gb,
        "network-bandwidth": machine.network_mbps,
        "ebs-bandwidth": machine.ebs_mbps,
        "gpu-memory": machine.gpu_memory_mib,
        "accelerator-name": machine.neuron_model,
        "accelerator-manufacturer": machine.neurons and "aws",
        "accelerator-count": machine.neurons,
    }


def _azure_facts(machine: InstanceType) -> dict[str, object]:
    if not (name := _AZURE_NAME.match(machine.name)):
        return {"name": machine.name}
    version = re.search(r"_v([0-9]+)", machine.name)
    return {
        "name": machine.name,
        "family": name["family"],
        "series": name["family"] + name["sub"] + name["features"] + (version[0] if version else ""),
        "version": version[1] if version else "1",
    }
