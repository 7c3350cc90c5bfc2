"""The question that is asked, and the change that is made, are the ones that the user meant."""

import json
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.browser.steps import ask, expect_verdict, figures, follow, press, section, upload
from tests.builders import deployment, node

POOLS = Path(__file__).parents[2] / "examples/pools"
APPS = yaml.dump(deployment("typed", 3, "2"))


def manifests(page):
    return page.get_by_label("Manifests", exact=True)


def heading(page):
    return page.get_by_role("heading", level=1)


def test_an_upload_replaces_the_preselected_cluster_unless_both_are_asked_for(page):
    page.goto("apps/?cluster=example")
    page.get_by_text("Paste or upload a snapshot").click()
    page.get_by_label("Upload files for Snapshot").set_input_files(upload("mine.yaml", yaml.dump(node("mine", cpu=2))))
    expect(page.get_by_text("This cluster is not used.")).to_be_visible()
    manifests(page).fill(APPS)
    page.get_by_label("Job labels").fill("team=shop")
    ask(page)
    expect_verdict(page, "1 of 3 pods")
    expect(heading(page)).to_contain_text("on its own snapshot")
    expect(page.locator(".facts")).to_contain_text("team=shop")

    follow(page, "Edit and ask again")
    page.get_by_label("Stored cluster").select_option("example")
    page.get_by_label("Keep the cluster chosen above").check()
    expect(page.get_by_text("This cluster is not used.")).to_be_hidden()
    ask(page)
    expect_verdict(page, "All 3 pods fit.")
    expect(heading(page)).to_contain_text("on example, with a snapshot's objects added")


def test_a_long_snapshot_outlasts_an_error_and_a_follow_up(page):
    dump = json.dumps([node(f"n{n}", cpu=2, labels={f"key-{key}": "x" * 60 for key in range(4000)}) for n in range(2)])
    page.goto("apps/")
    page.get_by_text("Paste or upload a snapshot").click()
    page.get_by_label("Upload files for Snapshot").set_input_files(upload("dump.json", dump))
    ask(page)
    expect(page.get_by_label("Use what was sent before")).to_be_checked()
    manifests(page).fill(APPS)
    ask(page)
    expect_verdict(page, "2 of 3 pods fit.")
    follow(page, "How many nodes would it take?")
    page.get_by_label("Name", exact=True).last.fill("more")
    page.get_by_label("Or copy a node").fill("n0")
    ask(page)
    expect_verdict(page, "There is a plan")
    assert figures(page, "The plan")["Nodes to add"] == "1"


def test_a_job_whose_cluster_is_gone_is_asked_again_on_its_own_snapshot(page, service):
    service.put("clusters/pages-gone/", json=node("n1", cpu=2)).raise_for_status()
    service.post("clusters/pages-gone/nodes/", json={"name": "spare", "like": "n1"}).raise_for_status()
    job = service.ask("apps", cluster="pages-gone", apps=APPS)
    service.delete("clusters/pages-gone/").raise_for_status()
    page.goto(f"apps/?from={job['id']}")
    expect(page.get_by_role("status")).to_contain_text("pages-gone has been deleted")
    ask(page)
    expect_verdict(page, "2 of 3 pods fit.")


def test_a_failed_scale_out_leads_to_a_plan_and_the_plan_to_a_scale_out_that_fits(page, service):
    workloads = [{"namespace": "search", "name": "api", "replicas": 40}]
    job = service.ask("horizontal", cluster="example", workloads=workloads)
    page.goto(f"horizontal/?from={job['id']}")
    follow(page, "Plan nodes")
    ask(page)
    expect_verdict(page, "There is a plan", "All 40 pods fit.")
    planned = figures(page, "The plan")["Nodes to add"]
    follow(page, "Deploy with these nodes")
    expect(page.get_by_label("Count")).to_have_value(planned)
    ask(page)
    expect_verdict(page, "All 40 pods fit.")
    assert int(planned) > 1


