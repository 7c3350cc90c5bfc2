import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.browser.steps import expect_verdict, follow, section, table
from tests.builders import deployment, manifest, node, pod, running
from tests.support import load


@pytest.fixture(scope="module")
def crowded(service):
    """Four of six pods fit, one of them by preempting. One pod was pending already, and one object is unknown."""
    snapshot = [
        node("n1", cpu=4, zone="a"),
        node("n2", cpu=4, zone="b"),
        node("tainted", cpu=8, zone="b", taints=[{"key": "team", "effect": "NoSchedule"}]),
        pod("filler", "3", on="n1", priority=0),
        pod("stuck", "100", priority=0),
    ]
    service.put("clusters/pages-crowded/", json=snapshot).raise_for_status()
    unknown = manifest("ModelServer", "llm", spec={"template": pod(cpu="1")})
    apps = [deployment("web", 6, "2", priority=10), unknown | {"apiVersion": "example.com/v1"}]
    return service.ask("apps", cluster="pages-crowded", apps=apps, trials=2)


def test_the_page_tells_the_whole_report(page, crowded):
    report = crowded["report"]
    (web,) = report["workloads"]
    page.goto(crowded["url"])
    expect_verdict(page, "Does not fit", "Incomplete", report["summary"], "0 of 2 trials fit")
    assert table(page, "Workloads") == [["default/web Deployment", "2 cpu", "", "4 of 6", "2", "2 short"]]
    assert web["advice"]
    for words in (web["cause"], web["message"], *(advice["message"] for advice in web["advice"])):
        expect(section(page, "Why the rest did not fit")).to_contain_text(words)
    assert table(page, "Utilisation")[0] == ["cpu", "", "3 19%", "8 50%", "16"]
    assert table(page, "Preempted") == [["default/filler", report["preempted"][0]["by"], "n1", "No node"]]
    assert [row[0] for row in table(page, "Already pending")] == ["default/stuck"]
    assert [row[0] for row in table(page, "Not modelled")] == [each["object"] for each in report["unmodelled"]]
    zone = section(page, "Nodes by zone").get_by_role("group", name="b")
    assert [tile.get_attribute("title") for tile in zone.get_by_role("link").all()] == [
        "n2: 100% of cpu",
        "tainted: 0% of cpu",
    ]


def test_any_pod_opens_into_its_explanation(page, service):
    asked = {
        "snapshot": [node("small", cpu=1), node("n1", cpu=4), node("n2", cpu=8)],
        "apps": deployment("web", 2, "2"),
    }
    (why,) = service.ask("apps", **asked, explain=["default/web-1"])["report"]["explanations"]
    page.goto(service.ask("apps", **asked)["url"])
    follow(page, "default/web-1", section(page, "Pods"))

    chosen, other = table(page, "Nodes that could take it")
    plugins = section(page, "Nodes that could take it").locator("thead th").all_text_contents()[3:]
    best, second = why["scores"][why["node"]], why["scores"][other[0]]
    assert chosen[:2] == [f"{why['node']} Chosen", str(sum(best.values()))]
    assert dict(zip(plugins, map(int, chosen[3:]), strict=True)) == best
    assert int(other[2]) == sum(best.values()) - sum(second.values())
    assert table(page, "Nodes that turned it away") == [["small", "Insufficient cpu"]]


def test_so_does_a_pod_with_no_node(page, crowded):
    page.goto(crowded["url"])
    follow(page, "Each node's verdict on default/web-4")
    expect(page.get_by_role("heading", name="Has no node")).to_be_visible()
    assert len(table(page, "Nodes that turned it away")) == 3


