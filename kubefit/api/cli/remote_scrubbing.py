"""Scrubs manifests on this machine for a service, which may have other plugins."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from kubefit.api.cli.failures import Failure
from kubefit.api.reads import Reads, reads_here
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.plugins.registry import all_plugins
from kubefit.simulator.catalog.objects import api_group, view_of
from kubefit.simulator.kinds import served_kinds
from kubefit.simulator.manifests import Manifest, describe
from kubefit.simulator.operators.registry import Kinds
from kubefit.simulator.scrubbing import keys_read_here, scrub_to
from kubefit.simulator.simulation.request import read_scheduler

_WAY_OUT = "If you trust that plugin, install the same version on this machine."
_PROCESS_FIELDS = ("env", "command", "args")


class RemoteScrubber:
    """A scrubber that keeps what a service reads. `told` is its answer at reads/, or None if it has no such route.

    The service would drop secrets too, but they need not leave this machine. Where it asks for what usually holds
    them, this is a Failure, because sending less than it reads could turn a "no" into a "fits".
    """

    def __init__(self, told: dict[str, Any] | None, descriptions: Any = None) -> None:
        """`descriptions` are the user's own `workloadKinds`."""
        self.told = told
        self._keys = replace(keys_read_here(), annotations=None)
        self._foreign_kinds: dict[str, KindSpec] = {}
        self._theirs = Kinds()
        if told is not None:
            try:
                reads = msgspec.convert(told, Reads)
                self._foreign_kinds = {kind.kind: kind.spec() for kind in reads.kinds if kind not in reads_here().kinds}
                self._theirs = Kinds().with_requested(reads.workload_kinds)
            except ValueError as error:
                raise Failure(f"what the service says that it reads is not understood: {error}") from None
            self._keys = reads.keys
        self._described = self._theirs.with_requested(descriptions)

    @property
    def unknown_to_service(self) -> list[str]:
        """Return the kinds that only the user describes."""
        return [name for name in self._described.own if not self._theirs.named(name)]

    def kinds(self) -> list[KindSpec]:
        """Return the kinds to fetch from a live cluster."""
        foreign = [_unless_secret(spec) for spec in self._foreign_kinds.values() if spec.plural]
        own = (spec for spec in served_kinds() if spec.kind not in self._foreign_kinds)
        return [*own, *foreign, *self._described.to_fetch()]

    def scrub(self, manifest: Manifest) -> Manifest:
        spec = self._foreign_kinds.get(manifest["kind"])
        if spec and spec.is_served_in(api_group(manifest)):
            kept = scrub_to(manifest, _unless_secret(spec).view, self._keys)
            if field := _process_field_in(kept):
                raise Failure(f"{describe(manifest)}: a plugin of the service reads its {field}. {_WAY_OUT}")
            return kept
        kept = scrub_to(manifest, view_of(manifest), self._keys, self._described)
        name = self._theirs.own and f"{manifest['kind']}.{api_group(manifest)}"
        is_theirs = name and name in self._theirs.own and self._described.own[name] is self._theirs.own[name]
        if is_theirs and (field := _process_field_in(kept)):
            problem = f"the service's description of its kind reads its {field}."
            raise Failure(f"{describe(manifest)}: {problem} If you trust that description, give it with --kinds.")
        return kept

    def scrub_request(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return the request with its apps scrubbed, and its snapshot as an iterator that scrubs as it goes."""
        if self.told is None and (unknown := sorted(_enabled_plugins(request) - all_plugins().keys())):
            raise Failure(
                f"the service is too old to say what its plugin {unknown[0]} reads. "
                "Upgrade the service, or install that plugin on this machine."
            )
        apps = {"apps": [*map(self.scrub, request["apps"])]} if request.get("apps") else {}
        return request | apps | ({"snapshot": map(self.scrub, request["snapshot"])} if request.get("snapshot") else {})


def _process_field_in(kept: Manifest) -> str | None:
    return next(
        (name for name in _PROCESS_FIELDS if any(isinstance(own, list) for own in _values_of(name, kept))), None
    )


def _unless_secret(spec: KindSpec) -> KindSpec:
    if spec.kind in ("Secret", "ConfigMap") or spec.plural in ("secrets", "configmaps"):
        raise Failure(f"a plugin of the service reads each {spec.kind}, which may hold secrets. {_WAY_OUT}")
    return spec


def _enabled_plugins(request: dict[str, Any]) -> set[str]:
    compared = request.get("schedulers")
    choices: list[Any] = [request.get("scheduler"), *(compared.values() if isinstance(compared, dict) else ())]
    enabled = [*_values_of("enabled", [*map(read_scheduler, choices)])]
    return set(map(str, _values_of("name", enabled)))


def _values_of(field: str, data: Any) -> Iterator[Any]:
    """Yield the values of the fields of this name, at any depth."""
    if isinstance(data, dict):
        if field in data:
            yield data[field]
        data = [*data.values()]
    for part in data if isinstance(data, list) else ():
        yield from _values_of(field, part)
