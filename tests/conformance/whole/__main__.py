"""Make new random cases, carry them out on a real control plane, and replay them through kubefit."""

import argparse
import re
import secrets
import sys
from pathlib import Path

from tests.conformance.cases import SUFFIX, write_cases
from tests.conformance.whole.cluster import WholeCluster
from tests.conformance.whole.compare import replay
from tests.conformance.whole.families import FAMILIES, generate
from tests.conformance.whole.record import parse_recording_options
from tests.conformance.whole.recorder import recorded_cases
from tests.conformance.whole.replay import exit_status, summary

DEFAULT_FOLDER = Path(".data/conformance")


def seed_word(text: str) -> str:
    # The seed is part of each case's name, which is also its namespace.
    if not re.fullmatch(r"[a-z0-9-]{1,40}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not 1 to 40 lower-case letters, digits and hyphens")
    return text


def family_name(text: str) -> str:
    # Before Python 3.12, `choices` refuses an empty list of positional arguments.
    if text not in FAMILIES:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(FAMILIES)}")
    return text


def main(args: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.conformance.whole", description=__doc__)
    parser.add_argument(
        "families", nargs="*", type=family_name, metavar="FAMILY", help=f"of {', '.join(FAMILIES)}; all by default"
    )
    parser.add_argument("--seed", type=seed_word, default=secrets.token_hex(4), help="a word; a new one by default")
    parser.add_argument("--cases", type=int, default=45, help="how many, over all families (default: %(default)s)")
    parser.add_argument("--out", type=Path, help=f"where the cases go (default: {DEFAULT_FOLDER}/whole-SEED{SUFFIX})")
    options = parse_recording_options(parser, args)
    families = list(dict.fromkeys(options.families or FAMILIES))
    out = options.out or DEFAULT_FOLDER / f"whole-{options.seed}{SUFFIX}"
    out.parent.mkdir(parents=True, exist_ok=True)
    turns = (divmod(index, len(families)) for index in range(options.cases))
    cases = [generate(families[turn], options.seed, number) for number, turn in turns]
    replays = []
    with WholeCluster() as cluster:
        for case in recorded_cases(cluster, cases, options.runs):
            replays.append(replay(case))
            write_cases(out, [result.case for result in replays])  # each time, so that an interruption loses nothing
            print(replays[-1], flush=True)
    print(f"Seed {options.seed}: {len(replays)} of {len(cases)} cases are recorded in {out}")
    print(summary(replays), flush=True)
    return exit_status(replays)


if __name__ == "__main__":
    sys.exit(main())
