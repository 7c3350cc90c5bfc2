"""What the recorded suites leave out: batches, pending reservations, expiry, host ports and the reports."""

import pytest

from kubefit.scheduling.errors import InputError
from tests.builders import HOST, container, deployment, manifest, node, nodes_by_pod, placed, pod, pod_spec, warned
from tests.koordinator_builders import (
    GPU,
    LSR,
    NVIDIA,
    S,
    assignments,
    card,
    cpus_held,
    cpusets,
    described,
    gpus_held,
    inside,
    machine,
    minors,
    notes,
    place,
    reasons,
    reservation,
)

WEB = {"app": "web"}
DEMANDS = notes(reservation_affinity={})


@pytest.mark.parametrize(("name", "count"), [("web", 4), ("other", 1)])
def test_only_owners_get_the_room(name, count):
    assert placed(place([node(), reservation(cpu=3, on="n1")], deployment(name, 5, 1))) == count


def test_owners_go_to_the_reservation_until_it_is_full():
    snapshot = node("n1"), node("n2", 64), reservation(on="n1", allocatePolicy="Restricted")
    report = place(snapshot, deployment("web", 3, 1))
    assert (assignments(report), list(nodes_by_pod(report).values())) == (["r1", "r1", None], ["n1", "n1", "n2"])


def test_what_owners_use_is_not_charged_twice():
    report = place([node(), reservation(cpu=3, on="n1")], [deployment("web", 2, 1), deployment("other", 2, 1)])
    assert [each["placed"] for each in report["workloads"]] == [2, 1]
    assert report["utilization"]["cpu"] == {"allocatable": 4000, "before": 3000, "after": 4000}


def test_an_allocate_once_reservation_frees_the_rest_for_pods_that_waited():
    apps = deployment("other", 2, 1), deployment("web", 2, 1)
    report = place([node(), reservation(cpu=4, on="n1", allocateOnce=True)], apps)
    assert (report["fits"], assignments(report)) == (True, ["r1", None, None, None])


def test_an_allocate_once_reservation_that_has_its_pod_holds_nothing():
    snapshot = node(), reservation(cpu=4, on="n1", allocateOnce=True), pod("old", 1, on="n1", annotations=inside("r1"))
    assert placed(place(snapshot, deployment("other", 4, 1))) == 3


def test_a_rollout_gives_the_room_back_to_the_reservation():
    app = deployment("web", 2, 1, annotations=DEMANDS, spec={"strategy": {"type": "Recreate"}})
    old = [pod(f"old-{n}", 1, on="n1", labels=WEB, annotations=inside("r1")) for n in range(2)]
    report = place([node(), app, old, reservation(on="n1", allocatePolicy="Restricted")], app, restart=True)
    assert (assignments(report), report["utilization"]["cpu"]["after"]) == (["r1", "r1"], 2000)


def test_an_object_owner_tells_replicas_apart():
    held = reservation(on="n1", owners=[{"object": {"namespace": "default", "name": "web-1"}}])
    assert assignments(place([node(), held], deployment("web", 3, "500m"))) == [None, "r1", None]


@pytest.mark.parametrize(
    "fields", [{"unschedulable": True}, {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}]
)
def test_a_closed_reservation_holds_its_room_and_matches_no_pod(fields):
    assert placed(place([node(), reservation(cpu=3, on="n1", **fields)], deployment("web", 4, 1))) == 1


def test_ties_go_to_the_lowest_name():
    snapshot = node(cpu=8), reservation("b", on="n1"), reservation("a", on="n1")
    assert assignments(place(snapshot, pod(cpu=1, labels=WEB))) == ["a"]
    first = {S + "reservation-order": "1"}
    snapshot = node("n2"), node("n1"), reservation("a", on="n2", labels=first), reservation("b", on="n1", labels=first)
    assert nodes_by_pod(place(snapshot, pod(cpu=1, labels=WEB))) == {"p": "n1"}


@pytest.mark.parametrize(
    ("held", "annotations", "reason"),
    [
        ([], DEMANDS, "node(s) no reservations match reservation affinity"),
        (
            reservation(cpu=1, on="n1", allocatePolicy="Restricted"),
            DEMANDS,
            "node(s) no reservation(s) to meet the req",
        ),
        ([], {S + "reservation-affinity": "{"}, "invalid ReservationAffinity annotation, err: "),
    ],
)
def test_a_demand_that_cannot_be_met(held, annotations, reason):
    [found] = reasons(place([node(), held], pod(cpu=2, labels=WEB, annotations=annotations)))
    assert found.startswith(reason)


def test_a_host_port_is_held_for_one_owner():
    ports = [container(cpu=1, ports=[{"containerPort": 80, "hostPort": 80}])]
    snapshot = node(), reservation(on="n1", template={"spec": {"containers": ports}})
    assert placed(place(snapshot, deployment("other", 1, containers=ports))) == 0
    assert assignments(place(snapshot, deployment("web", 2, containers=ports))) == ["r1"]


