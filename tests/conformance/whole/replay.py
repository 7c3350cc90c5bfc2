"""Replay recorded whole-cluster cases through kubefit and print what differs.

python -m tests.conformance.whole.replay                        # every suite
python -m tests.conformance.whole.replay refusals FILE          # suites by name or by path
python -m tests.conformance.whole.replay --case rolled-back     # one case, with what each side said
"""

import argparse
import sys
from itertools import groupby

from tests.conformance.cases import read_cases
from tests.conformance.whole.cases import SUITES, suite_path
from tests.conformance.whole.compare import Replay, replay


def summary(replays: list[Replay]) -> str:
    agreements = [not result.differences for result in replays]
    longest = max((sum(run) for _, run in groupby(agreements)), default=0)
    return f"{sum(agreements)} of {len(replays)} cases agree, and the longest run of agreeing cases is {longest}"


def exit_status(replays: list[Replay]) -> int:
    return 0 if replays and not any(result.differences for result in replays) else 1


def main(args: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", type=suite_path, metavar="SUITE", default=list(SUITES.values()))
    parser.add_argument("--case", help="replay only the case of this name")
    parser.add_argument("--seed", type=int, default=0, help="how kubefit breaks ties (default: %(default)s)")
    options = parser.parse_args(args)
    cases = [case for suite in options.suites for case in read_cases(suite) if options.case in (None, case["name"])]
    if options.case and not cases:
        parser.error(f"no case is named {options.case}")
    replays = [replay(case, options.seed) for case in cases]
    for result in replays:
        if options.case or result.differences:
            print(result.in_full() if options.case else result)
    print(summary(replays))
    return exit_status(replays)


if __name__ == "__main__":
    sys.exit(main())
