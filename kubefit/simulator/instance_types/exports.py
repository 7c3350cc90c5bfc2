"""Reads instance types and prices from what the providers' command-line tools and price lists print."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from kubefit.scheduling.errors import InputError
from kubefit.simulator.instance_types.providers import AWS, AZURE, GCP, Provider
from kubefit.simulator.manifests import read_documents
from kubefit.simulator.manifests.blocks import file_of, joined, peek
from kubefit.simulator.manifests.encoding import unpacked_blocks, utf8_blocks

Json = dict[str, Any]

_ON_DEMAND_LINUX = {
    "TermType": "OnDemand",
    "Operating System": "Linux",
    "Pre Installed S/W": "NA",
    "CapacityStatus": "Used",
    "MarketOption": "OnDemand",
    "Currency": "USD",
}
_GCP_LOCAL_SSD_GB = 375 * 2**30 / 10**9
_UNKNOWN = (
    "is not the JSON of `aws ec2 describe-instance-types`, `gcloud compute machine-types list` or `az vm list-skus`, "
    "nor a provider's price list. A file of your own prices goes to a question's --prices."
)


class ShapeRow(NamedTuple):
    """The columns that an export gives for one type. The `guesses` are only for a type that the table lacks."""

    provider: Provider
    columns: Json
    guesses: Json


class PriceRow(NamedTuple):
    """One type's list price in one region."""

    provider: Provider
    name: str
    region: str
    amount: float


def read_export(file: BinaryIO, source: str) -> list[ShapeRow | PriceRow]:
    """Return the rows of a file. A CSV price list can have hundreds of megabytes, so it is read a line at a time."""
    start, blocks = peek(utf8_blocks(unpacked_blocks(file)), 64)
    try:
        if start.lstrip().startswith((b"{", b"[")):
            rows = [row for document in read_documents(joined(blocks), source) for row in _from_json(document)]
        else:
            rows = list(_from_csv(io.TextIOWrapper(file_of(blocks), "utf-8", "replace", newline="")))
    except InputError as error:
        raise InputError(error.problem, object=source, field=error.field) from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, csv.Error) as error:
        why = f"lacks the field {error}" if isinstance(error, KeyError) else f"cannot be read ({error})"
        raise InputError(f"has an entry that {why}. Save the provider's whole output.", object=source) from None
    if not rows:
        raise InputError("has no instance types, and no on-demand Linux prices in USD.", object=source)
    return rows


def _from_json(document: Any) -> Iterator[ShapeRow | PriceRow]:
    if isinstance(document, dict):
        document = next((document[key] for key in ("InstanceTypes", "Items") if key in document), [document])
    for entry in document:
        if "InstanceType" in entry:
            yield from _aws_shape(entry)
        elif "guestCpus" in entry:
            yield from _gcp_shape(entry)
        elif "resourceType" in entry:
            yield from _azure_shape(entry)
        elif "armSkuName" in entry:
            yield from _azure_price(entry)
        else:
            raise InputError(_UNKNOWN)


def _from_csv(lines: Iterable[str]) -> Iterator[PriceRow]:
    reader = csv.reader(lines)
    # AWS puts five lines about the file before its headings.
    for headings in islice(reader, 10):
        rows = (dict(zip(headings, cells, strict=False)) for cells in reader if cells)
        if "PricePerUnit" in headings:
            return chain.from_iterable(map(_aws_price, rows))
        if {"name", "region", "hour"} <= set(headings):
            return (PriceRow(GCP, row["name"], row["region"], float(row["hour"])) for row in rows if row["hour"])
    raise InputError(_UNKNOWN)


def _aws_shape(entry: Json) -> Iterator[ShapeRow]:
    name, processor, network = entry["InstanceType"], entry["ProcessorInfo"], entry["NetworkInfo"]
    architectures = processor["SupportedArchitectures"]
    if "arm64" not in architectures and "x86_64" not in architectures:
        return  # A Mac.
    cards = {card["NetworkCardIndex"]: card for card in network.get("NetworkCards", ())}
    card: Json = cards.get(network.get("DefaultNetworkCardIndex", 0)) or network
    enis, addresses = card["MaximumNetworkInterfaces"], network["Ipv4AddressesPerInterface"]
    gpus, neurons = entry.get("GpuInfo", {}).get("Gpus", []), entry.get("NeuronInfo", {}).get("NeuronDevices", [])
    disks, ebs = entry.get("InstanceStorageInfo", {}), entry.get("EbsInfo", {})
    columns = {
        "name": name,
        "family": name.partition(".")[0],
        "arch": "arm64" if "arm64" in architectures else "amd64",
        "cpu": entry["VCpuInfo"]["DefaultVCpus"],
        "memory_mib": entry["MemoryInfo"]["SizeInMiB"],
        "gpus": sum(gpu.get("Count") or 1 for gpu in gpus),  # The count is 0 for a part of a card.
        "local_nvme_gb": disks.get("TotalSizeInGB", 0)
        if disks.get("NvmeSupport", "unsupported") != "unsupported"
        else 0,
        "enis": enis,
        "ips_per_eni": addresses,
        "max_pods": enis * (addresses - 1) + 2,
        "hypervisor": entry.get("Hypervisor", ""),
        "burstable": int(entry.get("BurstablePerformanceSupported", False)),
    }
    for gpu in gpus[:1]:
        columns |= {"gpu_vendor": _as_label(gpu["Manufacturer"]), "gpu_model": _as_label(gpu["Name"])}
        columns["gpu_memory_mib"] = gpu.get("MemoryInfo", {}).get("SizeInMiB", 0)
    for neuron in neurons[:1]:
        columns |= {"neurons": neuron["Count"], "neuron_model": _as_label(neuron["Name"])}
    guesses = {
        "cpu_vendor": _as_label(processor.get("Manufacturer", "")),
        # The boot volume takes one attachment. Where slots are shared, the driver knows better than the API.
        "volume_limit": ebs["MaximumEbsAttachments"] - 1 if "MaximumEbsAttachments" in ebs else "",
        "network_mbps": round(card.get("BaselineBandwidthInGbps", 0) * 1000),
        "ebs_mbps": ebs.get("EbsOptimizedInfo", {}).get("MaximumBandwidthInMbps", 0),
    }
    yield ShapeRow(AWS, columns, guesses)


