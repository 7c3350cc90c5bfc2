"""Defines `kubefit serve`, `worker` and `manage`. Django is imported only once the options are in the environment."""

import os
import shlex
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from kubefit.scheduling.errors import InputError


class _CannotStart(click.ClickException):
    exit_code = 2


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Report a bad setting or an unreachable database as a message, since a traceback would not help the operator."""
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error as DatabaseError

    try:
        yield
    except DatabaseError as error:
        setting = "DATABASE_URL" if os.environ.get("DATABASE_URL") else "KUBEFIT_DATA_DIR"
        raise _CannotStart(f"the database of {setting} cannot be used: {error}") from None
    except (ImproperlyConfigured, InputError, OSError) as error:
        raise _CannotStart(str(error)) from None


def _check_set_up() -> None:
    """Check the temporary directory, the broker and the workload kinds, before starting processes that need them."""
    from kubefit.simulator.operators.registry import configured
    from kubefit.simulator.store import setup
    from kubefit.workers import broker

    setup.find_temporary_directory()
    broker.check()
    configured()


@click.command()
@click.option("--host", default="127.0.0.1", envvar="KUBEFIT_HOST", help="Any address but loopback requires a login.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), show_default=True, help="0 takes a free one.")
@click.option(
    "--workers",
    default=2,
    type=click.IntRange(0),
    envvar="KUBEFIT_WORKERS",
    show_default=True,
    help="Jobs to run at once. With 0, only `kubefit worker` runs them.",
)
@click.option("--example", is_flag=True, help="Load a cluster named `example`, and print a command to try.")
def serve(host: str, port: int, workers: int, example: bool) -> None:
    """Migrate the database, then run the web service and its workers until stopped."""
    os.environ["KUBEFIT_HOST"] = host
    from django.conf import settings
    from django.db import connection

    from kubefit.api.serving import supervisor
    from kubefit.simulator.store import setup

    with _plain_errors():
        setup.start()
        _check_set_up()
        try:
            listener = supervisor.listen(host, port)
        except OSError as error:
            raise _CannotStart(f"cannot listen on {host} port {port}: {error.strerror}") from None
        setup.migrate()

    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    url += settings.FORCE_SCRIPT_NAME or ""
    click.echo(f"kubefit is at {url}/api/v1/")
    if connection.vendor == "sqlite":
        click.echo(f"Its data is in {settings.DATA_DIR}")
    needs_token = settings.ANONYMOUS_ACCESS not in ("local", "all")
    if needs_token:
        click.echo("A login is required. Make a token with: kubefit manage token create USER --grant change-clusters")
    if example:
        click.echo(f"\nWould a shop fit on the example cluster? Try:\n\n  {_load_example(url, needs_token)}\n")
    connection.close()
    supervisor.supervise(listener, workers)


def _load_example(url: str, needs_token: bool) -> str:
    from kubefit.api import example

    example.load()
    header = '-H "Authorization: Bearer $KUBEFIT_TOKEN" ' if needs_token else ""
    route = f"{url}/api/v1/apps/?cluster={example.NAME}&wait=60"
    return f"curl {header}--data-binary {shlex.quote(f'@{example.APPS}')} {shlex.quote(route)}"


@click.command()
@click.option("--processes", default=1, type=click.IntRange(1), show_default=True, help="Jobs to run at once.")
@click.option("--check", is_flag=True, help="Start nothing; exit with 0 if a worker on this host is alive.")
def worker(processes: int, check: bool) -> None:
    """Run one more worker, on the same DATABASE_URL and REDIS_URL, or the same KUBEFIT_DATA_DIR."""
    from kubefit.simulator.store import setup

    with _plain_errors():
        setup.start()
        if check:
            from kubefit.workers import sweeper

            sys.exit(not sweeper.live_workers().filter(name__startswith=f"{socket.gethostname()}:").exists())
        _check_set_up()
    from kubefit.workers import process

    sys.exit(process.main(processes))


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def manage(args: tuple[str, ...]) -> None:
    """Run a Django management command."""
    from django.core.management import execute_from_command_line

    from kubefit.simulator.store import setup

    with _plain_errors():
        setup.start()
        execute_from_command_line(["kubefit manage", *args])
