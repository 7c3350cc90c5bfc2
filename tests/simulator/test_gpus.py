import pytest

from tests.builders import ask, deploy, deployment, manifest, node, pod
from tests.device_builders import gpu, gpu_node

NVIDIA = "nvidia.com/gpu"


def test_a_cluster_without_gpus_has_no_figure():
    assert "gpu" not in deploy(node(more={NVIDIA: "0"}), pod(annotations=gpu(1)))


@pytest.mark.parametrize(
    ("snapshot", "apps", "figures"),
    [
        pytest.param(gpu_node(gib=16), pod(cpu=1), (2, 2, 0), id="with no GPU pod nothing is stranded"),
        pytest.param(gpu_node(gib=16), pod(annotations=gpu(12)), (2, 1.25, 0.25), id="a remnant too small"),
        pytest.param(gpu_node(cpu=4), pod(cpu=3, annotations=gpu(milli=500)), (2, 1.5, 1.5), id="no cpu beside it"),
        pytest.param(
            [gpu_node(model="T4"), gpu_node("n2", model="V100")],
            pod(annotations=gpu(milli=1000, models="T4")),
            (4, 3, 2),
            id="an unwanted model",
        ),
        pytest.param(
            gpu_node(),
            [deployment("small", 3, annotations=gpu(milli=200)), pod(annotations=gpu(milli=1000, count=2))],
            (2, 1.4, 0.35),
            id="weighted by pods, the unplaced too",
        ),
        pytest.param(
            [node("n1", more={NVIDIA: "4"}), node("n2", more={NVIDIA: "8"})],
            deployment("train", 5, limits={NVIDIA: "3"}),
            (12, 3, 3),
            id="whole cards",
        ),
    ],
)
def test_idle_and_stranded(snapshot, apps, figures):
    assert deploy(snapshot, apps)["gpu"] == dict(zip(("total", "idle", "stranded"), figures, strict=True))


def test_a_drained_node_is_not_idle():
    assert ask("drain", [gpu_node(), gpu_node("n2", 4)], nodes=["n2"])["gpu"] == {"total": 2, "idle": 2, "stranded": 0}


@pytest.mark.parametrize(
    ("limits", "scheduler", "figures"),
    [
        ({"koordinator.sh/gpu": "60"}, None, (1.4, 0.4)),
        ({"koordinator.sh/gpu-memory": "12Gi"}, None, (1.25, 0.25)),
        ({NVIDIA: "1"}, "koordinator", (1, 0)),
        ({NVIDIA: "1"}, "default", (1, 0)),
    ],
)
def test_koordinators_healthy_cards_count_once(limits, scheduler, figures):
    card = {
        "koordinator.sh/gpu-core": "100",
        "koordinator.sh/gpu-memory-ratio": "100",
        "koordinator.sh/gpu-memory": "16Gi",
    }
    cards = [{"type": "gpu", "minor": minor, "health": minor < 2, "resources": card} for minor in range(3)]
    device = manifest("Device", "n1", spec={"devices": cards}) | {"apiVersion": "scheduling.koordinator.sh/v1alpha1"}
    host = node(more={NVIDIA: "2", "koordinator.sh/gpu": "200", "koordinator.sh/gpu-memory": "32Gi"})
    report = deploy([host, device], pod(limits=limits), scheduler=scheduler)
    assert report["gpu"] == {"total": 2, "idle": figures[0], "stranded": figures[1]}
