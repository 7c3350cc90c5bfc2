"""Other projects' manifests and dumps, where a copy lies beside the repository."""

from pathlib import Path

import pytest

from tests.builders import deploy, manifest, node, placed, pod

MANIFESTS = Path(__file__).parents[4] / "shared" / "data" / "manifests"
ROOMY = [node(f"n{index}", 64, "256Gi", labels={"kubernetes.io/os": "linux"}) for index in range(3)]
CLASSES = [manifest("StorageClass", name, provisioner="example.com") for name in ("default", "standard")]
CLASSES[0]["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}

pytestmark = pytest.mark.skipif(not MANIFESTS.is_dir(), reason="there is no ../shared/data/manifests")


def text(name):
    return (MANIFESTS / name).read_text()


@pytest.mark.parametrize(
    ("name", "desired", "unmodelled"),
    [
        ("online-boutique.yaml", 12, []),
        ("argocd-ha.yaml", 14, []),
        ("kube-prometheus.yaml", 6 + 3 + 3 + 2, []),
        ("cassandra.yaml", 3, []),
        ("nvidia-device-plugin.yaml", 3, []),
        ("monitoring-statefulsets.json", 2, []),
    ],
)
def test_what_each_app_asks_for(name, desired, unmodelled):
    report = deploy([*ROOMY, *CLASSES], text(name))
    assert report["refused"] == []
    assert sum(each["desired"] for each in report["workloads"]) == placed(report) == desired
    assert [each["object"].partition("/")[0] for each in report["unmodelled"]] == unmodelled


def test_pods_with_claims_do_not_fit_without_devices():
    report = deploy(ROOMY, text("dra-shared-gpu.yaml"))
    assert (report["verdict"], report["refused"], placed(report)) == ("no", [], 0)


def test_a_leader_and_its_worker_each_need_eight_gpus():
    (vllm,) = deploy(ROOMY, text("vllm-leaderworkerset.yaml"))["workloads"]
    sizes = [(each["name"], each["desired"], each["requests"]["nvidia.com/gpu"]) for each in vllm["podSets"]]
    assert sizes == [("leader", 2, 8), ("worker", 2, 8)]


def test_the_boutique_fits_on_openshifts_workers():
    report = deploy(text("openshift-nodes.json"), text("online-boutique.yaml"))
    assert (report["fits"], len(report["placements"])) == (True, 12)
    assert sum(each["utilization"]["pods"]["after"] > 0 for each in report["nodes"]) == 3


def test_a_dump_with_static_finished_and_pending_pods():
    report = deploy([text("minikube-nodes.yaml"), text("minikube-pods.yaml")], pod())
    assert report["fits"]
    assert report["utilization"]["pods"]["before"] + len(report["pending"]) == 19
