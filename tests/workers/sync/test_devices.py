from pathlib import Path

import pytest

from kubefit.simulator.manifests import read_manifests
from kubefit.workers.sync.client import KubernetesClient
from kubefit.workers.sync.snapshots import take_snapshot
from tests.builders import deploy, manifest, placed
from tests.conformance.control_plane import ApiError
from tests.dra_builders import claim, template

EXAMPLE = Path(__file__).parents[3] / "examples/dra"


def test_a_synced_cluster_has_its_devices_and_claims(live):
    objects = list(read_manifests((EXAMPLE / "cluster.yaml").read_bytes(), "example"))
    apps = list(read_manifests((EXAMPLE / "apps.yaml").read_bytes(), "example"))
    objects += [each for each in apps if each["kind"] == "ResourceClaimTemplate"]
    uids = {}
    for each in objects:
        for consumer in each.get("status", {}).get("reservedFor", ()):
            consumer["uid"] = uids[consumer["name"]]
        uids[each["metadata"]["name"]] = live.store.create(each)["metadata"]["uid"]
    try:
        snapshot = take_snapshot(KubernetesClient(live.kubeconfig()))
    finally:
        for each in objects:
            live.store.delete(each)
    report = deploy(snapshot, apps)
    assert (placed(report), report["refused"], report["complete"]) == (3, [], True)
    (pair,) = (each["devices"]["gpus"] for each in report["placements"] if "trainer" in each["pod"])
    assert [each["device"] for each in pair] == ["gpu-2", "gpu-3"]


@pytest.mark.parametrize("made", [claim, template])
def test_admin_access_is_refused_in_the_api_servers_words(live, made):
    with pytest.raises(ApiError) as raised:
        live.store.create(made("admin", adminAccess=True))
    (refused,) = deploy([manifest("Namespace", "default")], [made("admin", adminAccess=True)])["refused"]
    assert f"422: {refused['message']}" == str(raised.value)
