from concurrent.futures import ThreadPoolExecutor, as_completed

from tests.support import load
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
