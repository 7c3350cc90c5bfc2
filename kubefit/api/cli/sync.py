"""`kubefit sync`."""

import logging
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kubefit import KubefitError
from kubefit.api.cli import live, values
from kubefit.api.cli.failures import Failure, exit_codes
from kubefit.api.cli.remote import Service
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import counted, listed
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.store.packing import pack_manifests
from kubefit.streams import gzipped, json_pieces

if TYPE_CHECKING:
    from kubefit.workers.sync import KubernetesClient

log = logging.getLogger(__name__)

_OLD_SERVICE = (
    "The service is too old to say what its plugins read. If it has a plugin that this machine lacks, "
    "the kinds and storage parameters that only that plugin reads are left out."
)
_NOT_DESCRIBED = "The service stores only the names of {} until its KUBEFIT_WORKLOAD_KINDS describes them too."


class _ReadsChanged(Exception):
    """The service has other plugins than those that the cluster was read for."""


_Destination = Callable[[list[Manifest]], str]
"""A function that sends a snapshot, and says where it went."""


@click.command()
@click.argument("name", required=False)
@click.option("--kubeconfig", metavar="FILE", help="By default KUBECONFIG, ~/.kube/config, or the pod's own account.")
@click.option("--context", metavar="NAME", help="A context of the kubeconfig, other than its current one.")
@click.option("--server", metavar="URL", help="Store it in this service. KUBEFIT_TOKEN holds the token.")
@click.option("-o", "--output", metavar="FILE", help="Write it to a file instead: gzipped if *.gz, or - for stdout.")
@click.option("--kinds", metavar="FILE", multiple=True, help="Also fetch the kinds that this file describes.")
@click.option("--watch", is_flag=True, help="Keep it current until stopped.")
@click.option(
    "--interval",
    default=10.0,
    type=click.FloatRange(0, 86_400),
    metavar="SECONDS",
    help="The least time between two updates of --watch.  [default: 10]",
)
@click.option(
    "--timeout",
    default=live.TIMEOUT_SECONDS,
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    help=f"How long the API server may stay silent.  [default: {live.TIMEOUT_SECONDS}]",
)
def sync(
    name: str | None,
    kubeconfig: str | None,
    context: str | None,
    server: str | None,
    output: str | None,
    kinds: tuple[str, ...],
    watch: bool,
    interval: float,
    timeout: float,
) -> None:
    """Copy a live cluster into the stored cluster NAME, or into a file.

    It only reads, and never reads Secrets. If it fails, the last snapshot stays in place.

    \b
    kubefit sync prod --context prod --watch
    kubefit sync prod --server https://kubefit.example.com
    kubefit sync -o prod.json
    """
    if not name and (server or not output):
        raise click.UsageError("Give the NAME to store the cluster under, or -o FILE.")
    with exit_codes():
        descriptions = values.workload_kinds(kinds)
        while True:
            service = Service(server, descriptions) if server else None
            destinations = _destinations(name or "", service, output)
            connected = live.connected(kubeconfig, context, timeout, service=service, descriptions=descriptions)
            with suppress(_ReadsChanged), connected as api:
                if service and service.scrubber.told is None:
                    click.echo(_OLD_SERVICE, err=True)
                if service and service.scrubber.unknown_to_service:
                    click.echo(_NOT_DESCRIBED.format(listed(service.scrubber.unknown_to_service)), err=True)
                if watch:
                    _keep_current(destinations, api, interval)
                else:
                    click.echo(_send(live.snapshot_of(api), destinations), err=True)
                return
            click.echo("The service's plugins have changed, so the cluster is read again.", err=True)


def _destinations(name: str, service: Service | None, output: str | None) -> list[_Destination]:
    destinations: list[_Destination] = []
    if output:
        destinations.append(partial(_write, output))
    if service:
        destinations.append(partial(_put, service, name))
    return destinations or [partial(_store, name)]


def _keep_current(destinations: list[_Destination], api: "KubernetesClient", interval: float) -> None:
    from kubefit.workers.sync import Mirror

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Mirror(api) as mirror:
        snapshots = mirror.snapshots(interval)
        # A first failure is most likely a wrong option, which waiting would not mend.
        first = _send(next(snapshots), destinations)
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        log.info("%s Watching for changes.", first)
        for manifests in snapshots:
            try:
                log.info("%s", _send(manifests, destinations))
            except (Failure, InputError, KubefitError, OSError) as error:
                log.warning("The last snapshot stays in place: %s", error)
                mirror.resend()


def _send(manifests: list[Manifest], destinations: list[_Destination]) -> str:
    """Returns what to tell the user."""
    kinds, info = Counter(manifest["kind"] for manifest in manifests[:-1]), manifests[-1]
    places = [send(manifests) for send in destinations]
    others = kinds.total() - kinds["Node"] - kinds["Pod"]
    what = f"{counted(kinds['Node'], 'node')}, {counted(kinds['Pod'], 'pod')} and {counted(others, 'other object')}"
    forbidden = f" Forbidden, and so left out: {', '.join(info['forbidden'])}." if info["forbidden"] else ""
    failed = f" The API server failed to list: {', '.join(info['failed'])}." if info["failed"] else ""
    return f"Copied {what} to {' and '.join(places)}.{forbidden}{failed}"


def _put(service: Service, name: str, manifests: list[Manifest]) -> str:
    if service.reads() != service.scrubber.told:
        raise _ReadsChanged
    service.put_cluster(name, manifests)
    return f"cluster {name} at {service.url}"


def _write(output: str, manifests: list[Manifest]) -> str:
    pieces = json_pieces({"apiVersion": "v1", "kind": "List"}, "items", manifests)
    if output.endswith(".gz"):
        pieces = gzipped(pieces, level=6)
    path = Path(output)
    if output == "-":
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():
        with path.open("wb") as file:
            file.writelines(pieces)
    else:
        _replace(path.resolve(), pieces)
    return "standard output" if output == "-" else output


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    """Whoever reads the file meanwhile, or after a full disk, finds a whole snapshot."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode=path.stat().st_mode if path.exists() else 0o666)
        with draft.open("wb") as file:
            file.writelines(pieces)
        draft.replace(path)
    except OSError as error:
        raise Failure(f"{path} cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _store(name: str, manifests: list[Manifest]) -> str:
    """Store the snapshot, and empty the list before it is checked, which takes as much memory again."""
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error, connection

    try:
        _open_store()
        from kubefit.workers import clusters

        packed = pack_manifests(manifests)
        manifests.clear()
        try:
            clusters.replace_snapshot(name, packed)
        finally:
            connection.close()  # It may be minutes until the next snapshot, and the database may restart meanwhile.
    except (Error, ImproperlyConfigured) as error:
        raise Failure(f"the database cannot be used: {error}") from None
    # A service with another data directory would never see the cluster.
    return f"cluster {name} in {settings.DATA_DIR if connection.vendor == 'sqlite' else 'the database of DATABASE_URL'}"


@cache
def _open_store() -> None:
    from kubefit.simulator.store import setup

    setup.start()
    setup.migrate()