def _gcp_shape(entry: Json) -> Iterator[ShapeRow]:
    if entry.get("deprecated", {}).get("state") in ("OBSOLETE", "DELETED"):
        return
    name, accelerators = entry["name"], entry.get("accelerators", [])
    gpus = [own for own in accelerators if own["guestAcceleratorType"].startswith("nvidia")]
    family = name.partition("-")[0]
    columns = {
        "name": name,
        "family": family,
        "cpu": entry["guestCpus"],
        "memory_mib": entry["memoryMb"],
        "shared_core": int(entry.get("isSharedCpu", False)),
    }
    if entry.get("architecture") in ("ARM64", "X86_64"):
        columns["arch"] = "arm64" if entry["architecture"] == "ARM64" else "amd64"
    for gpu in gpus[:1]:
        count, model = gpu["guestAcceleratorCount"] or 1, gpu["guestAcceleratorType"]
        columns |= {"gpus": count, "gpu_vendor": "nvidia", "gpu_model": model}
    guesses = {
        "arch": "arm64" if re.fullmatch(r"[a-z][0-9]+a|a4x", family) else "amd64",
        "volume_limit": 15 if columns["shared_core"] else min(128, entry.get("maximumPersistentDisks", 128)) - 1,
        "local_nvme_gb": round(entry.get("bundledLocalSsds", {}).get("partitionCount", 0) * _GCP_LOCAL_SSD_GB),
    }
    yield ShapeRow(GCP, columns, guesses)


def _azure_shape(entry: Json) -> Iterator[ShapeRow]:
    if entry["resourceType"] != "virtualMachines":
        return
    name, facts = entry["name"], {own["name"]: own["value"] for own in entry["capabilities"]}
    columns = {
        "name": name,
        "arch": "arm64" if facts.get("CpuArchitectureType", "").lower() == "arm64" else "amd64",
        "cpu": int(facts.get("vCPUsAvailable") or facts["vCPUs"]),
        "memory_mib": int(float(facts["MemoryGB"]) * 1024),
        "volume_limit": facts.get("MaxDataDiskCount", ""),
        "local_nvme_gb": int(facts.get("NvmeDiskSizeInMiB", 0)) * 2**20 // 10**9,
    }
    # Azure says nothing of a GPU but the count, and counts FPGAs too.
    gpus = 0 if name.startswith("Standard_NP") else int(facts.get("GPUs", 0))
    vendor = "amd" if re.search(r"_(MI[0-9]+X?|V[67][0-9]0)_", name) else "nvidia"
    guesses = {"family": re.sub(r"(?i)^standard ?| ?family$", "", entry.get("family") or "")}
    yield ShapeRow(AZURE, columns, guesses | {"gpus": gpus, "gpu_vendor": vendor if gpus else ""})


def _aws_price(row: dict[str, str]) -> Iterator[PriceRow]:
    name = row.get("Instance Type", "")
    is_usual = all(row.get(column, value) == value for column, value in _ON_DEMAND_LINUX.items())
    if name and is_usual and row["Tenancy"] in (("Shared", "Dedicated") if "metal" in name else ("Shared",)):
        yield PriceRow(AWS, name, row["Region Code"], float(row["PricePerUnit"]))


def _azure_price(entry: Json) -> Iterator[PriceRow]:
    words = " ".join(entry.get(key, "") for key in ("productName", "meterName", "skuName"))
    if (
        entry.get("serviceName", "Virtual Machines") == "Virtual Machines"
        and (entry["type"], entry["currencyCode"], entry["unitOfMeasure"]) == ("Consumption", "USD", "1 Hour")
        and not re.search(r"Windows|Cloud ?Services|Low Priority|Spot", words)
    ):
        yield PriceRow(AZURE, entry["armSkuName"], entry["armRegionName"], float(entry["retailPrice"]))


def _as_label(text: str) -> str:
    return text.lower().replace(" ", "-")
