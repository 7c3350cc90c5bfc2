"""Defines ``kubefit trace``, which shows which policy strands the least GPU on a cluster's trace."""

import math
import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from kubefit.api.cli.failures import exit_codes
from kubefit.api.cli.output.blocks import Row, Table
from kubefit.api.cli.progress import Progress
from kubefit.scheduling.plugins.gpu_policies import POLICIES
from kubefit.scheduling.text import counted
from kubefit.simulator import limits
from kubefit.simulator.trace.experiment import Experiment
from kubefit.simulator.trace.plot import plot
from kubefit.simulator.trace.reading import read_nodes, read_pods

_NAMES = [policy.name for policy in POLICIES]
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LEAST_LOAD, _MOST_LOAD = 0.01, 10


def _load(context: click.Context, parameter: click.Parameter, load: float) -> float:
    if math.isnan(load) or not _LEAST_LOAD <= load <= _MOST_LOAD:
        raise click.BadParameter(f"must be from {_LEAST_LOAD} to {_MOST_LOAD}. For 130%, write 1.3.")
    return load


def _svg(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """Validate the --plot path before the run, so that a bad path does not waste a long run."""
    if path and path.suffix.lower() != ".svg":
        raise click.BadParameter("the plot is an SVG file, so its name must end in .svg.")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {click.format_filename(path.parent)}.")
    return path


@click.command()
@click.option("--nodes", type=_FILE, required=True, metavar="CSV", help="sn, cpu_milli, memory_mib, gpu, model.")
@click.option(
    "--pods", type=_FILE, required=True, metavar="CSV", help="cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec."
)
@click.option(
    "--policy",
    "policies",
    type=click.Choice(_NAMES, case_sensitive=False),
    metavar="NAME",
    multiple=True,
    help=f"{', '.join(_NAMES)}. Repeat it for several.  [default: all]",
)
@click.option("--load", default=1.3, callback=_load, show_default=True, help="GPU asked for, over the cluster's.")
@click.option("--seeds", type=click.IntRange(1, limits.MAX_TRIALS), default=1, metavar="N", help="Runs.  [default: 1]")
@click.option("--seed", default=42, metavar="N", show_default=True, help="The first seed.")
@click.option("--tie-break", type=click.Choice(["fixed", "random"]), default="fixed", help="[default: fixed]")
@click.option(
    "--plot",
    "plot_path",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE.svg",
    callback=_svg,
    help="Also draw allocation against load.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text", help="[default: text]")
def trace(
    nodes: Path,
    pods: Path,
    policies: tuple[str, ...],
    load: float,
    seeds: int,
    seed: int,
    tie_break: str,
    plot_path: Path | None,
    output: str,
) -> None:
    """Offer a trace's pods to its nodes under each policy, and show how much GPU gets allocated.

    The files have the columns of cluster-trace-gpu-v2023 in github.com/alibaba/clusterdata.
    """
    with exit_codes():
        inputs = read_nodes(nodes.read_bytes(), str(nodes)), read_pods(pods.read_bytes(), str(pods))
        experiment = Experiment(*inputs, load, fixed_ties=tie_break == "fixed")
        with Progress("Runs") as progress:
            report = experiment.report(policies or _NAMES, range(seed, seed + seeds), progress.update)
        _print(report, output)
        if plot_path:
            plot_path.write_text(plot({name: result["curve"] for name, result in report["policies"].items()}), "utf-8")


def _print(report: dict[str, Any], output: str) -> None:
    if output == "json":
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    elif output == "markdown":
        from kubefit.api.cli.output.markdown import markdown

        sys.stdout.buffer.write(markdown([_table(report)]).encode())
    else:
        from kubefit.api.cli.output.terminal import print_blocks

        print_blocks([_table(report)])


def _table(report: dict[str, Any]) -> Table:
    rows = [
        Row(
            [
                name,
                f"{result['allocation']:.2f}%",
                "-" if result["deviation"] is None else f"{result['deviation']:.2f}",
                f"{result['idle']:,.1f}",
                f"{result['stranded']:,.1f}",
                f"{result['placed']:,.0f} of {result['offered']:,.0f}",
            ]
        )
        for name, result in sorted(report["policies"].items(), key=lambda item: -item[1]["allocation"])
    ]
    cluster = f"{counted(report['gpus'], 'GPU')} on {counted(report['nodes'], 'node')}"
    title = f"{cluster} at {report['load']:.0%} load, {counted(len(report['seeds']), 'seed')}"
    return Table(title, ["Policy", ">Allocated", ">Deviation", ">Idle GPUs", ">Stranded", ">Pods placed"], rows)
