"""Record the real kube-scheduler's answers to cases, or check recorded ones against it.

python -m tests.conformance.record CASES.jsonl OUT.jsonl.gz     # fill in `expect` and `updates`
python -m tests.conformance.record --verify SUITE.jsonl.gz      # ask again and print what differs
"""

import argparse
import signal
import sys
from pathlib import Path

from tests.conformance.cases import count_steps, read_cases, write_cases
from tests.conformance.control_plane import ApiError, ControlPlane
from tests.conformance.recording.cluster import Unreliable
from tests.conformance.recording.recorder import record, server_flags, verify
from tests.conformance.recording.store import Store


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, help="JSON Lines, gzipped if the name ends in .gz")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("output", type=Path, nargs="?")
    mode.add_argument("--verify", action="store_true", help="compare recorded cases with a new run")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    cases, done, problems = read_cases(options.cases), [], []
    with ControlPlane(server_flags(cases)) as plane:
        store = Store(plane)
        for case in cases:
            try:
                if options.verify:
                    problems += verify(store, case)
                done.append(case if options.verify else record(store, case))
            except (ApiError, RuntimeError, TimeoutError, Unreliable, ValueError) as error:
                problems.append(f"{case['name']}: {error}")
    if options.output:
        write_cases(options.output, [case for case in done if case["steps"]])
    for problem in problems:
        print(problem, file=sys.stderr)
    print(f"{len(done)} of {len(cases)} cases, {count_steps(done)} steps, {len(problems)} problems")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
