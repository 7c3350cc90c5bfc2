"""Record how cases end on a real control plane, or check recorded ones against it.

python -m tests.conformance.whole.record CASES.jsonl OUT.jsonl.gz       # fill in `snapshot`, `expect` and `notes`
python -m tests.conformance.whole.record --verify SUITE --case NAME     # run again and print what differs
"""

import argparse
import signal
import sys
from pathlib import Path

from kubefit.scheduling.text import listed
from tests.conformance.cases import Json, read_cases, write_cases
from tests.conformance.control_plane import has_binaries
from tests.conformance.whole.cases import suite_path
from tests.conformance.whole.cluster import BINARIES, WholeCluster
from tests.conformance.whole.recorder import CASE_ERRORS, RUNS, recorded_cases, verify


def parse_recording_options(parser: argparse.ArgumentParser, args: list[str] | None) -> argparse.Namespace:
    """Parse the arguments of a command that starts a control plane, and see that a signal will end that too."""
    parser.add_argument("--runs", type=int, default=RUNS, help="how often each case runs (default: %(default)s)")
    options = parser.parse_args(args)
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not has_binaries(BINARIES):
        parser.error(f"{listed(BINARIES, most=None)} are needed: see tests/conformance/README.md")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    return options


def ends_as_recorded(cluster: WholeCluster, case: Json, runs: int) -> bool:
    try:
        verify(cluster, case, runs)
    except CASE_ERRORS as error:
        print(f"{case['name']}: {error}", flush=True)
        return False
    return True


def main(args: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=suite_path, help="a suite's name, or a file of JSON Lines that may be gzipped")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("output", type=Path, nargs="?")
    mode.add_argument("--verify", action="store_true", help="compare recorded cases with new runs")
    parser.add_argument("--case", help="run only the case of this name")
    options = parse_recording_options(parser, args)
    cases = [case for case in read_cases(options.cases) if options.case in (None, case["name"])]
    if options.case and not cases:
        parser.error(f"no case is named {options.case}")
    with WholeCluster() as cluster:
        if options.verify:
            done = [case for case in cases if ends_as_recorded(cluster, case, options.runs)]
        else:
            done = list(recorded_cases(cluster, cases, options.runs))
            write_cases(options.output, done)
    print(f"{len(done)} of {len(cases)} cases {'end as recorded' if options.verify else 'are recorded'}")
    return 0 if len(done) == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
