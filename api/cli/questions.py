"""A command for each kind of question. Each function gives the request fields that only its kind has."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from api.cli import values
from api.cli.asking import Options, question
from api.cli.values import Json

F = TypeVar("F", bound=Callable[..., Json])

_SCOPES = click.Choice(["node", "zone"])
_targets = click.argument("targets", nargs=-1, metavar="[KIND/NAME]...")


def _size_options(function: F) -> F:
    for option in (
        click.option("--limits", metavar="LIST", multiple=True, help="Limits, such as memory=4Gi."),
        click.option("--requests", metavar="LIST", multiple=True, help="Requests, such as cpu=2,nvidia.com/gpu=1."),
        click.option("--memory", metavar="AMOUNT", help="Short for --requests memory=AMOUNT."),
        click.option("--cpu", metavar="AMOUNT", help="Short for --requests cpu=AMOUNT."),
    ):
        function = option(function)
    return function


def _resources(cpu: str | None, memory: str | None, requests: tuple[str, ...], limits: tuple[str, ...]) -> Json:
    short = {name: amount for name, amount in (("cpu", cpu), ("memory", memory)) if amount is not None}
    sections = {"requests": values.pairs(requests, "--requests") | short, "limits": values.pairs(limits, "--limits")}
    return {section: amounts for section, amounts in sections.items() if amounts}


@question
def apps(options: Options) -> Json:
    """Would `kubectl apply` of these manifests get every pod a node?

    \b
    kubefit apps --snapshot cluster.json -f shop.yaml
    helm template ./shop | kubefit apps --context prod -n shop -f -
    """
    return {}


@question
@_targets
@click.option("--replicas", type=click.IntRange(0), metavar="N", help="The new count, today's replicas included.")
def horizontal(options: Options, targets: tuple[str, ...], replicas: int | None) -> Json:
    """Can these workloads run this many replicas?

    Name them, or give -f their manifests with new `replicas`, or an HPA.

    \b
    kubefit horizontal deployment/web -n shop --replicas 40 --snapshot cluster.json
    """
    if bool(targets) != (replicas is not None):
        raise click.UsageError("A workload and --replicas go together, as in: deployment/web --replicas 40")
    return {"workloads": [target | {"replicas": replicas} for target in values.workloads(targets)]}


@question
@_targets
@click.option("-c", "--container", metavar="NAME", help="Which container, if the pods have several.")
@_size_options
def vertical(options: Options, targets: tuple[str, ...], container: str | None, **size: Any) -> Json:
    """Can these workloads' pods be this size, in place or by moving?

    Name them, or give -f their manifests with new containers, or a VPA.

    \b
    kubefit vertical statefulset/db -n shop --cpu 4 --memory 16Gi --snapshot cluster.json
    """
    resources = _resources(**size)
    if bool(targets) != bool(resources) or (container and not targets):
        raise click.UsageError("A workload and a size go together, as in: deployment/web --cpu 2 --memory 4Gi")
    containers = [({"name": container} if container else {}) | {"resources": resources}]
    return {"workloads": [target | {"containers": containers} for target in values.workloads(targets)]}


@question
@click.option("--max-utilization", metavar="LIST", multiple=True, help="Such as cpu=80%, or 80% for cpu and memory.")
@click.option("--survive", type=_SCOPES, help="It must still fit after losing any one of these.")
def prediction(options: Options, max_utilization: tuple[str, ...], survive: str | None) -> Json:
    """How many nodes must be added for these apps and the pending pods?

    Each --node-group is a type to choose from. With several, the answer is the cheapest mix.

    \b
    kubefit prediction --snapshot cluster.json -f shop.yaml \\
      --node-group general,cpu=16,memory=64Gi,price=0.77 \\
      --node-group memory,like=node-7,price=2.02,max=10
    """
    return {"maxUtilization": values.utilization(max_utilization), "survive": survive}


@question
@_size_options
@click.option("--limit", "most", type=click.IntRange(1), metavar="N", help="Stop at N copies, and fit only if N do.")
def capacity(options: Options, most: int | None, **size: Any) -> Json:
    """How many more copies of this pod, or of this whole set of apps, fit?

    Give the size of a pod, or -f manifests.

    \b
    kubefit capacity --cpu 2 --memory 4Gi --snapshot cluster.json
    """
    resources = _resources(**size)
    if not resources:
        return {"limit": most}
    if options.filename:
        raise click.UsageError("Give either the size of a pod or -f, not both.")
    spec = {"containers": [{"name": "probe", "image": "probe", "resources": resources}]}
    return {"limit": most, "apps": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec}]}


@question
@click.argument("nodes", nargs=-1, metavar="[NODE]...")
@click.option("-l", "--selector", metavar="LIST", multiple=True, help="The nodes with these labels, such as pool=old.")
@click.option("--each", type=_SCOPES, help="Try every one in turn.")
def drain(options: Options, nodes: tuple[str, ...], selector: tuple[str, ...], each: str | None) -> Json:
    """Do all pods find a place without these nodes?

    \b
    kubefit drain node-3 node-4 --snapshot cluster.json
    kubefit drain --each zone --context prod
    """
    names = [name.removeprefix("node/") for name in nodes]
    return {"nodes": names, "selector": values.selector(selector), "each": each}


@question
@click.option(
    "--scheduler", "schedulers", metavar="[LABEL=]PRESET|FILE", multiple=True, help="Give it once for each scheduler."
)
def compare(options: Options, schedulers: tuple[str, ...]) -> Json:
    """How do the same apps fare under each of these schedulers?

    \b
    kubefit compare --scheduler default --scheduler binpack --snapshot cluster.json -f shop.yaml
    """
    return {"schedulers": values.schedulers(schedulers)}
