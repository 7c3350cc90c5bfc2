"""Writes the command that asks a report's `followUp`."""

import shlex
from collections.abc import Iterator

import click
import msgspec

from kubefit.api.cli.values import Json
from kubefit.simulator.schema.report import FollowUp

FILE_HAS_KIND = "kubefit.file_has_kind"
"""The key in click's `meta` that says whether -f gave a request with a `kind`, which no other command takes."""
_NOT_KEPT = ("namespace", "explain", "output", "verbose", "strict")


def command_for(follow_up: FollowUp, shared: list[click.Option]) -> str:
    """Return the running command as a prediction, with those of the `shared` options that it was given."""
    context = click.get_current_context()
    if context.meta.get(FILE_HAS_KIND):
        return f"Lay these fields over the request: {msgspec.json.encode(follow_up).decode()}"
    namespace = context.params["namespace"]
    words = [*_workloads(follow_up.workloads or [], namespace, may_set_namespace=not context.params["filename"])]
    words += ["-n", namespace] if namespace and "-n" not in words else []
    for option in shared:
        given = None if option.name in _NOT_KEPT else context.params.get(option.name or "")
        for value in given if isinstance(given, tuple) else () if given is None else (given,):
            words += [option.opts[0], str(value)]
    for group in follow_up.node_groups or ():
        zones = "".join(f",zone={zone}" for zone in group.get("zones", ()))
        words += ["--node-group", f"{group['name']},like={group['like']}{zones}"]
    return f"{context.find_root().command_path} {follow_up.kind} {shlex.join(words)}"


def _workloads(workloads: list[Json], namespace: str | None, *, may_set_namespace: bool) -> Iterator[str]:
    shared = {(own["namespace"], own["replicas"], own.get("podSet")) for own in workloads}
    if len(shared) == 1 and (may_set_namespace or workloads[0]["namespace"] == namespace):
        [(namespace, replicas, pod_set)] = shared
        yield from (f"{own['kind'].lower()}/{own['name']}" for own in workloads)
        yield from ("--replicas", str(replicas), *(("--pod-set", pod_set) if pod_set else ()), "-n", str(namespace))
    elif workloads:
        yield from ("--workloads", msgspec.json.encode(workloads).decode())
