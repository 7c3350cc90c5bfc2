"""Reads each provider's table of instance types: the user's refreshed copy, or else the one that is shipped."""

import csv
import os
import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.pod_spec import Positive
from kubefit.simulator.instance_types.providers import PROVIDERS, Provider

SETTING = "KUBEFIT_INSTANCE_TYPES"
SHIPPED = Path(__file__).parent / "tables"

# EC2 does not mark t1 as burstable, and Azure marks nothing.
_BURSTABLE = re.compile(r"aws:t[0-9]|azure:Standard_B")

Architecture = Literal["amd64", "arm64"]


class InstanceType(msgspec.Struct, frozen=True, kw_only=True):
    """One row of a provider's table. Sizes are as advertised."""

    provider_name: str
    name: str
    """The value of the label `node.kubernetes.io/instance-type`."""
    family: str = ""
    arch: Architecture
    cpu: Positive
    memory_mib: Positive
    gpus: int = 0
    gpu_vendor: str = ""
    gpu_model: str = ""
    gpu_memory_mib: int = 0
    neurons: int = 0
    neuron_model: str = ""
    local_nvme_gb: int = 0
    volume_limit: int | None = None
    max_pods: int = 0
    """On AWS, the pods for which its network interfaces have addresses."""
    enis: int = 0
    ips_per_eni: int = 0
    hypervisor: str = ""
    cpu_vendor: str = ""
    network_mbps: int = 0
    ebs_mbps: int = 0
    burstable: bool = False
    shared_core: bool = False
    prices: dict[str, float] = {}
    """By region, US dollars an hour on demand."""

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.provider_name]

    @property
    def id(self) -> str:
        """The name that a request gives it, such as `aws:m7i.large`."""
        return f"{self.provider_name}:{self.name}"

    @property
    def is_burstable(self) -> bool:
        return self.burstable or self.shared_core or bool(_BURSTABLE.match(self.id))

    @property
    def is_metal(self) -> bool:
        return "metal" in self.name

    @property
    def has_accelerators(self) -> bool:
        return bool(self.gpus or self.neurons)


class Dates(msgspec.Struct):
    """The days on which a table's facts were taken."""

    shapes: date
    prices: dict[str, date]
    """By region."""


@dataclass(frozen=True)
class Catalogue:
    """All the instance types of one provider."""

    provider: Provider
    types: dict[str, InstanceType]
    """By name in lower case, since labels may hold Azure's sizes that way."""
    dates: Dates
    path: Path

    def price_region(self, region: str | None) -> str:
        """Return the region whose list prices stand for those of `region`."""
        return region if region and region in self.dates.prices else self.provider.region


def own_folder() -> Path:
    """Return the folder of the user's own tables."""
    data = os.environ.get("KUBEFIT_DATA_DIR") or f"{os.environ.get('XDG_DATA_HOME') or '~/.local/share'}/kubefit"
    return Path(os.path.expanduser(os.environ.get(SETTING) or f"{data}/instance-types"))


def catalogue_of(provider: Provider) -> Catalogue:
    own = own_folder() / f"{provider.name}.csv"
    path = own if os.path.isfile(own) else SHIPPED / own.name
    # A running service takes up a refreshed table, since the time of its change is part of the cache's key.
    return _read(provider, path, path.stat().st_mtime_ns)


def type_named(name: str) -> InstanceType | None:
    """Return the type that a node's label names. No two providers use the same name."""
    found = (catalogue_of(provider).types.get(name.lower()) for provider in PROVIDERS.values())
    return next(filter(None, found), None)


def price_column(provider: Provider, region: str) -> str:
    return "price" if region == provider.region else f"price_{region}"


def rows_in(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [{column: cell for column, cell in row.items() if cell} for row in csv.DictReader(file)]


def read_table(provider: Provider, path: Path) -> Catalogue:
    dates = msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=Dates)
    columns = {region: price_column(provider, region) for region in dates.prices}
    rows = [
        {
            **row,
            "provider_name": provider.name,
            "prices": {region: row[column] for region, column in columns.items() if column in row},
        }
        for row in rows_in(path)
    ]
    types = msgspec.convert(rows, list[InstanceType], strict=False)
    return Catalogue(provider, {own.name.lower(): own for own in types}, dates, path)


@lru_cache(maxsize=2 * len(PROVIDERS))
def _read(provider: Provider, path: Path, changed_at: int) -> Catalogue:
    try:
        return read_table(provider, path)
    except (OSError, ValueError, csv.Error, msgspec.MsgspecError) as error:
        problem = f"is not a table of instance types ({error}). Delete it to go back to the one that is shipped."
        raise InputError(problem, object=str(path)) from None
