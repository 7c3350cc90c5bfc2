"""Defines the questions' commands. A question has a function here if it needs arguments, shorthands or examples."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import click

from kubefit.api import notation
from kubefit.api.cli import values
from kubefit.api.cli.asking import Options, question_command
from kubefit.api.cli.values import Json
from kubefit.simulator.schema.questions import QUESTIONS

F = TypeVar("F", bound=Callable[..., Json])

_CUSTOM: dict[str, tuple[Callable[..., Json], tuple[str, ...]]] = {}


@cache
def command_for(name: str) -> click.Command:
    return question_command(QUESTIONS[name], *_CUSTOM.get(name, (lambda options: {}, ())))


def _gives(*fields: str) -> Callable[[F], F]:
    """Register a function as the command of the question with its name. It supplies these request `fields`."""

    def register(function: F) -> F:
        _CUSTOM[function.__name__] = function, fields
        return function

    return register


_targets = click.argument("targets", nargs=-1, metavar="[KIND/NAME]...")
_nodes = click.argument("nodes", nargs=-1, metavar="[NODE]...")
_selector = click.option(
    "-l", "--selector", metavar="LIST", multiple=True, help="Choose the nodes by their labels, such as pool=old."
)
_max_utilization = click.option(
    "--max-utilization",
    metavar="LIST",
    multiple=True,
    help="The most that pods may request of what is allocatable, such as cpu=80%. A bare 80% sets both cpu and memory.",
)
_pod_set = click.option(
    "--pod-set",
    metavar="NAME",
    help="For a custom resource with several kinds of pod, the one to change, such as worker.",
)


def _count_options(function: F) -> F:
    for option in (
        click.option(
            "--workloads",
            metavar="JSON|FILE",
            help="Scale several workloads to different counts: a list of objects with kind, name and replicas.",
        ),
        click.option(
            "--replicas",
            type=click.IntRange(0),
            metavar="N",
            help="The new total of replicas, including those that already run.",
        ),
        _pod_set,
        _targets,
    ):
        function = option(function)
    return function


def _size_options(function: F) -> F:
    for option in (
        click.option("--limits", metavar="LIST", multiple=True, help="The container's limits, such as memory=4Gi."),
        click.option(
            "--requests",
            metavar="LIST",
            multiple=True,
            help="The container's requests, such as cpu=2,nvidia.com/gpu=1.",
        ),
        click.option("--memory", metavar="AMOUNT", help="Short for --requests memory=AMOUNT."),
        click.option("--cpu", metavar="AMOUNT", help="Short for --requests cpu=AMOUNT."),
    ):
        function = option(function)
    return function


def _resources(cpu: str | None, memory: str | None, requests: tuple[str, ...], limits: tuple[str, ...]) -> Json:
    short = {name: amount for name, amount in (("cpu", cpu), ("memory", memory)) if amount is not None}
    sections = {
        "requests": notation.pairs(requests, "--requests") | short,
        "limits": notation.pairs(limits, "--limits"),
    }
    return {section: amounts for section, amounts in sections.items() if amounts}


@_gives()
def apps(options: Options) -> Json:
    """
    \b
    kubefit apps --snapshot cluster.json -f shop.yaml
    helm template ./shop | kubefit apps --context prod -n shop -f -
    """
    return {}


@_gives("workloads")
@_count_options
def horizontal(options: Options, **counts: Any) -> Json:
    """
    Name the workloads and give --replicas. Or use -f, with their changed manifests or with an HPA.

    \b
    kubefit horizontal deployment/web -n shop --replicas 40 --snapshot cluster.json
    """
    return {"workloads": _counts(options, **counts)}


@_gives("workloads")
@_targets
@_pod_set
@click.option("-c", "--container", metavar="NAME", help="The container to resize, if the pods have several.")
@_size_options
def vertical(
    options: Options, targets: tuple[str, ...], container: str | None, pod_set: str | None, **size: Any
) -> Json:
    """
    Name the workloads and give the new size. Or use -f, with their changed manifests or with a VPA.

    \b
    kubefit vertical statefulset/db -n shop --cpu 4 --memory 16Gi --snapshot cluster.json
    """
    resources = _resources(**size)
    if bool(targets) != bool(resources) or (container and not targets):
        raise click.UsageError("A workload and a size go together, as in: deployment/web --cpu 2 --memory 4Gi")
    containers = [({"name": container} if container else {}) | {"resources": resources}]
    return {"workloads": [target | {"containers": containers} for target in _workloads(options, targets, pod_set)]}


@_gives("maxUtilization", "workloads")
@_count_options
@_max_utilization
def prediction(options: Options, max_utilization: tuple[str, ...], **counts: Any) -> Json:
    """
    Each --node-group is a type of node that may be added, or a wildcard such as 'aws:m7*'. kubefit finds the cheapest
    mix of them. Without --node-group, it uses the cluster's own node pools.

    \b
    kubefit prediction -f shop.yaml --node-group 'aws:*'
    kubefit prediction --snapshot cluster.json -f shop.yaml \\
      --node-group general,cpu=16,memory=64Gi,price=0.77 \\
      --node-group memory,like=node-7,price=2.02,max=10
    kubefit prediction deployment/web --replicas 40 --context prod --node-group more,like=node-7
    kubefit prediction --what-if autoscalers=max --context prod --node-group more,like=node-7
    """
    return {"maxUtilization": notation.utilization(max_utilization), "workloads": _counts(options, **counts)}


@_gives()
@_size_options
def capacity(options: Options, **size: Any) -> Json:
    """
    Give the size of one pod. Or use -f, to count copies of a whole set of manifests.

    \b
    kubefit capacity --cpu 2 --memory 4Gi --snapshot cluster.json
    """
    resources = _resources(**size)
    if not resources:
        return {}
    if options.filename:
        raise click.UsageError("Give either the size of a pod or -f, not both.")
    return {"apps": [notation.probe_pod(resources)]}


@_gives("nodes", "selector")
@_nodes
@_selector
def drain(options: Options, nodes: tuple[str, ...], selector: tuple[str, ...]) -> Json:
    """
    \b
    kubefit drain node-3 node-4 --snapshot cluster.json
    kubefit drain -l pool=old --require-eviction --context prod
    kubefit drain --each zone --mode outage --may-lose volumes --context prod
    """
    names = [name.removeprefix("node/") for name in nodes]
    return {"nodes": names, "selector": notation.selector(selector)}


@_gives("nodes", "selector")
@_nodes
@_selector
def upgrade(options: Options, nodes: tuple[str, ...], selector: tuple[str, ...]) -> Json:
    """
    By default every worker node is replaced with a copy of itself. Give one --node-group to use another type of node.

    \b
    kubefit upgrade -l pool=general --context prod
    kubefit upgrade -l pool=general --max-surge 0 --max-unavailable 10% --context prod
    kubefit upgrade -l pool=general --node-group aws:m7i.2xlarge --context prod
    """
    return drain(options, nodes, selector)


@_gives("nodes", "selector", "maxUtilization")
@_nodes
@_selector
@_max_utilization
def consolidate(
    options: Options, nodes: tuple[str, ...], selector: tuple[str, ...], max_utilization: tuple[str, ...]
) -> Json:
    """
    Name the nodes that may be removed. By default any may be. Each --node-group is a type of node that may replace
    them, or a wildcard such as 'aws:m7*'.

    \b
    kubefit consolidate --context prod --max-utilization 80% --survive node
    kubefit consolidate -l pool=old --node-group 'aws:m7*' --context prod
    kubefit consolidate --what-if recommendations --context prod
    """
    return drain(options, nodes, selector) | {"maxUtilization": notation.utilization(max_utilization)}


@_gives("schedulers")
@click.option(
    "--scheduler",
    "schedulers",
    metavar="[LABEL=]PRESET|FILE",
    multiple=True,
    help="A preset or a KubeSchedulerConfiguration file to compare. Give it once for each scheduler.",
)
def compare(options: Options, schedulers: tuple[str, ...]) -> Json:
    """
    \b
    kubefit compare --scheduler default --scheduler binpack --snapshot cluster.json -f shop.yaml
    """
    return {"schedulers": values.schedulers(schedulers)}


@_gives("pods")
@click.argument("names", nargs=-1, metavar="[[NAMESPACE/]NAME]...")
@click.option(
    "--pods",
    metavar="LIST",
    multiple=True,
    help="The pods or workloads to explain, separated by commas, in place of arguments.",
)
def pending(options: Options, names: tuple[str, ...], pods: tuple[str, ...]) -> Json:
    """
    Name pods or workloads, or a namespace with -n. By default every pending pod is explained.

    \b
    kubefit pending --context prod
    kubefit pending -n shop web-7d9c6b5f4-x2x8k --context prod
    """
    named = [*names, *(name for text in pods for name in text.split(","))]
    whole = [f"{options.namespace}/*"] if options.namespace and not options.filename else []
    return {"pods": [name.removeprefix("pod/").removeprefix("pods/") for name in named] or whole}


def _counts(
    options: Options, targets: tuple[str, ...], replicas: int | None, pod_set: str | None, workloads: str | None
) -> list[Json]:
    if bool(targets) != (replicas is not None):
        raise click.UsageError("A workload and --replicas go together, as in: deployment/web --replicas 40")
    named = [target | {"replicas": replicas} for target in _workloads(options, targets, pod_set)]
    return named + (values.objects(workloads, "--workloads") if workloads else [])


def _workloads(options: Options, targets: tuple[str, ...], pod_set: str | None) -> list[Json]:
    found = values.workloads(targets, any_kind=bool(options.kinds or options.server or options.filename))
    return [target | {"podSet": pod_set} for target in found] if pod_set else found
