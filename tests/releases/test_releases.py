"""What each release stored still opens, and what it offered still works. freeze.py wrote the fixtures."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from kubefit.simulator.emulators import simulate
from tests.builders import deployment, node
from tests.releases.freeze import PASSWORD
from tests.releases.surface import public_surface
from tests.support.browsing import log_in
from tests.support.plugins import install_plugin
from tests.support.service import Service

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)

# These are keyed by the names of nodes, plugins or reasons, which a corrected answer may change.
KEYED_BY_DATA = {"replicasOnNodes", "reasons", "scores", "annotations"}


def unzipped(path):
    return gzip.decompress(path.read_bytes()).decode()


def restore(release, folder, backend):
    """Puts the release's database where the service will look for it, and returns what was recorded with it."""
    if backend:
        with psycopg.connect(backend["DATABASE_URL"], autocommit=True) as database:
            database.execute(unzipped(release / "postgres.sql.gz"))
    else:
        (folder / "data").mkdir()
        with closing(sqlite3.connect(folder / "data/kubefit.sqlite3")) as database:
            database.executescript(unzipped(release / "sqlite.sql.gz"))
    return json.loads(unzipped(release / f"{'postgres' if backend else 'sqlite'}.json.gz"))


def only_fields_of(old, new):
    """`new` without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only_fields_of(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(only_fields_of, old, new))
    return new


def field_types(value, path=""):
    """Every field that has a value, as its path and its JSON type."""
    if isinstance(value, list):
        return {found for item in value for found in field_types(item, f"{path}[]")}
    if isinstance(value, dict) and path.rpartition(".")[2] not in KEYED_BY_DATA:
        return {found for key, item in value.items() for found in field_types(item, f"{path}.{key}")}
    return set() if value is None else {(path, float if type(value) is int else type(value))}


def test_its_database_opens_and_its_plugin_runs(release, tmp_path, backend):
    recorded = restore(release, tmp_path, backend)
    settings = {"KUBEFIT_ANONYMOUS_ACCESS": "none", "KUBEFIT_RETENTION_DAYS": "0"}
    with Service(tmp_path, env=backend | settings | install_plugin(release / "plugin", tmp_path)) as service:
        service.token = recorded["token"]
        for route, old in recorded["answers"].items():
            assert only_fields_of(old, json.loads(service.get(route).text.replace(service.url, ""))) == old, route
            assert service.get(route, headers={"Accept": "text/html"}).status_code == 200, route
        assert service.get(f"jobs/{recorded['queuing']}/?wait=60").json()["status"] == "succeed"
        for row in service.get("jobs/").json()["results"]:
            report = service.get(f"jobs/{row['id']}/").json()["report"]
            assert row["verdict"] == (report and report["verdict"])

        assert service.post("clusters/prod/nodes/", json={"name": "spare", "like": "large-a"}).status_code == 201
        assert service.get("clusters/prod/").json()["nodeGroups"] == {"spare": 3}

        browser, _ = log_in(service.url, "ada", PASSWORD)
        assert browser.get(f"{service.url}/api/v1/jobs/").status_code == 200

        service.put("clusters/power/", json=[node(annotations={"example.com/watts": "250"})]).raise_for_status()
        scheduler = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "PowerBudget"}]}}}]}
        apps = deployment(replicas=3, annotations={"example.com/watts": "100"})
        [workload] = service.ask("apps", cluster="power", apps=apps, scheduler=scheduler)["report"]["workloads"]
        assert (workload["placed"], workload["reasons"]) == (2, {"node(s) had too little power": 1})


def test_its_requests_still_give_every_field_of_its_reports(release):
    answers = json.loads(unzipped(release / "sqlite.json.gz"))["answers"]
    jobs = [route.removesuffix("request/") for route in answers if route.endswith("/request/")]
    old, new = set(), set()
    for job in jobs:
        lists = {name: answers[f"{job}{name}/"]["results"] for name in ("placements", "nodes")}
        old |= field_types(answers[job]["report"] | lists)
        new |= field_types(simulate(answers[f"{job}request/"]))
    assert len({answers[job]["kind"] for job in jobs}) >= 7
    assert old - new == set()


@pytest.mark.parametrize("part", ["routes", "flags", "settings", "python"])
def test_its_names_are_all_still_there(release, part):
    assert set(json.loads((release / "surface.json").read_text())[part]) - set(public_surface()[part]) == set()
