"""Every fault, with the default settings, on Postgres with Redis and on the embedded default. It takes minutes."""

import argparse
import sys
import tempfile
import traceback

from tests.faults import harness, scenarios
from tests.support import backends

OUTAGE_SECONDS = 20  # Longer than a lease.
SLOW_JOB_SECONDS = 4


def strike(fault, embedded):
    small_disks = fault in scenarios.ON_SMALL_DISKS
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.rig(folder, embedded, SLOW_JOB_SECONDS, {}, small_disks) as rig,
    ):
        try:
            with harness.audited_traffic(rig) as accepted:
                note = fault(rig, OUTAGE_SECONDS)
        except Exception:
            print(rig.service.log[-10_000:], traceback.format_exc(), file=sys.stderr)
            return False, "FAILED"
    return True, f"{len(accepted)} jobs, none lost" + (f"; {note}" if note else "")


def main():
    faults = {fault.__name__: fault for fault in scenarios.ANYWHERE + scenarios.ON_SERVERS}
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--only", action="append", choices=faults, help="this fault alone; may be repeated")
    names = parser.parse_args().only or faults
    if not (backends.postgres_programs() and backends.redis_program()):
        sys.exit("This needs Postgres (initdb and postgres) and Redis (redis-server) to be installed.")

    all_passed = True
    for embedded in (False, True):
        for name in names:
            if not embedded or faults[name] in scenarios.ANYWHERE:
                passed, note = strike(faults[name], embedded)
                print(f"{'embedded' if embedded else 'postgres':9} {name.replace('_', ' '):34} {note}", flush=True)
                all_passed &= passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
