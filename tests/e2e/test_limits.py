import select
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

from tests.support import load
from tests.support.backends import until
from tests.support.service import Service


def test_the_time_limit_stops_a_job_and_spares_the_next(tmp_path):
    # Spawned children are what macOS has, so they get their test here.
    settings = {"KUBEFIT_JOB_SECONDS": "2", "KUBEFIT_WORKER_START_METHOD": "spawn"}
    with Service(tmp_path, "--workers=1", env=settings) as service:
        job = service.ask("apps", **load.endless())
        assert (job["status"], job["report"]) == ("stopped", None)
        assert "time limit of 2 seconds" in job["error"]
        assert service.ask("apps", **load.small())["status"] == "succeed"


def test_the_memory_limit_stops_a_job(tmp_path):
    with Service(tmp_path, "--workers=1", env={"KUBEFIT_JOB_MEMORY_MB": "50"}) as service:
        job = service.ask("apps", **load.endless())
        assert (job["status"], job["report"]) == ("stopped", None)
        assert "memory limit of 50 MiB" in job["error"]


def test_waiting_clients_never_block_others(tmp_path):
    # No worker, so nothing ends the waits but the stop. There are more clients than the server has threads.
    with Service(tmp_path, "--workers=0", env={"KUBEFIT_MAX_WAITERS": "5"}) as service, ThreadPoolExecutor(50) as pool:
        url = service.post("apps/", json=load.small()).json()["url"]
        answers = as_completed([pool.submit(service.get, f"{url}?wait=100") for _ in range(50)], timeout=60)
        assert [next(answers).result().json()["status"] for _ in range(45)] == ["queuing"] * 45
        service.post(f"{url}stop/", timeout=20)
        assert [answer.result().json()["status"] for answer in answers] == ["stopped"] * 5


def test_one_user_cannot_take_every_waiting_place(tmp_path):
    settings = {"KUBEFIT_MAX_WAITERS": "8", "KUBEFIT_ANONYMOUS_ACCESS": "none"}
    with Service(tmp_path, "--workers=0", env=settings) as service, ThreadPoolExecutor(20) as pool:
        tokens = [service.make_token(name) for name in ("ada", "bob")]
        service.token = tokens[0]
        url = service.post("apps/", json=load.small()).json()["url"]
        waits = []
        for token in tokens:
            headers = {"Authorization": f"Bearer {token}"}
            waits.extend(pool.submit(service.get, f"{url}?wait=100", headers=headers) for _ in range(10))
            until(lambda: sum(not wait.done() for wait in waits) <= len(waits) // 5, "all but a quarter to return")
        service.post(f"{url}stop/")
        for own in (waits[:10], waits[10:]):
            assert sorted(wait.result().json()["status"] for wait in own) == ["queuing"] * 8 + ["stopped"] * 2


def test_stalled_logins_are_capped_by_address_and_in_all(tmp_path):
    def stall(address, count):
        """Stalls so many logins, and returns the first answers that arrive."""
        head = f"POST /auth/login/ HTTP/1.1\r\nHost: localhost\r\nX-Forwarded-For: {address}\r\n"
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", service.port))) for _ in range(count)]
        for client in clients:
            client.sendall(f"{head}Content-Length: 9\r\n\r\n".encode())
        return [client.recv(12) for client in select.select(clients, [], [], 30)[0]]

    def status(address):
        return service.post("/auth/login/", headers={"X-Forwarded-For": address}).status_code

    with Service(tmp_path, "--workers=0") as service:
        with ExitStack() as stack:
            for number in range(8):
                assert status(f"192.0.2.{number}") == 403  # It is let in, and lacks a CSRF token.
                assert stall(f"192.0.2.{number}", 17) == [b"HTTP/1.1 429"]
            assert status("192.0.2.100") == 429
            assert service.get("jobs/").status_code == 200
        until(lambda: status("192.0.2.0") == 403, "the places to be freed")
