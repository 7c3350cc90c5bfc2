"""Defines the options that all questions share, builds a request from them, and gets and prints the answer."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from functools import wraps
from inspect import cleandoc
from itertools import chain
from typing import Any

import click

from kubefit.api import notation
from kubefit.api.cli import files, live, values
from kubefit.api.cli.failures import DOES_NOT_FIT, exit_codes
from kubefit.api.cli.follow_up import FILE_HAS_KIND, command_for
from kubefit.api.cli.kubectl import AS_PLUGIN
from kubefit.api.cli.output.formats import FORMATS, print_report
from kubefit.api.cli.progress import Progress
from kubefit.api.cli.remote import Service
from kubefit.api.cli.values import Json
from kubefit.api.fields import text_fields
from kubefit.scheduling.errors import InputError
from kubefit.simulator.gc_tuning import rare_collections
from kubefit.simulator.manifests import ManifestStream, read_manifests
from kubefit.simulator.schema.questions import QuestionSpec
from kubefit.simulator.schema.report import Report, with_verdicts

_ALL_PODS = "*"


@dataclass(frozen=True)
class Options:
    """The values of the command-line options that all questions share."""

    filename: tuple[str, ...]
    namespace: str | None
    snapshot: tuple[str, ...]
    kubeconfig: str | None
    context: str | None
    server: str | None
    cluster: str | None
    label: tuple[str, ...]
    callback_url: str | None
    node_group: tuple[str, ...]
    prices: str | None
    currency: str | None
    seed: int | None
    tie_break: str | None
    order: str | None
    trials: int | None
    explain: tuple[str, ...]
    output: str
    verbose: bool
    strict: bool
    allow: tuple[str, ...]
    kubernetes_version: str | None
    feature_gates: tuple[str, ...]
    kinds: tuple[str, ...]
    what_if: tuple[str, ...]
    scheduler: str | None = None
    current_context: bool = False
    """Whether the cluster is that of the kubeconfig's current context, as it is for a kubectl plugin."""

    @property
    def is_live(self) -> bool:
        return bool(self.kubeconfig or self.context or self.current_context)


def _option(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, **settings)


_SCHEDULER = _option(
    "--scheduler", metavar="PRESET|FILE", help="A preset such as binpack, or a KubeSchedulerConfiguration file."
)
_OPTIONS = [
    _option(
        "-f",
        "--filename",
        metavar="PATH",
        multiple=True,
        help="Manifests, in a file or a folder, or a kubefit request. Use - for stdin.",
    ),
    _option(
        "-n",
        "--namespace",
        metavar="NAME",
        help="The namespace of objects that do not set their own.  [default: default]",
    ),
    _option(
        "--snapshot",
        metavar="PATH",
        multiple=True,
        help="Read the cluster from a file or a folder, such as the output of kubectl get -o json.",
    ),
    _option("--kubeconfig", metavar="FILE", help="Read the live cluster of this kubeconfig."),
    _option("--context", metavar="NAME", help="Read the live cluster of this context."),
    _option("--server", metavar="URL", help="Run on this kubefit server. Put its token in KUBEFIT_TOKEN."),
    _option("--cluster", metavar="NAME", help="Use a cluster that is stored on the --server."),
    _option("--label", metavar="KEY=VALUE", multiple=True, help="Label the job on the --server, to find it later."),
    _option("--callback-url", metavar="URL", help="Have the --server POST the outcome to this URL."),
    _option(
        "--node-group",
        metavar="SPEC|FILE",
        multiple=True,
        help="A type of node to add, such as aws:m7i.large or big,cpu=16,memory=64Gi or more,like=NODE. "
        "Repeat it for several.",
    ),
    _option(
        "--prices",
        metavar="FILE",
        help="Your own prices: a CSV file with an instance type or node group and its hourly price on each line.",
    ),
    _option(
        "--currency",
        metavar="CODE",
        help="The currency of your own prices. List prices are used only with USD.  [default: USD]",
    ),
    _option(
        "--what-if",
        metavar="LIST",
        multiple=True,
        help="Assume a different load. List any of autoscalers=max (or min), growth=30% for more replicas, and "
        "recommendations for the requests that VPAs recommend.",
    ),
    _SCHEDULER,
    _option(
        "--kinds",
        metavar="FILE",
        multiple=True,
        help="YAML that tells kubefit which pods your operators create from their custom resources.",
    ),
    _option(
        "--kubernetes-version", metavar="VERSION", help="Simulate this version, such as 1.33.  [default: the cluster's]"
    ),
    _option(
        "--feature-gates",
        metavar="NAME=true|false,...",
        multiple=True,
        help="Override the default feature gates of that Kubernetes version.",
    ),
    _option(
        "--seed", type=int, metavar="N", help="The random seed that picks among nodes with equal scores.  [default: 0]"
    ),
    _option(
        "--tie-break",
        type=click.Choice(["random", "fixed"]),
        help="Pick among nodes with equal scores at random, as Kubernetes does, or in one fixed order. "
        " [default: random]",
    ),
    _option(
        "--order",
        type=click.Choice(["given", "largest-first", "shuffled"]),
        help="The order in which pods of equal priority are scheduled.  [default: given]",
    ),
    _option(
        "--trials", type=click.IntRange(1), metavar="N", help="Run N times with different seeds. Every run must fit."
    ),
    _option(
        "--explain",
        metavar="[NAME]",
        multiple=True,
        is_flag=False,
        flag_value=_ALL_PODS,
        help="Show how each node was filtered and scored for this pod or workload. "
        "Without a name, show it for every pod.",
    ),
    _option(
        "-o", "--output", type=click.Choice(FORMATS), default="text", help="The format of the report.  [default: text]"
    ),
    _option(
        "-v",
        "--verbose",
        is_flag=True,
        help="Show long lists in full, with each workload's requests and the pods on each node.",
    ),
    _option(
        "--strict",
        is_flag=True,
        help="Also exit with 1 if the input has something that kubefit cannot simulate, unless --allow names it.",
    ),
    _option(
        "--allow",
        metavar="KIND[/NAMESPACE/NAME]",
        multiple=True,
        help="Accept that kubefit cannot simulate these objects. They no longer make the verdict unknown.",
    ),
]


