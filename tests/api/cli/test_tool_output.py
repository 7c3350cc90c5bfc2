"""Kustomizations, and the dumps and bundles of other tools, as files, folders and archives."""

import gzip
import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml

from kubefit.simulator import limits
from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.scrubbing import scrub
from tests.builders import deploy, deployment, node, placed, pod, warned
from tests.conformance.control_plane import ControlPlane, find_binary, has_binaries

ASK = "apps -f - --snapshot"
WEB = json.dumps(deployment("web", 9, cpu=1))
OLD, NEW = (
    pod("p", cpu, on="n1", namespace="shop", metadata={"resourceVersion": v}) for cpu, v in ((3, "9"), (1, "10"))
)
LOG = b'==== START logs for container main of pod shop/p ====\n{"kind": \xff\n---\nno newline'
LOG_END = b"==== END logs for container main of pod shop/p ====\n"


def bare(item):
    return {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}


def list_of(kind, *items):
    return {"apiVersion": "v1", "kind": f"{kind}List", "metadata": {}, "items": [*map(bare, items)] or None}


LISTS = [list_of("Node", node()), list_of("Event"), list_of("ReplicationController"), list_of("Pod", NEW)]
JSON_DUMP = "".join(json.dumps(part, indent=4) + "\n" for part in LISTS).encode() + LOG + LOG_END
YAML_DUMP = yaml.dump_all(LISTS).encode() + LOG + LOG_END
CLUSTER_INFO = {
    "nodes.json": LISTS[0],
    "shop/events.json": LISTS[1],
    "shop/replication-controllers.json": LISTS[2],
    "shop/pods.json": LISTS[3],
    "shop/p/logs.txt": LOG,
}
MUST_GATHER = {
    "image/cluster-scoped-resources/core/nodes/n1.yaml": node(),
    "image/cluster-scoped-resources/config.openshift.io/nodes.yaml": node("cluster")
    | {"apiVersion": "config.openshift.io/v1"},
    "image/namespaces/shop/core/pods.yaml": list_of("Pod", NEW),
    "image/namespaces/shop/pods/p/p.yaml": OLD,
    "image/namespaces/shop/pods/p/main/main/logs/current.json": LOG,
    "image/etcd_info/member_list.json": {"members": []},
    "image/monitoring/rules.json": b'{"cut": ',
}
SUPPORT_BUNDLE = {
    "version.yaml": {"apiVersion": "troubleshoot.sh/v1beta2", "kind": "SupportBundle"},
    "analysis.json": [{"name": "check"}],
    "cluster-resources/nodes.json": {"metadata": {}, "items": [bare(node())]},
    "cluster-resources/namespaces.json": {"metadata": {"name": "shop"}},
    "cluster-resources/pods/shop.json": [bare(NEW)],
    "cluster-resources/pods-errors.json": b"null",
    "cluster-resources/groups.json": [{"name": "apps", "versions": []}],
    "cluster-resources/auth-cani-list/shop.json": [{"verbs": ["get"]}],
    "cluster-resources/pods/logs/shop/p/main.log": LOG,
}


def encoded(name, content):
    return content if isinstance(content, bytes) else (yaml.dump if ".yaml" in name else json.dumps)(content).encode()


def as_folder(files):
    for name, content in files.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(encoded(name, content))


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"./bundle/{name}")
            member.size = len(data := encoded(name, content))
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def as_tar(files):
    Path("in").write_bytes(tar_of(files))


def as_tgz(files):
    Path("in").write_bytes(gzip.compress(tar_of(files)))


def as_zip(files):
    with zipfile.ZipFile("in", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, encoded(name, content))


@pytest.mark.parametrize("write", [as_folder, as_tar, as_tgz, as_zip])
@pytest.mark.parametrize("files", [CLUSTER_INFO, MUST_GATHER, SUPPORT_BUNDLE], ids=["dump", "must-gather", "bundle"])
def test_a_bundle_is_a_snapshot(report, files, write):
    write(files)
    answer = report(f"{ASK} in", WEB)
    assert (placed(answer), len(answer["nodes"])) == (3, 1)
    assert warned(answer, "only some namespaces")


@pytest.mark.parametrize(
    "dump",
    [JSON_DUMP, YAML_DUMP, gzip.compress(JSON_DUMP), JSON_DUMP.decode("latin-1").encode("utf-16"), tar_of(MUST_GATHER)],
    ids=["json", "yaml", "gzip", "utf-16", "archive"],
)
def test_a_dump_is_read_around_its_logs_and_keeps_its_warning_once_scrubbed(dump):
    answer = deploy([*map(scrub, read_manifests(dump, "dump"))], WEB)
    assert placed(answer) == 3
    assert warned(answer, "only some namespaces")


