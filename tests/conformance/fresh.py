"""Make new random cases, record the real kube-scheduler's answers to them, and replay them through kubefit."""

import argparse
import itertools
import secrets
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.conformance.cases import SUFFIX, Json, write_cases
from tests.conformance.compare import disagreements
from tests.conformance.control_plane import ApiError, ControlPlane, has_binaries, scheduler_version
from tests.conformance.generation import dra
from tests.conformance.generation.families import FAMILIES, generate
from tests.conformance.recording.recorder import record, server_flags
from tests.conformance.recording.store import Store

MAX_UNRECORDED_IN_A_ROW = 5


def recorded_cases(store: Store, families: list[str], seed: str) -> Iterator[Json]:
    """Endless, taking the families in turn."""
    unrecorded = 0
    for number in itertools.count():
        for family in families:
            case = (dra.generate if family in dra.FAMILIES else generate)(family, seed, number)
            try:
                yield record(store, case)
                unrecorded = 0
            except (ApiError, TimeoutError) as error:
                print(f"{case['name']}: not recorded: {error}", file=sys.stderr)
                unrecorded += 1
                if unrecorded == MAX_UNRECORDED_IN_A_ROW:
                    raise


def compare_fresh(families: list[str], seed: str, wanted_steps: int, keep: Path) -> tuple[int, int]:
    """Returns how many steps were compared, and how many of them differ."""
    steps = failed = 0
    gated = [{"featureGates": dict.fromkeys(dra.GATES, True)}] if "dra-gated" in families else []
    with ControlPlane(server_flags(gated)) as plane:
        for case in recorded_cases(Store(plane), families, seed):
            wrong = disagreements(case)
            steps, failed = steps + len(case["steps"]), failed + len(wrong)
            print(f"{case['name']}: {len(case['steps']) - len(wrong)}/{len(case['steps'])} steps agree", flush=True)
            if wrong:
                keep.mkdir(parents=True, exist_ok=True)
                kept = keep / f"{seed}-{case['name']}{SUFFIX}"
                write_cases(kept, [case])
                print(f"  {wrong[0]}\n  kept as {kept}")
            if steps >= wanted_steps:
                break
    return steps, failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default=secrets.token_hex(4), help="any word; a new one by default")
    parser.add_argument("--steps", type=int, default=2000, help="stop after this many (default: %(default)s)")
    parser.add_argument(
        "--family",
        action="append",
        choices=[*FAMILIES, *dra.FAMILIES],
        help="only these; by default all but those of DRA",
    )
    parser.add_argument(
        "--keep", type=Path, default=Path(".data/conformance"), help="where cases that differ go (default: %(default)s)"
    )
    options = parser.parse_args()
    if not has_binaries():
        parser.error("etcd, kube-apiserver and kube-scheduler are needed: see tests/conformance/README.md")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    steps, failed = compare_fresh(options.family or list(FAMILIES), options.seed, options.steps, options.keep)
    print(
        f"{steps - failed} of {steps} fresh steps agree with kube-scheduler {scheduler_version()} (seed {options.seed})"
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
