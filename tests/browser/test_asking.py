import gzip

import pytest
import yaml
from playwright.sync_api import expect

from tests.browser.steps import ask, expect_verdict, figures, follow, press, section, table, upload
from tests.builders import deployment, node
from tests.support.service import Service

PASSWORD = "plum tree in the rain"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A service that needs a login, with one user who has no permissions."""
    with Service(
        tmp_path_factory.mktemp("guarded"), "--workers=1", env={"KUBEFIT_ANONYMOUS_ACCESS": "none"}
    ) as service:
        service.run("manage", "user", "set", "ada", "--password", input=f"{PASSWORD}\n", check=True)
        yield service


def log_in(page, password=PASSWORD):
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def test_a_newcomer_logs_in_to_an_empty_service_and_has_an_answer_in_two_clicks(open_page, guarded):
    page = open_page(guarded.url)
    page.goto("/")
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("correct username and password")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")

    follow(page, "Try an example")
    ask(page)
    expect_verdict(page, "All 14 pods fit.")
    expect(page.locator(".facts")).to_contain_text("by ada")
    assert "$KUBEFIT_TOKEN" in page.locator("#curl pre").text_content()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Nothing has been asked yet.")).to_be_visible()
    follow(page, "Clusters")
    expect(section(page, "Store a cluster")).to_have_count(0)
    expect(page.get_by_text("you need the permission change-clusters")).to_be_visible()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    assert page.faults == []


def test_a_login_that_has_ended_loses_nothing(open_page, guarded):
    page = open_page(guarded.url)
    page.goto("apps/?example")
    log_in(page)
    page.get_by_label("Upload files for Manifests").set_input_files(upload("more.yaml", yaml.dump(deployment())))
    page.context.clear_cookies()
    page.get_by_role("button", name="Get the answer").click()
    log_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("correct username and password")
    log_in(page)
    expect_verdict(page, "All 15 pods fit.")
    assert page.faults == []


def test_without_scripts_an_ended_login_and_an_older_tab_keep_the_form(open_page, guarded):
    page = open_page(guarded.url, java_script_enabled=False)
    page.goto("apps/?example")
    log_in(page)
    page.get_by_label("Job labels").fill("kept=yes")
    page.context.clear_cookies()
    ask(page)
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Log in").click()
    with opened.value.expect_navigation(url="**/api/v1/"):
        log_in(opened.value)
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("opened before your last login")
    expect(page.get_by_label("Job labels")).to_have_value("kept=yes")

    page.context.clear_cookies(name="csrftoken")
    press(page, "Log out")
    expect(page.get_by_role("main")).to_contain_text("reload the page and try again")


@pytest.mark.parametrize("kind", ["horizontal", "vertical", "prediction", "capacity", "drain", "compare"])
def test_each_kind_has_an_example_and_its_own_section(page, service, kind):
    page.goto(f"{kind}/?example")
    ask(page)
    expect(section(page, "Verdict")).to_be_visible()
    report = service.get(page.url).json()["report"]
    expect_verdict(page, report["summary"])
    own = report.get(kind)
    match kind:
        case "horizontal":
            assert table(page, "Workloads")[0][3] == f"{report['workloads'][0]['placed']} of 20 3 today"
        case "vertical":
            shown = figures(page, "Resized pods")
            assert shown == {
                "In place": str(own["inPlace"]),
                "Moved": str(own["moved"]),
                "No room": str(own["unplaced"]),
            }
        case "prediction":
            shown = figures(page, "The plan")
            assert [float(shown[name]) for name in ("Nodes to add", "Cost", "Lower bound")] == pytest.approx(
                [own["total"], own["cost"], own["lowerBound"]["cost"]]
            )
            assert {row[0]: int(row[3]) for row in table(page, "The plan")} == own["nodes"]
            expect(section(page, "Nodes by zone").get_by_text("+ added")).to_have_count(own["total"])
        case "capacity":
            assert figures(page, "Capacity")["Copies that fit"] == str(own["copies"])
        case "drain":
            assert [(row[0], int(row[3])) for row in table(page, "Scenarios")] == [
                (each["name"], each["unplaced"]) for each in own["scenarios"]
            ]
        case "compare":
            assert ["Nodes used", *(str(one["nodesUsed"]) for one in own["schedulers"])] in table(page, "Side by side")
            assert {one["verdict"] for one in own["schedulers"]} == {"yes", "no"}


def test_uploaded_and_pasted_manifests_and_node_groups_make_one_question(page):
    page.goto("apps/")
    page.get_by_label("Stored cluster").select_option("")
    page.get_by_text("Paste or upload a snapshot").click()
    dump = gzip.compress(yaml.dump(node("n1", cpu=2)).encode())
    page.get_by_label("Upload files for Snapshot").set_input_files(upload("dump.yaml.gz", dump))
    page.get_by_label("Manifests", exact=True).fill(yaml.dump(deployment("pasted", 4, "2")))
    uploaded = upload("more.yaml", yaml.dump(deployment("uploaded", 2, "2")).encode())
    page.get_by_label("Upload files for Manifests").set_input_files(uploaded)

    groups = page.get_by_role("group", name="Node group")
    for _ in range(2):
        page.get_by_role("button", name="Add a node group").click()
    for index, (name, like) in enumerate([("first", "n1"), ("dropped", "n1"), ("third", "n1")]):
        groups.nth(index).get_by_label("Name", exact=True).fill(name)
        groups.nth(index).get_by_label("Or copy a node").fill(like)
    groups.nth(2).get_by_label("Count").fill("3")
    groups.nth(1).get_by_role("button", name="Remove").click()
    ask(page)

    expect_verdict(page, "Does not fit", "5 of 6 pods fit.")
    names = section(page, "Nodes by zone").locator(".tile b").all_inner_texts()
    assert names == ["n1", "first-0", "third-0", "third-1", "third-2"]

    follow(page, "How many nodes would it take?")
    ask(page)
    expect_verdict(page, "There is a plan", "All 6 pods fit.")


def test_a_scale_out_with_growth_leads_to_the_nodes_that_it_takes(page):
    page.goto("horizontal/?example")
    page.get_by_label("Then replicas grow by").fill("30%")
    ask(page)
    expect_verdict(page, "Does not fit", "This assumes 30% more replicas")
    assert table(page, "What is assumed") == [["search/index", "StatefulSet", "3 → 4", "\N{EN DASH}"]]

    follow(page, "How many nodes would it take?")
    ask(page)
    expect_verdict(page, "There is a plan", "All 24 pods fit.")


def test_an_upgrade_shows_its_steps_and_where_it_stalls(page):
    page.goto("upgrade/?example")
    ask(page)
    expect_verdict(page, "All 6 nodes are replaced in 3 steps")
    assert table(page, "Steps")[0][:6] == ["Step 1", "1", "large-a and small-a", "zone-a", "1", "2"]

    follow(page, "Edit and ask again")
    page.get_by_label("By name").fill("small-a, small-b, large-a, large-b")
    page.get_by_label("Surge").fill("0%")
    ask(page)
    expect_verdict(page, "would stall at step 3 of 4")
    shown = figures(page, "The upgrade")
    assert (shown["Nodes replaced"], shown["Surge needed"]) == ("2 of 4", "1")
    assert table(page, "Steps")[-1][-1] == "No place for search/index-0"


def test_a_consolidation_shows_the_saving_and_the_map_before_and_after(page):
    page.goto("consolidate/?example")
    ask(page)
    expect_verdict(page, "Can be consolidated", "5 of 9 nodes can go")
    assert figures(page, "The plan")["Saving a month"].startswith("1,401.60")
    assert [page.locator(tiles).count() for tiles in ("#before .tile", "#before .goes", "#map .tile")] == [9, 5, 4]
    assert ["node-c3", "shop/debug has no controller, so nothing would re-create it."] in table(page, "Nodes that stay")


def test_pending_pods_are_explained_by_cause_and_lead_to_their_nodes(page):
    page.goto("pending/?example")
    ask(page)
    expect_verdict(page, "4 pending pods cannot get a node.")
    assert section(page, "Why they have no node").locator("h3").all_inner_texts() == [
        "Each of 2 pods is short of cpu",
        "1 pod needs a node with disk=ssd",
        "1 pod is held by the scheduling gate example.com/approval",
    ]
    assert figures(page, "The nodes that it would take") == {
        "Nodes like large-a": "2",
        "Pods that they would place": "2",
    }
    assert table(page, "Pending on a node") == [["search/exporter", "small-a"]]

    follow(page, "Try other types of node")
    ask(page)
    expect_verdict(page, "There is a plan", "Add 2 nodes")


def test_an_error_stands_beside_its_field_and_nothing_typed_is_lost(page):
    typed = "\n# zażółć </textarea>\n" + yaml.dump(deployment("typed", 1, "100m"))
    page.goto("apps/?cluster=example")
    page.get_by_label("Manifests", exact=True).fill(typed)
    uploaded = yaml.dump(deployment("uploaded", 2, "100m"))
    page.get_by_label("Upload files for Manifests").set_input_files(upload("more.yaml", uploaded.encode()))
    page.get_by_label("Name", exact=True).fill("spare")
    page.get_by_label("CPU").fill("4")
    page.get_by_label("Memory").fill("32GB")
    page.get_by_label("Preset", exact=True).select_option("binpack")
    ask(page)

    memory = page.get_by_label("Memory")
    expect(memory).to_be_focused()
    expect(memory).to_have_accessible_description('Memory: "32GB" is not a quantity. Did you mean "32Gi"?')
    expect(page.get_by_label("Manifests", exact=True)).to_have_value(f"{typed}\n---\n{uploaded}")
    expect(page.get_by_label("Preset", exact=True)).to_have_value("binpack")
    memory.fill("32Gi")
    memory.press("Enter")
    expect_verdict(page, "All 3 pods fit.")


def test_a_question_is_answered_without_scripts(open_page):
    page = open_page(java_script_enabled=False)
    page.goto("apps/?example")
    ask(page)
    expect_verdict(page, "All 14 pods fit.")
