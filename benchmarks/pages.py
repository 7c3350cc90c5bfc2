"""Times the pages of a real `kubefit serve` in Chromium, at 5,000 nodes and 150,000 pods."""

import shutil
import statistics
import tempfile
import time

from playwright.sync_api import Page, sync_playwright

from benchmarks import workloads
from tests.support.service import Service, family

_LOADS = 5


def addresses(service: Service) -> dict[str, str]:
    job = service.ask(**workloads.request("spread"))["url"]
    cluster = service.put("clusters/busy/", json=workloads.request("busy")["snapshot"]).json()["url"]
    return {
        "a job, with its map": job,
        "a search of its pods": f"{job}placements/?pods=node-00017",
        "a pod's explanation, once worked out": f"{job}?pod=default/app-02000-0",
        "a cluster, with its map": cluster,
        "a node": f"{cluster}nodes/node-00017/",
    }


def cpu_seconds(service: Service) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(service.process))


def measure(service: Service, page: Page, address: str) -> str:
    page.goto(address, timeout=0)
    if (button := page.get_by_role("button", name="Explain this pod")).count():
        button.click(timeout=0)
    page.locator("main .card").first.wait_for(timeout=0)
    spent, loads = cpu_seconds(service), []
    for _ in range(_LOADS):
        started = time.perf_counter()
        response = page.goto(address)
        loads.append(time.perf_counter() - started)
    spent = (cpu_seconds(service) - spent) / _LOADS
    return f"{len(response.body()) / 1000:.0f} kB | {spent:.2f} s | {statistics.median(loads):.2f} s"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Service(folder, "--workers=1") as service, sync_playwright() as tools:
        page = tools.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        print("| page | HTML | service CPU | loaded in |\n| --- | --- | --- | --- |")
        for name, address in addresses(service).items():
            print(f"| {name} | {measure(service, page, address)} |", flush=True)


if __name__ == "__main__":
    main()
