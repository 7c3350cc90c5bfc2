"""`kubefit sync` and `--kubeconfig`, from a real API server to a file, a store and a service."""

import json
import re
import subprocess
from datetime import datetime
from pathlib import Path

from click.testing import CliRunner

from kubefit.api.cli import main
from kubefit.api.cli.remote import Service
from kubefit.simulator.manifests import read_manifests
from tests.support.backends import until

SHOP = str(Path(__file__).parents[3] / "examples/shop.yaml")


def kubefit(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def test_a_file_answers_as_the_live_cluster_does_and_outlives_a_failed_sync(live, tmp_path):
    file, kubeconfig = tmp_path / "prod.json.gz", live.kubeconfig()
    assert kubefit("sync", "--kubeconfig", kubeconfig, "-o", file).stderr.startswith("Copied 7 nodes, 7 pods and ")
    from_file, asked_live = (
        kubefit("apps", *flag, "-f", SHOP) for flag in (("--snapshot", file), ("--kubeconfig", kubeconfig))
    )
    assert (from_file.exit_code, from_file.stdout) == (0, asked_live.stdout)

    written = file.read_bytes()
    assert live.secret not in json.dumps(read_manifests(written, "file"))
    assert kubefit("sync", "--kubeconfig", live.kubeconfig("expired"), "-o", file).exit_code == 2
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (written, [file])


def test_the_tutorial_takes_its_snapshot_from_the_current_context(live, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/tutorial.md").read_text()
    sync, first_question = re.findall(r"^(?:\$ )?kubefit (.*)", page, re.MULTILINE)[:2]
    monkeypatch.setenv("KUBECONFIG", live.kubeconfig())
    monkeypatch.chdir(tmp_path)
    assert kubefit(*sync.split()).exit_code == 0
    assert re.match(r"Fits\. \d+ more copies fit\.", kubefit(*first_question.split()).stdout)


def test_a_forbidden_kind_and_the_age_reach_a_services_reports(live, service):
    kubeconfig = live.kubeconfig(live.account(without={"resourcequotas"})[1])
    synced = kubefit("sync", "sent", "--kubeconfig", kubeconfig, "--server", service.url)
    assert (synced.exit_code, synced.stderr.endswith("left out: ResourceQuota.\n")) == (0, True)
    job = service.ask("apps", cluster="sent", apps=Path(SHOP).read_text())
    assert job["status"] == "succeed"
    assert "ResourceQuota" in json.dumps(job["report"]["warnings"])
    assert datetime.fromisoformat(job["snapshotAt"]) < datetime.fromisoformat(job["createdAt"])


def test_a_kind_that_only_the_service_reads_is_fetched_even_if_its_plugin_came_later(live, racks_service, monkeypatch):
    live.install(next(kind for kind in Service(racks_service.url).scrubber.kinds() if kind.kind == "Rack"), "v1")
    reads, earlier = Service.reads, [Service(racks_service.url).reads() | {"kinds": []}]
    monkeypatch.setattr(Service, "reads", lambda service: earlier.pop() if earlier else reads(service))
    synced = kubefit("sync", "racks", "--kubeconfig", live.plane.kubeconfig, "--server", racks_service.url)
    assert (synced.exit_code, "plugins have changed" in synced.stderr) == (0, True)
    scheduler = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Racks"}]}}}]}
    job = racks_service.ask("apps", cluster="racks", apps=Path(SHOP).read_text(), scheduler=scheduler)
    assert "closed rack" in json.dumps(job["report"])


def test_watch_keeps_a_stored_cluster_current_until_it_is_told_to_stop(live, service):
    def stored_nodes():
        assert watcher.poll() is None, watcher.stderr.read()
        return service.get("clusters/watched/").json().get("nodes")

    command = [service.program, "sync", "watched", "--kubeconfig", live.kubeconfig(), "--watch", "--interval", "0"]
    with subprocess.Popen(command, env=service.env, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            until(lambda: stored_nodes() == 7, "the first snapshot")
            live.store.create(live.node("joined"))
            until(lambda: stored_nodes() == 8, "the new node")
            live.store.delete(live.node("joined"))
        finally:
            watcher.terminate()
        said = watcher.stderr.read()
    assert "Traceback" not in said
    place = "the database of DATABASE_URL" if service.env.get("DATABASE_URL") else service.env["KUBEFIT_DATA_DIR"]
    assert f"to cluster watched in {place}." in said
    assert watcher.returncode == 0


def test_a_destination_is_required():
    result = kubefit("sync")
    assert (result.exit_code, "NAME" in result.stderr) == (2, True)