def question_command(spec: QuestionSpec, own_fields: Callable[..., Json], gives: Collection[str]) -> click.Command:
    """Return a question's command. `own_fields` turns its own options into the request's fields that it `gives`.

    Each other field of the question gets the flag that follows from its type.
    """
    derived = {own.name: text_fields(spec.request)[name] for name, own in spec.own_fields.items() if name not in gives}

    @wraps(own_fields)
    def run(**given: Any) -> None:
        options = Options(**{field.name: given.pop(field.name) for field in fields(Options) if field.name in given})
        with exit_codes():
            _check(options)
            own = {field.name: values.from_flag(field, given.pop(name)) for name, field in derived.items()}
            data, snapshot_at = _answer(_request(spec.name, options, own | own_fields(options, **given)), options)
            report = spec.read_report(data)
            _print(data, report, snapshot_at, options)
        sys.exit(0 if report.fits and not (options.strict and _leaves_out(report)) else DOES_NOT_FIT)

    help_text = f"{spec.summary}\n\n{cleandoc(own_fields.__doc__ or '')}"
    command = click.command(spec.name, help=help_text, no_args_is_help=bool(spec.subjects))(run)
    command.params += map(values.flag_for, derived.values())
    own_flags = {flag for parameter in command.params for flag in parameter.opts}
    command.params += [option for option in _OPTIONS if own_flags.isdisjoint(option.opts)]
    return command


def _check(options: Options) -> None:
    if options.cluster and not options.server:
        raise click.UsageError("--cluster names a cluster stored in a service, so it needs --server.")
    if (options.label or options.callback_url) and not options.server:
        raise click.UsageError("--label and --callback-url are for a job in a service, so they need --server.")
    if options.cluster and (options.kubeconfig or options.context):
        raise click.UsageError("Give either a stored --cluster or a live one, not both.")
    paths = [*options.filename, *options.snapshot, *options.node_group, *options.kinds]
    if [*paths, options.scheduler, options.prices].count(files.STDIN) > 1:
        raise click.UsageError("Only one option can read standard input.")


