"""The faults that one client can cause for all the others. Like those in scenarios.py, each strikes under traffic."""

import socket
import threading
import time
from contextlib import ExitStack, suppress

from requests import ReadTimeout

from tests.support import load
from tests.support.backends import until

_EACH_WAY = 60


def _connect(stack, service, data):
    client = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
    client.sendall(data.encode())
    return client


def _bearer(token):
    return {"Authorization": f"Bearer {token}"}


def _is_closed(client):
    """Whether the server has ended the connection. What it said before that is thrown away."""
    try:
        while client.recv(1 << 16, socket.MSG_DONTWAIT):
            pass
    except BlockingIOError:
        return False
    except OSError:
        pass
    return True


def stall_hundreds_of_connections(rig, outage):
    """Silent, halfway through the headers or a body, or sending a byte now and then in either."""
    service, started = rig.service, time.monotonic()
    # With a token, each upload has used the database by the time that it stalls.
    headers = (
        f"POST /api/v1/apps/ HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {service.make_token('slow')}\r\n"
    )
    half_headers, half_body = f"{headers}X-Slow: ", f"{headers}Content-Length: 999999\r\n\r\nkind: "
    with ExitStack() as stack:
        stalled = [_connect(stack, service, data) for data in ("", half_headers, half_body) for _ in range(_EACH_WAY)]
        trickling = [_connect(stack, service, data) for data in (half_headers, half_body) for _ in range(_EACH_WAY)]
        done = threading.Event()
        stack.callback(done.set)

        def trickle():
            while not done.wait(0.5):
                for client in trickling:
                    with suppress(OSError):
                        client.send(b"a")

        threading.Thread(target=trickle).start()
        assert service.get("/healthz").status_code == 200
        assert service.ask("apps", **load.small())["status"] == "succeed"
        assert not any(map(_is_closed, stalled[-_EACH_WAY:])), "others were served only once these had timed out"
        stalled[-1].settimeout(90)
        assert stalled[-1].recv(12) == b"HTTP/1.1 408"
        stalled[-1].settimeout(None)
        until(lambda: all(map(_is_closed, stalled + trickling)), "the stalled connections to be closed", 90)
    return f"{len(stalled + trickling)} closed after {time.monotonic() - started:.0f} s"


def hang_up_while_waiting(rig, outage):
    service = rig.service
    job_id = load.start(service, load.endless())
    with ExitStack() as stack:
        for _ in range(300):
            _connect(stack, service, f"GET /api/v1/jobs/{job_id}/?wait=120 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        # With every place taken, a wait returns at once. Otherwise this call would outlast its timeout.
        until(lambda: service.get(f"jobs/{job_id}/?wait=3", timeout=2), "every place to be taken", errors=ReadTimeout)

    def waits():
        with suppress(ReadTimeout):
            return not service.get(f"jobs/{job_id}/?wait=30", timeout=1.5)
        return service.get(f"jobs/{job_id}/").json()["status"] == "processing"

    until(waits, "the places to be freed", 30)
    service.post(f"jobs/{job_id}/stop/").raise_for_status()


def queue_long_jobs_ahead_of_others(rig, outage):
    """One user's long jobs take both workers and fill the queue. Another user's job gets the first that comes free."""
    service = rig.service
    greedy, modest = (_bearer(service.make_token(name)) for name in ("greedy", "modest"))
    running = [load.start(service, load.endless(), headers=greedy) for _ in range(2)]
    queuing = [service.post("apps/", json=load.endless(), headers=greedy).json()["id"] for _ in range(4)]
    small = service.post("apps/", json=load.small(), headers=modest).json()["id"]
    service.post(f"jobs/{running[0]}/stop/").raise_for_status()
    assert rig.ended(small)["status"] == "succeed"
    for job_id in [*queuing, running[1]]:
        assert service.post(f"jobs/{job_id}/stop/").json()["error"] == "Stopped by request."
