import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.machines import koordinator_node, trainer
from tests.browser.steps import ask, expect_verdict, figures, follow, section, table
from tests.builders import deployment, node, pod

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = """"'></textarea></title><i id=markup>{{ 7|add:7 }}</i>"""


def device(page, name):
    return " ".join(page.get_by_role("article", name=name).inner_text().split())


def test_a_cluster_is_stored_grown_and_deleted(page, service):
    page.goto("clusters/")
    page.get_by_label("Name").fill("Pages")
    page.get_by_label("Snapshot").set_input_files(EXAMPLES / "cluster.yaml")
    page.get_by_role("button", name="Store").click()
    expect(page.get_by_role("alert")).to_contain_text('"Pages" is not a valid name')
    expect(page.get_by_label("Name")).to_be_focused()
    page.get_by_label("Name").fill("pages-stored")
    page.keyboard.press("Enter")
    expect(page.locator(".facts")).to_contain_text("7 nodes")

    page.get_by_label("Group name").fill("spare")
    page.get_by_label("Count").fill("2")
    page.get_by_label("Resources", exact=True).fill("cpu=8, memory=32Gi")
    page.get_by_role("button", name="Add nodes").click()
    expect(page.get_by_text("+ added")).to_have_count(2)
    page.get_by_role("button", name="Remove spare").click()
    expect(page.get_by_text("+ added")).to_have_count(0)

    follow(page, "small-a")
    assert [row[0] for row in table(page, "Pods")] == ["search/api-7xk2p"]
    follow(page, "What if it is drained?")
    ask(page)
    expect_verdict(page, "Fits")
    assert table(page, "Scenarios")[0][:3] == ["small-a", "Fits", "1"]

    follow(page, "pages-stored")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Clusters")
    assert service.get("clusters/pages-stored/").status_code == 404


def test_shared_gpus_are_drawn_in_the_job_and_in_the_cluster(page, service):
    service.put("clusters/pages-gpus/", data=(EXAMPLES / "gpu-share/cluster.yaml").read_bytes()).raise_for_status()
    job = service.ask("apps", cluster="pages-gpus", apps=(EXAMPLES / "gpu-share/apps.yaml").read_text())
    page.goto(job["url"])
    shown, gpu = figures(page, "Utilisation"), job["report"]["gpu"]
    assert {name.lower(): float(text) for name, text in shown.items()} == pytest.approx(
        {"gpus": 4, "idle": gpu["idle"], "stranded": gpu["stranded"]}, abs=0.01
    )

    follow(page, "gpu-1", section(page, "Nodes by zone"))
    assert device(page, "GPU 1").startswith("GPU 1 T4 In use Memory 10Gi of 16Gi default/inference-")
    follow(page, "As it is now in pages-gpus")
    assert device(page, "GPU 0") == "GPU 0 T4 In use Memory 10Gi of 16Gi default/notebook"
    assert device(page, "GPU 1") == "GPU 1 T4 Free Memory 0 of 16Gi"


def test_claimed_devices_are_drawn_with_their_holders(page, service):
    service.put("clusters/pages-dra/", data=(EXAMPLES / "dra/cluster.yaml").read_bytes()).raise_for_status()
    job = service.ask("apps", cluster="pages-dra", apps=(EXAMPLES / "dra/apps.yaml").read_text())
    page.goto(f"{job['url']}nodes/?node=h100-1")
    page.get_by_text("Its devices").click()
    expect(page.get_by_text("gpu.nvidia.com/h100-1/gpu-2")).to_be_visible()
    assert "default/trainer-" in device(page, "gpu-2")
    follow(page, "As it is now in pages-dra")
    assert device(page, "gpu-0").endswith("default/notebook")
    assert "Free" in device(page, "gpu-2")


