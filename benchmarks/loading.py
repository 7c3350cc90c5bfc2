"""Times the loading of a dump of real size, against a bare `msgspec.json.decode` of it. Each step has a process."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from benchmarks import workloads
from benchmarks.real_dump import FORMATS

BARE_DECODE = "import sys, msgspec; msgspec.json.decode(open(sys.argv[1], 'rb').read())"
_SCRUB = """
import sys
from kubefit.simulator.scrubbing import scrubbed_manifests
for _ in scrubbed_manifests(open(sys.argv[1], "rb"), "dump"): pass
"""
MOST_BARE_BYTES = 2**31
"""A bare decode takes four times the file's size in memory."""


def measure(*arguments: str | Path) -> tuple[float, float]:
    """Run Python, and return its CPU time in seconds and its peak memory in MiB."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"python {' '.join(map(str, arguments))} failed.")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(dump: Path, app: Path) -> None:
    size, bare = dump.stat().st_size, 0.0
    steps: dict[str, list[str | Path]] = {
        "kubefit apps": ["-m", "kubefit.api.cli", "apps", "--snapshot", dump, "-f", app],
        "scrubbing": ["-c", _SCRUB, dump],
    }
    if dump.suffix == ".json" and size <= MOST_BARE_BYTES:
        bare, peak = measure("-c", BARE_DECODE, dump)
        print(f"| {dump.name} | {size / 2**20:,.0f} | bare decode | {bare:.1f} | 1.0 | {peak:,.0f} |", flush=True)
    for name, arguments in steps.items():
        seconds, peak = measure(*arguments)
        ratio = f"{seconds / bare:.1f}" if bare else ""
        print(f"| {dump.name} | {size / 2**20:,.0f} | {name} | {seconds:.1f} | {ratio} | {peak:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loading", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("-o", "--output", choices=FORMATS, action="append", help="both by default")
    parser.add_argument("--dump", type=Path, action="append", help="a file to load, in place of generated ones")
    options = parser.parse_args()
    print("| file | MiB | step | CPU seconds | times the bare decode | peak MiB |", "| --- " * 6 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        app = Path(folder, "app.json")
        app.write_bytes(msgspec.json.encode(workloads.workload("Deployment", "new", workloads.pod_spec(100, 128))))
        for dump in options.dump or ():
            compare(dump, app)
        for output in () if options.dump else options.output or FORMATS:
            dump = Path(folder, f"{options.nodes}.{output}")
            with dump.open("wb") as file:
                command = [sys.executable, "-m", "benchmarks.real_dump", str(options.nodes), "-o", output]
                subprocess.run(command, stdout=file, check=True)
            compare(dump, app)
            dump.unlink()


if __name__ == "__main__":
    main()
