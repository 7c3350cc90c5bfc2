"""Replay recorded suites through kubefit and print what differs.

python -m tests.conformance.replay                      # every suite
python -m tests.conformance.replay kube-spread FILE     # suites by name or by path
python -m tests.conformance.replay --case spread-017    # one case, with its differences in full
"""

import argparse
import sys
from pathlib import Path

from tests.conformance.cases import SUITES, count_steps, read_cases
from tests.conformance.compare import disagreements

SHOWN_PER_SUITE = 3


def suite_path(name: str, suites: dict[str, Path] = SUITES) -> Path:
    if name not in suites and not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name} is neither a file nor one of {', '.join(suites)}")
    return suites.get(name, Path(name))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", type=suite_path, metavar="SUITE", default=list(SUITES.values()))
    parser.add_argument("--case", help="replay only the case of this name")
    options = parser.parse_args()
    total = failed = 0
    for suite in options.suites:
        cases = [case for case in read_cases(suite) if options.case in (None, case["name"])]
        steps, wrong = count_steps(cases), [found for case in cases for found in disagreements(case)]
        if steps:
            print(f"{suite.name}: {steps - len(wrong)}/{steps} steps agree", flush=True)
        for found in wrong if options.case else wrong[:SHOWN_PER_SUITE]:
            print(f"  {found}" if options.case else f"  {found.case} step {found.step}: {found.differences[0][:300]}")
        total, failed = total + steps, failed + len(wrong)
    print(f"{total - failed} passed, {failed} failed")
    return 0 if total and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