def test_a_bundle_that_could_not_collect_pods_gets_a_warning(report):
    as_folder(SUPPORT_BUNDLE | {"cluster-resources/pods-errors.json": {"other": "forbidden"}})
    assert warned(report(f"{ASK} in", WEB), "could not collect")


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(JSON_DUMP.removesuffix(LOG_END), id="in a log"),
        pytest.param(JSON_DUMP[:200], id="in a list"),
        pytest.param(yaml.dump_all(LISTS[:3]).encode(), id="between lists"),
        pytest.param(tar_of(CLUSTER_INFO)[:2048], id="a tar between files"),
        pytest.param(gzip.compress(tar_of(CLUSTER_INFO))[:-6], id="a gzipped tar"),
        pytest.param(tar_of(CLUSTER_INFO | {"shop/pods.json": b""}), id="an empty file"),
        pytest.param(tar_of(CLUSTER_INFO | {"z/replication-controllers.json": LISTS[2]}), id="a namespace"),
        pytest.param(tar_of(SUPPORT_BUNDLE | {"cluster-resources/pods/a.json": b'[{"a": '}), id="a bundle's file"),
        pytest.param(
            tar_of(MUST_GATHER | {"namespaces/a/core/pods.yaml": {"apiVersion": "v1", "items": [NEW]}}),
            id="a YAML list",
        ),
    ],
)
def test_a_cut_dump_is_refused(kubefit, data):
    Path("in").write_bytes(data)
    result = kubefit(f"{ASK} in", WEB)
    assert result.exit_code == 2
    assert "cut short" in result.stderr


@pytest.mark.parametrize("write", [as_tgz, as_zip])
@pytest.mark.parametrize(
    ("limit", "value", "more"),
    [
        pytest.param("MAX_BODY_BYTES", 50_000, {f"{n}.yaml": b" " * 30_000 for n in "ab"}, id="manifests"),
        pytest.param("MAX_BODY_BYTES", 50_000, {"a.json.gz": gzip.compress(b" " * 60_000)}, id="packed twice"),
        pytest.param("MAX_ARCHIVE_BYTES", 50_000, {"a.log": b" " * 60_000}, id="logs"),
        pytest.param("MAX_ARCHIVE_FILES", 3, {}, id="files"),
    ],
)
def test_an_archive_unpacks_within_limits(kubefit, monkeypatch, write, limit, value, more):
    monkeypatch.setattr(limits, limit, value)
    write(CLUSTER_INFO | more)
    result = kubefit(f"{ASK} in", WEB)
    assert result.exit_code == 2
    assert f"the limit of {value:,}" in result.stderr


@pytest.mark.skipif(not has_binaries(["etcd", "kube-apiserver", "kubectl"]), reason="needs Kubernetes' binaries")
def test_the_dumps_of_a_real_kubectl(report):
    with ControlPlane() as plane:
        plane.request("POST", "/api/v1/nodes", node())
        plane.request("POST", "/api/v1/namespaces/default/pods", pod(cpu=1, on="n1"))
        dump = [find_binary("kubectl"), f"--kubeconfig={plane.kubeconfig}", "--cache-dir=cache", "cluster-info", "dump"]
        for output in ("json", "yaml"):
            Path(f"{output}.txt").write_bytes(subprocess.check_output([*dump, "-A", "-o", output]))
            subprocess.check_output([*dump, "-A", "-o", output, "--output-directory", output])
    for path in ("json.txt", "yaml.txt", "json", "yaml"):
        answer = report(f"{ASK} {path}", WEB)
        assert (placed(answer), warned(answer, "only some namespaces")) == (3, False), path


KUSTOMIZATION = {"resources": ["web.yaml"], "replicas": [{"name": "web", "count": 50}]}
KUSTOMIZED = {"base/kustomization.yaml": KUSTOMIZATION, "base/web.yaml": deployment("web", 1, cpu=1)}
ON_A_NODE = "apps --node-group n,cpu=4,memory=16Gi -f"


@pytest.fixture
def kubectl(monkeypatch):
    found = shutil.which("kubectl", path=os.environ.get("KUBE_BIN")) or pytest.skip("needs kubectl")
    monkeypatch.setenv("PATH", os.path.dirname(found))


@pytest.mark.parametrize("path", ["in/base", "in/base/kustomization.yaml"])
def test_a_kustomization_is_built(report, kubectl, path):
    as_folder(KUSTOMIZED)
    assert report(f"{ON_A_NODE} {path}")["summary"].startswith("4 of 50 pods fit.")


def test_a_build_that_fails_is_an_error(kubefit, kubectl):
    as_folder({"kustomization.yaml": KUSTOMIZATION})
    assert "`kubectl kustomize in` failed: " in kubefit(f"{ON_A_NODE} in").stderr


@pytest.mark.parametrize(
    ("write", "files", "path", "command"),
    [
        pytest.param(as_folder, KUSTOMIZED, "in/base", "kubectl kustomize in/base", id="nothing to build it"),
        pytest.param(as_folder, KUSTOMIZED, "in", "kubectl kustomize in/base", id="further down"),
        pytest.param(as_tgz, KUSTOMIZED, "in", "kubectl kustomize bundle/base", id="in an archive"),
        pytest.param(as_folder, {"k.yaml": KUSTOMIZATION}, "in/k.yaml", "kubectl kustomize", id="by its content"),
        pytest.param(as_folder, {"Chart.yaml": {"name": "web"}}, "in", "helm template in", id="a chart"),
    ],
)
def test_sources_are_never_read_as_loose_files(kubefit, monkeypatch, write, files, path, command):
    monkeypatch.setenv("PATH", "")
    write(files)
    result = kubefit(f"{ON_A_NODE} {path}")
    assert result.exit_code == 2
    assert command in result.stderr


def test_a_kustomization_of_flux_is_an_ordinary_object(report):
    flux = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "web"}}
    as_folder({"kustomization.yaml": flux, "web.yaml": deployment()})
    assert placed(report(f"{ON_A_NODE} in")) == 1
