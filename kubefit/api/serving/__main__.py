"""A process of `kubefit serve`: `web FD`, or `worker PROCESSES`."""

import os
import signal
import sys
import threading


def _die_with_supervisor() -> None:
    # Only the supervisor holds the other end of this pipe, so it closes however the supervisor ends.
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_die_with_supervisor, name="supervisor", daemon=True).start()
    if sys.argv[1] == "web":
        from kubefit.api.serving.web import main
    else:
        from kubefit.workers.process import main  # type: ignore[assignment]
    sys.exit(main(int(sys.argv[2])))