def _request(kind: str, options: Options, own: Json) -> Json:
    """Build the request. Flags replace a file's settings, and add to its lists of objects and to `allow`."""
    request = files.request_in(options.filename)
    if click.get_current_context().meta.get(AS_PLUGIN):
        options = _with_kubectls_defaults(options, request)
    click.get_current_context().meta[FILE_HAS_KIND] = "kind" in request
    if request.setdefault("kind", kind) != kind:
        raise InputError(f'the request asks "{request["kind"]}", but the command asks "{kind}".', field="kind")
    flags = own | {
        "cluster": options.cluster,
        "labels": notation.pairs(options.label, "--label"),
        "callbackUrl": options.callback_url,
        "namespace": options.namespace,
        "nodeGroups": [group for text in options.node_group for group in values.node_groups(text)],
        "scheduler": options.scheduler and values.scheduler(options.scheduler),
        "kubernetesVersion": options.kubernetes_version,
        "featureGates": notation.feature_gates(options.feature_gates),
        "whatIf": notation.what_if(options.what_if),
        "seed": options.seed,
        "tieBreak": options.tie_break,
        "order": options.order,
        "trials": options.trials,
        "allow": [entry.strip() for text in options.allow for entry in text.split(",")],
        "explain": _explained(options.explain, options.namespace or request.get("namespace") or "default"),
    }
    flags |= files.prices_in(options.prices) if options.prices else {}
    flags |= {"currency": options.currency.upper()} if options.currency else {}
    if options.kinds:
        request["workloadKinds"] = values.workload_kinds(options.kinds, request.get("workloadKinds"))
    for name, value in flags.items():
        if value in (None, [], {}):
            continue
        if name in ("labels", "featureGates", "whatIf", "prices") and isinstance(request.get(name), dict):
            request[name] = request[name] | value
            continue
        adds = name in ("apps", "nodeGroups", "workloads", "allow") and isinstance(request.get(name), list)
        request[name] = request[name] + value if adds else value
    return _with_snapshot(request, options)


def _with_kubectls_defaults(options: Options, request: Json) -> Options:
    """Take the current context and its namespace, unless another cluster or namespace is named."""
    from kubefit.workers.sync.kubeconfig import find_access

    if not options.is_live and (options.snapshot or options.cluster or request.keys() & {"snapshot", "cluster"}):
        return options
    namespace = options.namespace or request.get("namespace")
    namespace = namespace or find_access(options.kubeconfig, options.context).namespace or None
    return replace(options, current_context=True, namespace=namespace)


def _explained(names: tuple[str, ...], namespace: str) -> bool | list[str]:
    return _ALL_PODS in names or [name if "/" in name else f"{namespace}/{name}" for name in names]


def _with_snapshot(request: Json, options: Options) -> Json:
    if not (options.is_live or options.snapshot or request.keys() & {"snapshot", "cluster", "nodeGroups"}):
        raise click.UsageError("Give a cluster: --snapshot, --kubeconfig, --context, --cluster or --node-group.")
    if "cluster" in request and not options.server:
        raise click.UsageError("The request names a stored cluster, so it needs --server.")
    # Later objects replace earlier ones, so files can amend a live cluster.
    snapshot = read_manifests(request.get("snapshot"), "snapshot")
    files.check_present(options.snapshot)
    if options.is_live:
        descriptions = request.get("workloadKinds")
        service = Service(options.server, descriptions) if options.server else None
        with live.connected(options.kubeconfig, options.context, service=service, descriptions=descriptions) as api:
            snapshot = read_manifests(live.snapshot_of(api), "the live cluster") + snapshot
    if options.snapshot:
        return request | {"snapshot": ManifestStream(chain(snapshot, files.each_manifest_in(options.snapshot)))}
    return request | {"snapshot": snapshot} if snapshot else request


def _answer(request: Json, options: Options) -> tuple[Json, str | None]:
    with Progress("Scheduling") as progress, rare_collections():
        if options.server:
            return Service(options.server, request.get("workloadKinds")).ask(request, progress.update)
        from kubefit.simulator.emulators import prepare

        atexit.register(gc.freeze)  # Or Python would look for cycles among all that is loaded, just before it exits.
        return prepare(request).answer(progress.update), None


def _print(data: Json, report: Report, snapshot_at: str | None, options: Options) -> None:
    try:
        command = command_for(report.follow_up, _OPTIONS) if report.follow_up else None
        print_report(with_verdicts(data), report, options.output, options.verbose, command)
        sys.stdout.flush()
    except BrokenPipeError:
        # `| head` has seen enough. The verdict is still the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if snapshot_at:
        click.echo(f"The cluster is as it was at {snapshot_at}.", err=True)
    if options.strict and report.fits and _leaves_out(report):
        click.echo("Something is unmodelled, so --strict fails. --allow accepts it.", err=True)


def _leaves_out(report: Report) -> bool:
    return not report.complete or not all(remark.allowed for remark in report.unmodelled)