def test_boards_and_disks_show_their_holders(page, service):
    def after(example, name):
        files = {field: (EXAMPLES / example / f"{field}.yaml").read_text() for field in ("cluster", "apps")}
        job = service.ask("apps", snapshot=files["cluster"], apps=files["apps"])
        page.goto(f"{job['url']}nodes/?node={name}")

    after("orin", "edge-1")
    assert device(page, "Board 1").startswith("Board 1 In use SoCs 2 of 3 1 3 4 default/perception-")
    assert device(page, "Board 1").endswith(" 1,3")
    after("open-local", "store-1")
    assert device(page, "pool").startswith("pool volume group In use Space 180Gi of 200Gi default/database-")
    assert sorted(device(page, disk).split()[3] for disk in ("/dev/vdb", "/dev/vdc")) == ["Free", "Full"]


def test_numa_cells_and_koordinators_devices_show_their_holders(page, service):
    (placement,) = service.get(
        service.ask("apps", snapshot=koordinator_node(), apps=trainer())["url"] + "placements/"
    ).json()["results"]
    template = trainer()["spec"]["template"]
    bound = pod("train-0", labels=template["metadata"]["labels"], annotations=placement["annotations"])
    bound["spec"] = template["spec"] | {"nodeName": "gpu-1"}
    service.put("clusters/pages-numa/", json=[*koordinator_node(), bound]).raise_for_status()

    page.goto("clusters/pages-numa/nodes/gpu-1/")
    assert device(page, "GPU 0") == "GPU 0 In use Compute, % 50 of 100 Memory 40Gi of 80Gi default/train-0 50%"
    assert device(page, "GPU 3") == "GPU 3 Unhealthy"
    assert device(page, "RDMA 0") == "RDMA 0 Free Share, % 0 of 100"
    assert device(page, "Cell 0").endswith("Reserved 0-1")
    held = section(page, "NUMA cells").locator(".held").all_inner_texts()
    cpuset = f"{held[0]}-{held[-1]}"
    assert f'"cpuset":"{cpuset}"' in placement["annotations"]["scheduling.koordinator.sh/resource-status"]
    expect(section(page, "NUMA cells")).to_contain_text(f"default/train-0 {cpuset}")


def test_markup_in_names_and_labels_stays_text(page, service):
    disks = json.dumps({"vgs": [{"name": MARKUP, "capacity": "1024", "requested": "0"}]})
    odd = node(
        "n1",
        zone=MARKUP,
        labels={MARKUP: MARKUP, "items": "x"},
        annotations={"simon/node-local-storage": disks},
        taints=[{"key": MARKUP, "effect": "PreferNoSchedule"}],
    )
    service.put("clusters/pages-markup/", json=[odd, node("n2", zone="b")]).raise_for_status()
    apps = [deployment("fits", 2, "1"), deployment("lost", 1, "1", nodeSelector={"disk": MARKUP})]
    compared = service.ask("compare", cluster="pages-markup", apps=apps, schedulers={MARKUP: "default", "b": "binpack"})
    pinned = deployment(nodeSelector={"items": "x"})
    drained = service.ask("drain", cluster="pages-markup", each="zone", apps=pinned)
    url = compared["url"]

    def check():
        seen = page.evaluate("[document.body.innerText, ...[...document.forms].flatMap(f => [...f]).map(e => e.value)]")
        assert any("<i id=markup>{{ 7|add:7 }}" in text for text in seen), page.url
        assert page.locator("#markup").count() == 0, page.url

    for address in (
        url,
        drained["url"],
        f"{url}nodes/",
        f"{url}nodes/?node=n1",
        f"{url}placements/?pods={MARKUP}",
        f"{url}placements/?workload={MARKUP}",
        f"{url}?pod={MARKUP}",
        "jobs/?cluster=pages-markup",
        f"jobs/?status={MARKUP}",
        "clusters/pages-markup/",
        "clusters/pages-markup/nodes/",
        "clusters/pages-markup/nodes/n1/",
        f"compare/?from={compared['id']}",
    ):
        page.goto(address)
        check()
    page.get_by_label("Namespace").fill(MARKUP)
    ask(page)
    expect(page.get_by_label("Namespace")).to_have_value(MARKUP)
    check()
