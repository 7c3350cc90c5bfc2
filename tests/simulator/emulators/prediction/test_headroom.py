import pytest

from tests.builders import deployment, node, pod, running, warned
from tests.simulator.emulators.prediction.asking import answer, group, predict

TAINT = [{"key": "batch", "effect": "NoSchedule"}]
ANY_TAINT = [{"operator": "Exists"}]
HALF = {"maxUtilization": {"cpu": 0.5}}


@pytest.mark.parametrize(
    ("other", "spec", "needed"),
    [
        pytest.param([node("big", 100)], {}, 0, id="an ordinary node counts"),
        pytest.param([node("big", 100, taints=TAINT)], {}, 3, id="tainted"),
        pytest.param([node("big", 100, taints=TAINT)], {"tolerations": ANY_TAINT}, 0, id="tainted and tolerated"),
        pytest.param([node("big", 100, unschedulable=True)], {}, 3, id="cordoned"),
        pytest.param([node("big", 100)], {"nodeSelector": {"pool": "a"}}, 3, id="not selected"),
        pytest.param([node("big", 100, "1Gi")], {"memory": "2Gi"}, 3, id="too small for any pod"),
        pytest.param([node("big", "10k", labels={"type": "virtual-kubelet"}, taints=TAINT)], {}, 3, id="virtual"),
        pytest.param([node("big", 100, taints=TAINT), pod("job", 100, on="big")], {}, 3, id="nor does its load count"),
    ],
)
def test_headroom_is_room_that_the_pods_can_use(other, spec, needed):
    labels = {"pool": "a"}
    report = predict([node(labels=labels), *other], deployment("web", 8, 1, **spec), group(labels=labels), **HALF)
    assert answer(report) == (needed, needed)
    assert warned(report, "maxUtilization", "big") is bool(needed)


def test_a_group_that_the_pods_cannot_use_adds_no_headroom():
    groups = group("cheap", 64, price=1, taints=TAINT), group("general", price=2)
    report = predict([node()], deployment("web", 4, 1), *groups, **HALF)
    assert report["prediction"]["nodes"] == {"cheap": 0, "general": 1}


def test_without_apps_the_running_pods_say_which_nodes_count():
    snapshot = [node(), node("big", 100, taints=TAINT), *running(deployment("old", 2, 2), "n1", "n1")]
    assert answer(predict(snapshot, None, **HALF)) == (1, 1)


def test_the_bound_allows_for_pods_that_go_to_a_node_that_does_not_count():
    virtual = node("virtual", "10k", "4Ti", labels={"type": "virtual-kubelet"}, taints=TAINT)
    burst = deployment("burst", 50, 1, tolerations=ANY_TAINT, nodeSelector={"type": "virtual-kubelet"})
    assert answer(predict([node(), virtual], [deployment("web", 4, 1), burst], **HALF)) == (1, 1)