def test_apps_that_do_not_fit_lead_to_a_plan_with_nothing_typed(page, service):
    page.goto(service.ask("apps", snapshot=node("n1", cpu=4), apps=APPS)["url"])
    follow(page, "How many nodes would it take?")
    ask(page)
    expect_verdict(page, "There is a plan", "Add 1 node")


def test_a_consolidation_is_tried_as_a_drain(page, service):
    snapshot = [node("n1", cpu=32, labels={"pool": "a", "node.kubernetes.io/instance-type": "large"}), deployment()]
    types = [{"instanceType": "aws:m7i.*"}]
    asked = {"selector": {"pool": "a"}, "prices": {"large": 9}, "maxUtilization": {"cpu": 0.9}}
    job = service.ask("consolidate", snapshot=snapshot, nodeGroups=types, **asked)
    page.goto(job["url"])
    follow(page, "Try it as a drain")
    expect(page.get_by_label("By name")).to_have_value("n1")
    expect(page.get_by_label("Count")).to_have_value("1")
    expect(page.get_by_text("does not check the headroom")).to_be_visible()
    ask(page)
    expect_verdict(page, "Without n1, 1 pod moves")
    assert service.get(page.url).json()["report"]["drain"]["mode"] == "remove"


def test_a_link_to_a_cluster_that_is_gone_says_so(page):
    page.goto("drain/?cluster=gone")
    expect(page.get_by_text('There is no cluster named "gone".')).to_be_visible()


def test_a_new_shape_does_not_become_an_extra_node_in_silence(page, service):
    job = service.ask("upgrade", cluster="example", nodeGroups=[{"name": "next", "like": "large-a"}])
    page.goto(f"apps/?from={job['id']}")
    expect(page.get_by_text("“New node type” is now under “Extra nodes”. A group without a count")).to_be_visible()


@pytest.mark.parametrize("pool", ["karpenter", "labelled"])
def test_a_plan_from_the_clusters_own_pools_is_deployed_with_its_nodes(page, service, pool):
    labelled = node("n1", cpu=4, labels={"eks.amazonaws.com/nodegroup": "general"})
    snapshot = (POOLS / "cluster.yaml").read_text() if pool == "karpenter" else labelled
    job = service.ask("prediction", snapshot=snapshot, apps=(POOLS / "apps.yaml").read_text())
    page.goto(job["url"])
    follow(page, "Deploy with these nodes")
    counts = [int(field.input_value()) for field in page.get_by_label("Count").all()]
    assert sum(counts) == job["report"]["prediction"]["total"] > 1
    expect(page.get_by_text("given as a template")).to_have_count(int(pool == "karpenter"))
    ask(page)
    expect_verdict(page, "All 12 pods fit.")


def test_what_was_typed_goes_along_to_another_question(page):
    page.goto("capacity/?example")
    manifests(page).fill(APPS)
    page.get_by_label("Upload files for Manifests").set_input_files(upload("more.yaml", "# more"))
    page.get_by_label("Copies wanted").fill("2")
    follow(page, "Plan nodes")
    expect(page.get_by_role("status")).to_contain_text("Plan nodes has no place for “Copies wanted”")
    follow(page, "Count copies")
    expect(manifests(page)).to_have_value(f"{APPS}\n---\n# more")
    expect(page.locator(".error")).to_have_count(0)


def test_copies_are_counted_by_size(page, service):
    service.put("clusters/pages-size/", json=node("n1", cpu=8, memory="12Gi")).raise_for_status()
    page.goto("capacity/?cluster=pages-size")
    page.get_by_label("CPU request").fill("2")
    page.get_by_label("Memory request").fill("4Gi")
    ask(page)
    assert figures(page, "Capacity")["Copies that fit"] == "3"


def test_a_drained_pod_of_the_apps_is_explained_by_where_it_moves(page, service):
    snapshot = [node("large", cpu=16), node("small", cpu=4)]
    job = service.ask("drain", snapshot=snapshot, apps=deployment("web", 1, "2"), nodes=["large"])
    page.goto(f"{job['url']}?pod=default/web-0")
    page.reload()
    press(page, "Explain this pod")
    expect(page.get_by_role("heading", name="Goes to")).to_have_text("Goes to small")


