"""Defines ``kubefit instance-types``, which lists and searches instance types, and refreshes the user's copy."""

import math
import sys
from collections.abc import Callable, Iterator
from datetime import date, datetime
from fnmatch import fnmatchcase
from typing import Any, BinaryIO, NamedTuple, cast

import click
import msgspec

from kubefit.api.cli import files
from kubefit.api.cli.failures import exit_codes
from kubefit.api.cli.output.blocks import Block, Footer, Row, Table
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.scheduling.text import counted, listed, money, rounded_amount, shown
from kubefit.simulator.instance_types.catalogue import SHIPPED, InstanceType, catalogue_of
from kubefit.simulator.instance_types.exports import read_export
from kubefit.simulator.instance_types.patterns import is_pattern, matching
from kubefit.simulator.instance_types.prices import Price, PriceList
from kubefit.simulator.instance_types.providers import PROVIDERS, Provider
from kubefit.simulator.instance_types.refresh import refresh
from kubefit.simulator.instance_types.shapes import Setup, shape_of
from kubefit.simulator.schema.report import Cost


class _Offer(NamedTuple):
    """An instance type with its price."""

    machine: InstanceType
    price: Price | None

    @property
    def amount(self) -> float:
        return self.price.amount if self.price else math.inf


_ORDERS: dict[str, Callable[[_Offer], Any]] = {
    "name": lambda offer: (offer.machine.provider_name, offer.machine.family, offer.machine.cpu, offer.machine.name),
    "price": lambda offer: offer.amount,
    "price-per-cpu": lambda offer: offer.amount / offer.machine.cpu,
    "cpu": lambda offer: (offer.machine.cpu, offer.amount),
    "memory": lambda offer: (offer.machine.memory_mib, offer.amount),
}


def _mib(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    try:
        mib = None if text is None else parse_quantity(text).value / 2**20
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if mib and mib < 1:
        raise click.BadParameter(f"is a number of bytes. Write {text}Gi.")
    return mib


@click.command("instance-types")
@click.argument("words", nargs=-1, metavar="[PATTERN]...")
@click.option("--min-cpu", type=int, default=0, metavar="N", help="At least this many vCPUs.")
@click.option("--max-cpu", type=int, metavar="N", help="At most this many.")
@click.option("--min-memory", callback=_mib, metavar="AMOUNT", help="At least this much as advertised, such as 64Gi.")
@click.option("--max-memory", callback=_mib, metavar="AMOUNT", help="At most this much.")
@click.option("--min-gpus", type=int, default=0, metavar="N", help="At least this many GPUs.")
@click.option("--arch", type=click.Choice(["amd64", "arm64"]), help="Only this architecture.")
@click.option("--region", metavar="NAME", help="Whose list prices to show.")
@click.option("--prices", metavar="FILE", help="A CSV of your own prices, to show in their place.")
@click.option("--sort", type=click.Choice(list(_ORDERS)), default="name", help="[default: name]")
@click.option("-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text", help="[default: text]")
@click.option("--refresh", "refreshes", is_flag=True, help="Take the arguments as files that a provider printed.")
@click.option("--date", "day", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Of those.  [default: today]")
def instance_types(
    words: tuple[str, ...],
    region: str | None,
    prices: str | None,
    sort: str,
    output: str,
    refreshes: bool,
    day: datetime | None,
    **bounds: Any,
) -> None:
    """List and search instance types, or refresh your copy of them.

    A PATTERN is a provider, a name or pattern as in a node group, or a part of a name or of a GPU's model.

    \b
    kubefit instance-types 'aws:m7*' --min-memory 64Gi --sort price
    kubefit instance-types h100
    aws ec2 describe-instance-types --output json | kubefit instance-types --refresh -
    """
    if refreshes and not words:
        raise click.UsageError("--refresh needs files, or - for standard input.")
    with exit_codes():
        if refreshes:
            _refresh(words, day.date() if day else date.today())
            return
        own = files.prices_in(prices) if prices else {}
        price_list = PriceList(own.get("prices", {}), own.get("currency"))
        machines = {machine.id: machine for word in words or PROVIDERS for machine in _search(word)}.values()
        offers = [_Offer(own, price_list.of_type(own, region)) for own in machines if _is_within(own, **bounds)]
        _print(sorted(offers, key=_ORDERS[sort]), price_list.currency, output)


def _search(word: str) -> list[InstanceType]:
    if ":" in word or word.lower() in PROVIDERS:
        return matching(word if ":" in word else f"{word}:*")
    machines = [machine for provider in PROVIDERS.values() for machine in catalogue_of(provider).types.values()]
    pattern = word.lower() if is_pattern(word) else f"*{word.lower()}*"
    found = [own for own in machines if any(fnmatchcase(text.lower(), pattern) for text in (own.name, own.gpu_model))]
    if not found:
        raise InputError(f'No instance type or GPU has "{shown(word)}" in its name.')
    return found


def _is_within(
    machine: InstanceType,
    min_cpu: int,
    max_cpu: int | None,
    min_memory: float | None,
    max_memory: float | None,
    min_gpus: int,
    arch: str | None,
) -> bool:
    return (
        min_cpu <= machine.cpu <= (math.inf if max_cpu is None else max_cpu)
        and (min_memory or 0) <= machine.memory_mib <= (math.inf if max_memory is None else max_memory)
        and machine.gpus >= min_gpus
        and arch in (None, machine.arch)
    )


def _print(offers: list[_Offer], currency: str, output: str) -> None:
    if output == "json":
        data = [_as_data(offer, currency) for offer in offers]
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(data)) + b"\n")
    elif output == "markdown":
        from kubefit.api.cli.output.markdown import markdown

        sys.stdout.buffer.write(markdown(_blocks(offers, currency)).encode())
    else:
        from kubefit.api.cli.output.terminal import print_blocks

        print_blocks(_blocks(offers, currency))