def test_json_csv_and_curl_are_one_click_away(page, crowded):
    page.goto(crowded["url"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Pods CSV").click()
    assert download.value.path().read_text().startswith("pod,workload,node,annotations\ndefault/web-0,")

    page.get_by_role("button", name="curl").click()
    commands = page.get_by_role("dialog").locator("pre").all_inner_texts()
    assert len(commands) == 2
    for command in commands:
        done = subprocess.run(["sh", "-c", command], capture_output=True, env=os.environ | {"no_proxy": "*"})
        assert json.loads(done.stdout)["report"]["workloads"] == crowded["report"]["workloads"]
    page.keyboard.press("Escape")

    follow(page, "JSON")
    assert json.loads(page.locator("pre").inner_text())["id"] == crowded["id"]


def test_a_running_job_shows_its_progress_and_can_be_stopped(page, service):
    url = service.post("apps/", json=load.repeated(1000, pods=10_000)).json()["url"]
    try:
        page.goto(url)
        expect(page.get_by_role("status")).to_have_text("Running")
        bar = page.get_by_role("progressbar")
        expect(bar).not_to_have_js_property("value", bar.evaluate("bar => bar.value"))
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("heading", name="Stopped, with no answer")).to_be_visible()
        assert (page.url, service.get(url).json()["status"]) == (url, "stopped")
    finally:
        service.delete(url)


def test_the_page_redraws_itself_when_the_job_ends(page, service):
    url = service.post("apps/", json=load.repeated(1000, pods=10_000)).json()["url"]
    try:
        page.goto(url)
        expect(page.get_by_role("progressbar")).to_be_visible()
    finally:
        service.post(url + "stop/")
    expect(page.get_by_text("Stopped by request.")).to_be_visible()


def test_a_large_report_is_paged_and_its_map_works_by_keyboard(page, service):
    snapshot = [node(f"n{index}", zone="ab"[index % 2]) for index in range(1000)]
    apps = [deployment(f"app{index}", 50, "100m") for index in range(40)]
    job = service.ask("apps", snapshot=snapshot, apps=apps, nodeGroups=[load.group(count=3) | {"zones": ["b"]}])
    page.goto(job["url"])
    assert len(table(page, "Workloads")) == len(table(page, "Pods")) == 10

    follow(page, "Next", section(page, "Workloads"))
    assert table(page, "Workloads")[0][0] == "default/app10 Deployment"
    section(page, "Pods").get_by_role("searchbox").fill("APP39-49")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert [row[0] for row in table(page, "Pods")] == ["default/app39-49"]
    assert table(page, "Workloads")[0][0] == "default/app10 Deployment"

    page.get_by_role("link", name="As a table").focus()
    for key in ("Tab", "Tab", "End", "ArrowLeft"):
        page.keyboard.press(key)
    words = page.locator(".readout").inner_text()
    assert words.endswith("added (spare)")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(words.partition(":")[0])


def test_the_home_page_filters_the_jobs(page, service):
    service.put("clusters/pages-filtered/", json=[node("n1"), *running(deployment("web", 1, "1"), "n1")])
    for replicas in (2, 9):
        service.ask("horizontal", cluster="pages-filtered", workloads=[{"name": "web", "replicas": replicas}])
    service.ask("apps", cluster="pages-filtered", apps=pod(cpu="9"))
    page.goto("/")
    page.get_by_role("combobox", name="Cluster").select_option("pages-filtered")
    page.get_by_role("combobox", name="Question").select_option("Scale out")
    page.get_by_label("Does not fit").check()
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    (row,) = table(page, "Recent jobs")
    assert row[:3] == ["Does not fit", "Scale out", "pages-filtered"]
    follow(page, "All jobs")
    assert table(page, "Jobs") == [row]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_legible_in_both_schemes_and_on_a_phone(open_page, crowded, scheme):
    page = open_page(color_scheme=scheme, viewport={"width": 390, "height": 800})
    for url in (crowded["url"], "", "prediction/?example", "clusters/pages-crowded/"):
        page.goto(url)
        assert page.evaluate(FAINT_TEXT) == [], url
        assert page.evaluate("document.documentElement.scrollWidth") == 390, url


# The text whose contrast is under the 4.5 that WCAG asks for. A canvas turns any CSS colour into numbers.
FAINT_TEXT = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  return [...document.querySelectorAll("body *")]
    .filter((each) => each.checkVisibility() && [...each.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))
    .filter((each) => {
      const pair = [luminance(getComputedStyle(each).color), luminance(behind(each))];
      return Math.max(...pair) / Math.min(...pair) < 4.5;
    })
    .map((each) => each.outerHTML.slice(0, 80));
}"""
