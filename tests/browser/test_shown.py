"""What the pages show is what the cluster or the report has, at any width."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from kubefit.simulator.schema.questions import QUESTIONS
from tests.browser.machines import koordinator_node, trainer
from tests.browser.steps import figures, follow, section, table
from tests.builders import deployment, manifest, node, pod, running

EXAMPLES = Path(__file__).parents[2] / "examples"
LONG = "ip-10-20-30-117.eu-west-1.compute.internal"
CLUSTER = "clusters/pages-shown/"


@pytest.fixture(scope="module")
def job(service):
    """Two nodes are out of service, two vendors have GPUs, and one group's name begins with the other's."""
    workload = deployment("recommendations", 1, "3", namespace="personalisation")
    snapshot = [
        node(LONG, zone="a", more={"nvidia.com/gpu": "1", "amd.com/gpu": "1", "example.com/fpga": "1"}),
        node("closed", zone="a", unschedulable=True),
        node("down", zone="a", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]),
        *running(workload, LONG),
    ]
    service.put(CLUSTER, json=snapshot).raise_for_status()
    groups = [{"name": name, "resources": {"cpu": "2", "memory": "8Gi"}} for name in ("spare", "spare-large")]
    service.post(f"{CLUSTER}nodes/", json=groups).raise_for_status()
    return service.ask("apps", cluster="pages-shown", apps=[deployment("web", 2, "1"), deployment("db", 1, "1")])


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    return [line.split(",")[0] for line in download.value.path().read_text().splitlines()[1:]]


def test_the_home_page_has_every_question_under_a_goal(page):
    page.goto("")
    questions = page.get_by_role("navigation", name="Questions")
    assert sorted(questions.locator("a b").all_inner_texts()) == sorted(spec.title for spec in QUESTIONS.values())
    expect(questions.get_by_role("group", name="Maintain nodes")).to_contain_text("Drain")


def test_the_map_tells_states_and_resources_apart(page, job):
    for url in (CLUSTER, job["url"]):
        page.goto(url)
        nodes = section(page, "Nodes by zone")
        expect(nodes).to_contain_text("3 nodes, 1 cordoned, 1 unreachable")
        assert nodes.locator(".tile .status").all_inner_texts() == ["Cordoned", "Unreachable"]
        assert {"nvidia.com/gpu", "amd.com/gpu", "fpga"} < {*nodes.locator(".switch a").all_inner_texts()}
    follow(page, "closed", nodes)
    expect(page.get_by_role("heading", level=1)).to_have_text("closed Cordoned")


def test_the_map_names_devices_by_their_class_and_keeps_a_percentage_on_one_line(page, service):
    snapshot, apps = ((EXAMPLES / "dra" / name).read_text() for name in ("cluster.yaml", "apps.yaml"))
    page.goto(service.ask("apps", snapshot=snapshot, apps=apps)["url"])
    lines = section(page, "Nodes by zone").get_by_role("link", name="l4-1").locator(".line")
    assert lines.last.locator("> span").all_inner_texts() == ["gpu.nvidia.com", "", "100%"]
    assert lines.last.locator("> span").last.bounding_box()["height"] < 20


def test_simulated_nodes_are_counted_and_listed_apart(page, job):
    page.goto(CLUSTER)
    expect(page.locator(".facts")).to_contain_text("5 nodes, 2 of them simulated")
    expect(section(page, "In the snapshot")).to_contain_text("Node 3")
    follow(page, "spare", section(page, "Simulated nodes"))
    assert [row[0] for row in table(page, "1 node of the group spare")] == ["spare-0 + added"]
    follow(page, "All nodes")
    assert len(section(page, "5 nodes").get_by_title("Sort by").all()) == 6


def test_the_csv_has_the_rows_of_the_list(page, job):
    page.goto(job["url"])
    follow(page, "default/web", section(page, "Workloads"))
    assert downloaded(page) == ["default/web-0", "default/web-1"]
    page.goto(f"{page.url}&pods=WEB-1")
    assert downloaded(page) == ["default/web-1"]
    page.goto(f"{job['url']}nodes/?nodes=cordoned")
    assert downloaded(page) == ["closed"]


def test_sorting_goes_back_to_the_first_page(page, service):
    snapshot = [*(node(f"n{index}") for index in range(101)), pod(memory="1Gi", on="n100")]
    service.put("clusters/pages-sorted/", json=snapshot).raise_for_status()
    page.goto("clusters/pages-sorted/nodes/?nodes=n&nodes-page=2")
    follow(page, "memory")
    assert table(page, "101 nodes")[0][0] == "n100"
    expect(page.get_by_role("searchbox")).to_have_value("n")


def test_a_jobs_node_has_its_numa_cells_and_reservations(page, service):
    spec = {"template": {"spec": pod(cpu="2")["spec"]}, "owners": [{"labelSelector": {"matchLabels": {"app": "db"}}}]}
    reservation = manifest("Reservation", "for-db", spec=spec) | {"apiVersion": "scheduling.koordinator.sh/v1alpha1"}
    asked = service.ask("apps", snapshot=[*koordinator_node(), reservation], apps=trainer())
    page.goto(f"{asked['url']}nodes/?node=gpu-1")
    expect(section(page, "NUMA cells")).to_contain_text("default/train-0")
    expect(section(page, "Reservations")).to_contain_text("for-db")


def test_the_possible_saving_is_a_share_of_the_plan(page, service):
    # The full node holds none of these, so the spread allows one on each new node. The bound does not see that.
    rule = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}
    group = {"name": "spare", "resources": {"cpu": "8", "memory": "8Gi"}}
    apps = deployment("web", 4, "1", topologySpreadConstraints=[rule])
    asked = service.ask("prediction", snapshot=node(cpu="100m"), apps=apps, nodeGroups=[group])
    page.goto(asked["url"])
    assert figures(page, "The plan") == {"Nodes to add": "4", "Lower bound": "1", "Room to improve": "75.0%"}


def test_a_phone_hides_no_answer_and_breaks_no_word(open_page, service, job):
    drain = service.ask("drain", cluster="pages-shown", nodes=[LONG])
    schedulers = {"default": "default", "binpack": "binpack"}
    compare = service.ask("compare", cluster="pages-shown", apps=deployment(cpu="1"), schedulers=schedulers)
    taint = {"key": "workloads.platform.internal.example.com/dedicated", "value": "batch", "effect": "NoSchedule"}
    picky = deployment(nodeSelector={taint["key"]: "analytics"})
    before, after = (service.ask("apps", snapshot=node(taints=own), apps=picky) for own in ([], [taint]))
    page = open_page(viewport={"width": 390, "height": 800})
    lists = f"{job['url']}placements/", "jobs/", f"{CLUSTER}nodes/{LONG}/"
    for url in (drain["url"], compare["url"], *lists, before["url"], f"{after['url']}diff/?against={before['id']}"):
        page.goto(url)
        assert page.evaluate(WORDS_CUT) == [], url


# The words that end beyond the screen, or are spread over two lines.
WORDS_CUT = """() => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const range = document.createRange(), cut = [];
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      const boxes = range.getClientRects();
      if (boxes.length > 1 || boxes[0]?.right > innerWidth) cut.push(word[0]);
    }
  }
  return cut;
}"""


@pytest.mark.parametrize("kind", ["prediction", "upgrade"])
def test_a_forms_labels_take_one_line_and_its_hints_have_room(page, kind):
    page.goto(f"{kind}/")
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    too_tall = "(all, most) => all.filter(one => one.offsetHeight > most).map(one => one.textContent)"
    assert page.locator(".field:not(.choices) > label").evaluate_all(too_tall, 25) == []
    assert page.locator(".field .hint").evaluate_all(too_tall, 65) == []


def test_an_upgrade_takes_one_type_of_node(page):
    page.goto("apps/")
    page.get_by_role("button", name="Add a node group").click()
    for row, name in zip(page.get_by_label("Name", exact=True).all(), ("first", "second"), strict=True):
        row.fill(name)
    follow(page, "Upgrade nodes")
    expect(page.get_by_role("status").last).to_contain_text("remove all but one")
    page.get_by_role("button", name="Remove this node group").first.click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("second")
    expect(page.get_by_role("button", name="node group")).to_have_count(0)
