"""The Helm chart. No image is run: a real API server takes its objects, and its commands run from this checkout."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from kubefit import Client, simulate
from tests.conformance.control_plane import ControlPlane, find_binary, has_binaries
from tests.support import load
from tests.support.backends import until
from tests.support.needs import need, tool
from tests.support.service import Service

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy"
EVERYTHING = {
    "publicUrl": "https://kubefit.example/fit",
    "syncer": {
        "enabled": True,
        "extraRules": [{"apiGroups": ["example.com"], "resources": ["racks"], "verbs": ["list"]}],
    },
    "ingress": {"enabled": True, "className": "nginx", "tlsSecretName": "tls"},
    "settings": {"KUBEFIT_MAX_PODS": 2_000_000, "KUBEFIT_ALLOWED_HOSTS": "other", "NOTE": 'a: "$(HOME)"\n- b'},
    "extraVolumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
}


def helm(*arguments, values):
    command = [tool("helm"), *arguments, CHART, "--namespace=tools", "--kube-version=1.34.0", "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def rendered(values):
    done = helm("template", "kubefit", values=values)
    assert done.returncode == 0, done.stderr
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(done.stdout) if item}


def container_of(workload):
    [container] = workload["spec"]["template"]["spec"]["containers"]
    return container


def settings_of(container):
    return {variable["name"]: variable["value"] for variable in container["env"] if "value" in variable}


@pytest.mark.parametrize("values", [{}, EVERYTHING | {"monitoring": {"enabled": True}}], ids=["defaults", "everything"])
def test_helm_finds_nothing_wrong(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout


def test_its_version_is_the_packages():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_settings_stay_text():
    settings = settings_of(container_of(rendered(EVERYTHING)["Deployment", "kubefit"]))
    assert (settings["KUBEFIT_MAX_PODS"], settings["NOTE"]) == ("2000000", 'a: "$$(HOME)"\n- b')
    assert settings["KUBEFIT_ALLOWED_HOSTS"] == "kubefit.tools,other"


def test_an_ingress_needs_the_public_url():
    assert (
        "ingress.enabled needs publicUrl" in helm("template", "kubefit", values={"ingress": {"enabled": True}}).stderr
    )


def test_monitoring_carries_the_alerts():
    rule = rendered({"monitoring": {"enabled": True, "labels": {"release": "main"}}})["PrometheusRule", "kubefit"]
    assert rule["spec"] == yaml.safe_load((CHART / "alerts.yaml").read_text())
    assert rule["metadata"]["labels"]["release"] == "main"


def test_kubefit_sizes_it():
    apps = list(rendered({"syncer": {"enabled": True}}).values())
    restricted = {"name": "tools", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    snapshot = [{"apiVersion": "v1", "kind": "Namespace", "metadata": restricted}]
    groups = [{"name": "small", "resources": {"cpu": "2", "memory": "8Gi"}}]
    report = simulate({"kind": "prediction", "snapshot": snapshot, "apps": apps, "nodeGroups": groups})
    assert (report["verdict"], report["prediction"]["total"]) == ("yes", 2)
    assert sum(workload["placed"] for workload in report["workloads"]) == 6


@pytest.fixture
def installed():
    """A real API server that has accepted the chart, in a namespace that warns of any pod that is not restricted."""
    need(has_binaries(), "etcd and kube-apiserver, on PATH or in KUBE_BIN")
    objects = rendered(EVERYTHING)
    with ControlPlane() as plane:
        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": "tools", "labels": labels}})
        command = [find_binary("kubectl"), f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.directory}/cache"]
        command += "create", "--validate=strict", "--warnings-as-errors", "--filename=-"
        done = subprocess.run(command, input=yaml.safe_dump_all(objects.values()), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        yield plane, objects


def test_its_commands_and_its_syncers_role_work(installed, postgres_and_redis, tmp_path):
    (plane, objects), (postgres, redis) = installed, postgres_and_redis
    web, worker, syncer = (container_of(objects["Deployment", f"kubefit{end}"]) for end in ("", "-worker", "-syncer"))
    secret = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "KUBEFIT_SECRET_KEY": "k" * 50}
    serve, *options = (word.replace("0.0.0.0", "127.0.0.1") for word in web["args"])
    assert (serve, worker["args"]) == ("serve", ["worker"])
    token = plane.request("POST", "/api/v1/namespaces/tools/serviceaccounts/kubefit-syncer/token", {"spec": {}})
    config = json.loads(plane.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = token["status"]["token"]
    (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))
    service = Service(tmp_path, *options, env=settings_of(web) | secret | {"KUBECONFIG": str(kubeconfig)})
    service.run(*container_of(objects["Job", "kubefit-migration"])["args"], check=True)

    with service:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert service.get(web[probe]["httpGet"]["path"], headers={"Host": "10.1.2.3:8000"}).status_code == 200
        service.add_worker()
        until(lambda: not service.run(*worker["readinessProbe"]["exec"]["command"][1:]).returncode, "a ready worker")
        synced = service.run(*(word for word in syncer["args"] if word != "--watch"), check=True)
        assert "forbidden" not in synced.stderr.lower()
        client = Client(service.url, service.make_token("ada"))
        assert client.cluster("local")["objects"]["Deployment"] == 3
        assert client.ask("apps", load.small())["verdict"] == "yes"
