"""The state of one random case while it is being built."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tests.conformance.cases import Json
from tests.conformance.generation.vocabulary import IMAGES, MI, resource

T = TypeVar("T")


@dataclass(frozen=True)
class Mix:
    """How often a pod uses each group of features, from 0 to 1."""

    resources: float = 0
    selection: float = 0
    images: float = 0
    spread: float = 0
    affinity: float = 0
    volumes: float = 0
    priority: float = 0  # this and `profile` are chances for the whole case
    profile: float = 0
    size: float = 0.1  # a usual pod's request, as a share of a usual node
    oversized: float = 0.03  # the chance of a pod that is several times that


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, items: Sequence[T], low: int, high: int) -> list[T]:
        return self.sample(items, min(len(items), self.randint(low, high)))

    def weighted(self, **weights: float) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def cpu(self, millis: int, odd: bool) -> str | float:
        plain = f"{millis}m" if millis % 1000 else str(millis // 1000)
        spellings: list[str | float] = [str(millis / 1000), millis / 1000, f"{millis}e-3", f"{millis * 1000 - 400}u"]
        return self.choice(spellings) if odd and millis and self.chance(0.35) else plain

    def bytes(self, mebibytes: int, odd: bool) -> str | int:
        plain = f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
        spellings: list[str | int] = [f"{mebibytes}M", f"{mebibytes}e6", f"{mebibytes / 1024:.2f}Gi", mebibytes * MI]
        spellings += [f"{mebibytes * 1024 - 3}Ki", f"{mebibytes}000k", f"{mebibytes * MI * 1000 - 200}m"]
        return self.choice(spellings) if odd and mebibytes and self.chance(0.35) else plain


class Case:
    def __init__(self, mix: Mix, seed: str) -> None:
        self.mix, self.dice = mix, Dice(seed)
        dice = self.dice
        self.objects: list[Json] = []
        self.serial = 0
        self.zones = ["zone-a", "zone-b", "zone-c", "zone-d"][: dice.choice([2, 3, 3, 4])]
        self.namespaces = ["default"] + (["shop", "ops"] if dice.chance(max(mix.affinity, mix.spread) * 0.6) else [])
        self.image_sizes = [dice.choice([9, 60, 250, 700, 1400, 3500]) * MI + dice.randrange(MI) for _ in IMAGES]
        self.prioritised = dice.chance(mix.priority)
        self.profile_names = ["default-scheduler"]
        self.claims: list[tuple[str, str]] = []
        self.nodes: list[Json] = []

    def unique(self, prefix: str) -> str:
        self.serial += 1
        return f"{prefix}-{self.serial}"

    def add(self, api_version: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Json:
        self.objects.append(resource(api_version, kind, name, namespace, **body))
        return self.objects[-1]

    def node_name(self) -> str:
        return str(self.dice.choice(self.nodes)["metadata"]["name"])
