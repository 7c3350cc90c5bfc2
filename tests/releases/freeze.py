"""Records what this checkout stores and offers, as the fixtures of a release: `python -m tests.releases.freeze NAME`.

Run it once, at the released commit. test_releases.py then holds every later commit to what it wrote.
"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.releases.surface import public_surface
from tests.support import backends
from tests.support.service import Service

EXAMPLES = Path(__file__).parents[2] / "examples"
PASSWORD = "a password for the fixtures"
DEVICE_EXAMPLES = ("gpu-share", "open-local", "orin", "deviceshare", "numa", "reservation")


def example(name):
    return (EXAMPLES / name).read_text()


def questions():
    """A job of every kind, with every optional part of a report among them."""
    shop, prod = example("shop.yaml"), {"cluster": "prod"}
    api = {"name": "api", "namespace": "search"}
    index = {"kind": "StatefulSet", "name": "index", "namespace": "search"}
    larger = [{"resources": {"requests": {"cpu": "4", "memory": "20Gi"}}}]
    group = {"name": "general", "resources": {"cpu": 4, "memory": "16Gi"}, "price": 0.2, "nodesPerSwitch": 4}
    yield "apps", prod | {"apps": shop, "explain": True, "trials": 2}
    yield "apps", {"snapshot": example("cluster.yaml"), "apps": example("prediction/launch.yaml")}
    yield "apps", prod | {"snapshot": example("drain/budget.yaml"), "apps": example("cluster.yaml")}
    yield "horizontal", prod | {"workloads": [api | {"replicas": 200}]}
    yield "vertical", prod | {"workloads": [index | {"containers": larger}]}
    yield "prediction", {"apps": shop, "nodeGroups": [group | {"zones": ["a", "b", "c"]}], "survive": "node"}
    yield "capacity", prod | {"apps": shop}
    yield "drain", prod | {"snapshot": example("drain/budget.yaml"), "each": "node"}
    yield "compare", prod | {"apps": shop, "schedulers": {"now": "default", "packed": "binpack"}}
    for name in DEVICE_EXAMPLES:
        yield "apps", {"cluster": name, "apps": example(f"{name}/apps.yaml")}


def fill(service):
    """Stores something of every sort, and returns the routes at which it can be read."""
    routes = ["clusters/"]
    for name in ("prod", *DEVICE_EXAMPLES):
        dump = example("cluster.yaml" if name == "prod" else f"{name}/cluster.yaml")
        service.put(f"clusters/{name}/", data=dump).raise_for_status()
        node = service.get(f"clusters/{name}/nodes/").json()["results"][0]["name"]
        routes += [f"clusters/{name}/", f"clusters/{name}/nodes/", f"clusters/{name}/nodes/{node}/"]
    service.post("clusters/prod/nodes/", json={"name": "spare", "count": 2, "like": "large-a"}).raise_for_status()
    for kind, request in questions():
        job = service.ask(kind, **request)
        assert job["report"], job
        routes += [f"jobs/{job['id']}/{part}" for part in ("", "placements/", "nodes/", "request/")]
    kubesim = service.post("/v1/scheduler/emulator/deployment/apps", data=example("kubesim.json")).json()["id"]
    service.get(f"jobs/{kubesim}/?wait=60")
    return [*routes, f"/v1/scheduler/report/{kubesim}"]


def record(folder, settings):
    """The token, the answers at every route, and the ids of a stopped job and of one that is still queuing."""
    with Service(folder, env=settings | {"KUBEFIT_ANONYMOUS_ACCESS": "none"}) as service:
        service.token = service.make_token("ada", "change-clusters")
        service.run("manage", "user", "set", "ada", "--password", input=PASSWORD, check=True)
        routes = fill(service)
        service.stop()
        service.options = ("--workers=0",)
        service.start()
        stopped, queuing = (service.post("apps/?cluster=prod", data=example("shop.yaml")).json()["id"] for _ in "ab")
        service.post(f"jobs/{stopped}/stop/").raise_for_status()
        answers = {route: service.get(route).text for route in (*routes, f"jobs/{stopped}/")}
        service.stop()
    answers = {route: json.loads(text.replace(service.url, "")) for route, text in answers.items()}
    return {"token": service.token, "queuing": queuing, "answers": answers}


def write(path, text):
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def main(release):
    target = Path(__file__).with_name(release)
    target.mkdir()
    shutil.copytree(EXAMPLES / "plugin", target / "plugin", ignore=shutil.ignore_patterns("__pycache__"))
    (target / "surface.json").write_text(json.dumps(public_surface(), indent=1) + "\n")

    with tempfile.TemporaryDirectory() as folder:
        write(target / "sqlite.json.gz", json.dumps(record(folder, {})))
        with closing(sqlite3.connect(f"{folder}/data/kubefit.sqlite3")) as database:
            database.execute("UPDATE store_job SET worker = 'worker:1' WHERE worker IS NOT NULL")
            database.execute("DELETE FROM store_worker")
            write(target / "sqlite.sql.gz", "\n".join(database.iterdump()))

    with tempfile.TemporaryDirectory() as folder, backends.Postgres() as postgres, backends.Redis() as redis:
        url = postgres.new_database()
        write(target / "postgres.json.gz", json.dumps(record(folder, {"DATABASE_URL": url, "REDIS_URL": redis.url})))
        programs = backends.postgres_programs()
        anonymous = "UPDATE store_job SET worker = 'worker:1' WHERE worker IS NOT NULL; DELETE FROM store_worker"
        subprocess.run([programs / "psql", "-qc", anonymous, url], check=True)
        dump = subprocess.check_output([programs / "pg_dump", "--inserts", "--no-owner", url], text=True)
        # Lines that begin with a backslash are psql's own commands, and the tests restore without psql.
        write(target / "postgres.sql.gz", "\n".join(line for line in dump.splitlines() if not line.startswith("\\")))


if __name__ == "__main__":
    main(sys.argv[1])
