import time
from datetime import UTC, datetime

import pytest

from kubefit.simulator.kinds import all_kinds
from kubefit.workers.sync import KubernetesClient, Mirror, take_snapshot
from tests.conformance.control_plane import wait_until


def names(mirror, kind="Node"):
    return {manifest["metadata"]["name"] for manifest in mirror.snapshot() if manifest["kind"] == kind}


def taken_at(mirror):
    return datetime.fromisoformat(mirror.snapshot()[-1]["takenAt"])


def test_changes_arrive_and_the_copy_equals_a_fresh_one(live, cable):
    api = KubernetesClient(live.kubeconfig(port=cable.port))
    with Mirror(api) as mirror:
        snapshots = mirror.snapshots(interval=0)
        before = next(snapshots)[:-1]
        live.store.create(live.node("joined"))
        assert [manifest["metadata"]["name"] for manifest in next(snapshots)[:-1] if manifest not in before] == [
            "joined"
        ]
        live.plane.request("PATCH", "/api/v1/nodes/joined", {"spec": {"unschedulable": True}})
        fresh = take_snapshot(api)[:-1]
        wait_until(lambda: mirror.snapshot()[:-1] == fresh, "the cordon")
        live.store.delete(live.node("joined"))
        wait_until(lambda: mirror.snapshot()[:-1] == before, "the node to go")


@pytest.mark.parametrize("compacted", [False, True], ids=["resumed", "410 Gone"])
def test_what_changed_during_a_disconnection_is_caught_up(live, cable, caplog, compacted):
    live.store.create(live.node("leaving"))
    with Mirror(KubernetesClient(live.kubeconfig(port=cable.port))) as mirror:
        cable.unplug()
        unplugged_at = datetime.now(UTC)
        wait_until(lambda: taken_at(mirror) < unplugged_at, "the copy to admit its age")
        live.store.delete(live.node("leaving"))
        live.store.create(live.node("joining"))
        if compacted:
            live.plane.compact()
        assert {"leaving", "joining"} & names(mirror) == {"leaving"}
        cable.plugged = True
        wait_until(lambda: {"leaving", "joining"} & names(mirror) == {"joining"}, "the missed changes")
        wait_until(lambda: taken_at(mirror) > unplugged_at, "the copy to be current")
    live.store.delete(live.node("joining"))
    assert "The copy is falling behind" in caplog.text


def test_rights_and_kinds_that_come_and_go_are_noticed(live, cable):
    account, token = live.account(without={"deployments"}, verbs=["list"])
    with Mirror(KubernetesClient(live.kubeconfig(token, cable.port)), recheck=1) as mirror:
        assert mirror.snapshot()[-1]["forbidden"] == ["Deployment"]
        live.install(all_kinds()["VerticalPodAutoscaler"], "v1")
        revoked_at = time.monotonic()
        live.grant(account, without={"statefulsets"}, verbs=["list"])
        wait_until(lambda: not names(mirror, "StatefulSet"), "the lost right")
        assert time.monotonic() - revoked_at >= 1, "one refusal is not believed"
        wait_until(lambda: names(mirror, "Deployment") and names(mirror, "VerticalPodAutoscaler"), "the new kinds")
        assert mirror.snapshot()[-1]["forbidden"] == ["StatefulSet"]