def double_click(page, name):
    """Clicks again while the first request is under way."""
    with page.expect_navigation():
        page.get_by_role("button", name=name).evaluate("button => { button.click(); setTimeout(() => button.click()) }")


def test_a_double_click_does_it_once(page, service):
    service.put("clusters/pages-twice/", json=node("n1")).raise_for_status()
    page.goto("clusters/pages-twice/")
    page.get_by_label("Group name").fill("spare")
    page.get_by_label("Or copy a node").fill("n1")
    double_click(page, "Add nodes")
    expect(page.get_by_text("+ added")).to_have_count(1)

    page.goto("apps/?cluster=pages-twice")
    manifests(page).fill(APPS)
    double_click(page, "Get the answer")
    expect(section(page, "Verdict")).to_be_visible()
    assert len(service.get("jobs/?cluster=pages-twice").json()["results"]) == 1


def test_a_file_without_nodes_replaces_a_cluster_only_after_a_question(page, service):
    service.put("clusters/pages-wiped/", json=node("n1")).raise_for_status()
    page.goto("clusters/")
    page.get_by_label("Name").fill("pages/wiped")
    page.get_by_label("Snapshot").set_input_files(upload("apps.yaml", APPS))
    press(page, "Store")
    expect(page.get_by_role("alert")).to_contain_text("lower-case letters, digits")
    page.get_by_label("Name").fill("pages-wiped")
    press(page, "Store")
    expect(page.get_by_role("alert")).to_contain_text("This file has no nodes, and pages-wiped has 1 node.")
    assert service.get("clusters/pages-wiped/").json()["nodes"] == 1
    page.get_by_label("Yes, replace pages-wiped").check()
    press(page, "Store")
    expect(page.locator(".facts")).to_contain_text("0 nodes")


def test_nodes_that_cannot_be_what_was_meant_are_not_added(page):
    page.goto("clusters/example/")
    page.get_by_label("Group name").fill("spare")
    for count, resources, words in [
        ("1", "cpus=8, mem=32Gi", 'Resources: "cpus" is not a resource. Did you mean "cpu"?'),
        ("1", "cpu=8, memory=32", 'Resources: "32" is 32 bytes of memory. Did you mean "32Gi"?'),
        ("1", "cpu=8Gi, memory=32Gi", 'Resources: "8Gi" is a size in bytes. Give cpu in cores, such as 2 or 500m.'),
        ("0", "cpu=8, memory=32Gi", "Count: 0 would add no node. Give 1 or more."),
        ("1", "", "Give either the resources of each node, or a node to copy."),
    ]:
        page.get_by_label("Count").fill(count)
        page.get_by_label("Resources", exact=True).fill(resources)
        press(page, "Add nodes")
        expect(page.get_by_role("alert")).to_have_text(words)


def test_a_job_is_saved_as_a_check(page, service):
    service.put("clusters/pages-check/", json=node("n1", cpu=8)).raise_for_status()
    page.goto(service.ask("apps", cluster="pages-check", apps=APPS)["url"])
    page.get_by_role("button", name="Save as a check").click()
    for name in ("..", "pages-saved"):
        page.get_by_label("Name of the check").fill(name)
        press(page, "Save")
    expect(heading(page)).to_have_text("pages-saved on pages-check")
    expect_verdict(page, "fit")  # Until then the page reloads itself, and would do so in the next test.
    service.delete("checks/pages-saved/").raise_for_status()


@pytest.mark.parametrize(
    ("address", "words"),
    [("nothing/", "no page at this address"), ("jobs/1f0c/", "whole id of a job"), ("apps/?from=1f0c", "whole id")],
)
def test_a_bad_link_leads_to_a_page_of_ours(page, address, words):
    page.goto(address)
    expect(page.get_by_role("main")).to_contain_text(words)