def _blocks(offers: list[_Offer], currency: str) -> Iterator[Block]:
    if not offers:
        yield Footer("No instance type meets all of that.")
        return
    headings = ["Type", "Arch", ">CPU", ">Memory", "GPUs", ">Allocatable", ">Pods", ">Volumes"]
    headings += [f">{currency} an hour", f">{currency} a month"]
    yield Table(counted(len(offers), "instance type"), headings, [*map(_row, offers)])
    for provider in dict.fromkeys(offer.machine.provider for offer in offers):
        yield Footer(_origin(provider, [own.price for own in offers if own.machine.provider is provider and own.price]))


def _row(offer: _Offer) -> Row:
    machine, room = offer.machine, shape_of(offer.machine, Setup()).allocatable
    cost = [money(offer.amount), f"{Cost.of(1, offer.amount).monthly:,.2f}"] if offer.price else ["-", "-"]
    return Row(
        [
            machine.id,
            machine.arch,
            str(machine.cpu),
            rounded_amount("memory", machine.memory_mib * 2**20),
            f"{machine.gpus} {machine.gpu_model}" if machine.gpus else "",
            ", ".join(rounded_amount(name, room[name]) for name in ("cpu", "memory")),
            str(room["pods"]),
            str(machine.volume_limit or "-"),
            *cost,
        ]
    )


def _origin(provider: Provider, prices: list[Price]) -> str:
    catalogue = catalogue_of(provider)
    words = [f"shapes of {catalogue.dates.shapes}"]
    words += ["your own prices"] if any(price.region is None for price in prices) else []
    if price := next((price for price in prices if price.region), None):
        lacking = f", since it has none for {shown(price.instead_of)}" if price.instead_of else ""
        words.append(f"the on-demand list prices of {price.region} on {price.date}{lacking}")
    table = "the shipped table" if catalogue.path.parent == SHIPPED else str(catalogue.path)
    return f"{provider.name}: {table} has {listed(words)}."


def _as_data(offer: _Offer, currency: str) -> dict[str, Any]:
    machine, price = offer
    return {
        "instanceType": machine.id,
        "arch": machine.arch,
        "cpu": machine.cpu,
        "memory": machine.memory_mib * 2**20,
        "gpus": machine.gpus,
        "gpuModel": machine.gpu_model or None,
        "burstable": machine.is_burstable,
        "allocatable": shape_of(machine, Setup()).allocatable,
        "attachLimit": machine.volume_limit,
        "price": price
        and {
            "currency": currency,
            "hourly": price.amount,
            "monthly": Cost.of(1, price.amount).monthly,
            "region": price.region,
            "date": price.date,
        },
    }


def _refresh(paths: tuple[str, ...], day: date) -> None:
    rows = []
    for path in paths:
        with click.open_file(path, "rb") as file:
            rows += read_export(cast(BinaryIO, file), "standard input" if path == files.STDIN else path)
    for provider in dict.fromkeys(row.provider for row in rows):
        done = refresh(provider, [row for row in rows if row.provider is provider], day)
        parts = [f"{counted(done.shapes, 'shape')} ({done.new_types:,} new)"] if done.shapes else []
        parts += [f"{counted(count, 'price')} for {region}" for region, count in done.prices.items()]
        click.echo(f"{provider.name}: wrote {listed(parts, 6)} to {done.path}. Delete it to use the shipped table.")