def test_a_reserve_pod_takes_a_slot_and_is_seen_by_affinity():
    assert placed(place([node(pods=2), reservation(on="n1")], deployment("other", 2))) == 1
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"tier": "db"}}}
    shy = pod(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    assert not place([node(), reservation(on="n1", labels={"tier": "db"})], shy)["fits"]


def test_a_reservation_is_never_a_victim_and_neither_helps_one_inside_it():
    snapshot = node(), reservation(cpu=4, on="n1"), pod("old", 2, on="n1", annotations=inside("r1"))
    report = place(snapshot, pod(cpu=1, priority=9))
    assert report["preempted"] == []
    assert "node(s) preemption failed due to insufficient resources" in report["workloads"][0]["message"]


def test_a_pending_reservation_is_scheduled_and_keeps_its_devices_and_cpus_for_its_owner():
    template = {"metadata": {"labels": LSR}, "spec": pod_spec(4, more={NVIDIA: 1})}
    snapshot = machine("n1", [card(0), card(1)]), reservation(template=template)
    apps = [deployment(name, 2 if name == "other" else 1, 2, more={GPU: 100}, labels=LSR) for name in ("other", "web")]
    report = place(snapshot, apps)
    assert [each["workload"].rpartition("/")[2] for each in report["placements"]] == ["r1", "other", "web"]
    assert (minors(report), cpusets(report)) == ([[0], [1], [0]], ["0-3", "8-9", "0-1"])


@pytest.mark.parametrize("once", [False, True])
def test_a_reservation_among_the_apps_is_placed_in_its_turn(once):
    quota = manifest("ResourceQuota", "q", spec={"hard": {"requests.cpu": 3}})
    report = place([node(), quota], [reservation(cpu=4, allocateOnce=once), deployment("web", 1, 3)], scheduler=None)
    assert (report["fits"], assignments(report)) == (True, [None, "r1"])
    assert [(each["kind"], each["placed"]) for each in report["workloads"]] == [("Reservation", 1), ("Deployment", 1)]


def test_applying_a_reservation_again_changes_nothing():
    report = place([node(), reservation(cpu=3, on="n1")], reservation(cpu=3))
    assert (report["fits"], report["placements"], report["utilization"]["cpu"]["after"]) == (True, [], 3000)


def test_a_pod_that_demands_a_reservation_waits_for_it():
    report = place(node(), [deployment("web", 1, 1, annotations=DEMANDS), reservation()])
    assert assignments(report) == [None, "r1"]


def test_a_pending_reservation_neither_preempts_nor_uses_another():
    important = reservation("r2", template={"metadata": {"labels": WEB}, "spec": pod_spec(2, priority=9)})
    report = place([node(), reservation(on="n1"), pod("old", 2, on="n1"), important], pod())
    assert ([each["pod"] for each in report["pending"]], report["preempted"]) == (["default/r2"], [])


def test_a_pending_reservation_is_pinned_and_minds_the_policies_on_its_node():
    pinned = reservation("r2", template={"spec": pod_spec(1, nodeName="n1")})
    assert nodes_by_pod(place([node("n1"), node("n2", 64)], pinned)) == {"r2": "n1"}
    report = place([node("n1"), node("n2"), reservation(on="n1", allocatePolicy="Aligned")], pinned)
    assert report["workloads"][0]["reasons"] == {
        "node(s) reservation allocate policy conflict": 1,
        "node(s) didn't match the nodeName specified by reservation": 1,
    }


def test_a_waiting_reservation_holds_only_its_cpus_and_devices():
    waiting = reservation(cpu=16, on="n1", status={"phase": "Waiting"}, annotations=cpus_held("0-3") | gpus_held(0))
    report = place([machine("n1", [card(0), card(1)]), waiting], pod(cpu=2, more={GPU: 100}, labels=LSR | WEB))
    assert (cpusets(report), minors(report), assignments(report)) == (["8-9"], [[1]], [None])


@pytest.mark.parametrize(
    ("fields", "holds"),
    [
        pytest.param({"status": {"phase": "Failed"}}, False, id="failed"),
        pytest.param({"status": {"phase": "Succeeded"}}, False, id="succeeded"),
        pytest.param({}, False, id="a day by default"),
        pytest.param({"ttl": "47h59m"}, False, id="ttl over"),
        pytest.param({"ttl": "48h1m"}, True, id="ttl not over"),
        pytest.param({"ttl": "0s"}, True, id="for ever"),
        pytest.param({"expires": "2001-01-02T00:00:00Z", "ttl": "99h"}, False, id="expires passed"),
        pytest.param({"expires": "2001-01-04T00:00:00Z"}, True, id="the wall clock is not read"),
    ],
)
def test_expiry_goes_by_the_phase_and_the_snapshots_own_times(fields, holds):
    held = reservation(cpu=4, on="n1", metadata={"creationTimestamp": "2001-01-01T00:00:00Z"}, **fields)
    report = place([node(), held, pod("old", on="n1", status={"startTime": "2001-01-03T00:00:00Z"})], pod(cpu=1))
    assert report["fits"] is not holds
    assert warned(report, "Reservation/r1", "expired") is (not holds and "status" not in fields)


@pytest.mark.parametrize("fields", [{"ttl": "1 day"}, {"expires": "soon"}, {"allocatePolicy": "restricted"}])
def test_a_malformed_reservation_is_bad_input(fields):
    with pytest.raises(InputError, match=f"Reservation r1: spec.*{next(iter(fields))}"):
        place([node(), reservation(**fields)], pod())


def test_a_reservation_written_without_a_uid_is_known_by_name():
    held = reservation(on="n1", allocatePolicy="Restricted", metadata={"uid": None})
    assert assignments(place([node(), held], deployment("web", 3, 1))) == ["r1", "r1", None]


def test_without_the_plugin_the_room_is_held_for_nobody():
    report = place([node(), reservation(cpu=3, on="n1")], deployment("web", 4, 1), scheduler="default")
    assert (placed(report), report["complete"]) == (1, False)
    assert [each["object"] for each in report["unmodelled"]] == ["Reservation/r1"]


def test_the_node_lists_its_reservations():
    snapshot = [node(), reservation(on="n1"), pod("old", "500m", "1Gi", on="n1", annotations=inside("r1"))]
    amounts = {"allocatable": {"cpu": "2"}, "allocated": {"cpu": "500m"}}
    policy = {"allocatePolicy": "", "allocateOnce": False}
    assert described(snapshot)["reservations"] == [{"name": "r1", **policy, **amounts, "pods": ["default/old"]}]
