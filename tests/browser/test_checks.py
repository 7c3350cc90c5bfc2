from playwright.sync_api import expect

from tests.browser.steps import expect_verdict, follow, section, table
from tests.builders import deployment, node


def test_a_job_becomes_a_check_that_follows_its_cluster(page, service):
    def store(*nodes):
        service.put("clusters/pages-checked/", json=nodes).raise_for_status()

    store(node("n1"), node("n2"), node("n3"))
    page.goto(service.ask("apps", cluster="pages-checked", apps=deployment("web", 4, "2"))["url"])
    page.get_by_role("button", name="Save as a check").click()
    expect(page.get_by_label("Name of the check")).to_be_focused()
    page.keyboard.type("Web fits\n")
    expect(page.get_by_role("alert")).to_contain_text("is not a valid name")
    page.get_by_label("Name of the check").fill("pages-web")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("pages-web on pages-checked")
    expect_verdict(page, "All 4 pods fit.")

    store(node("n1"), node("n2", unschedulable=True))
    service.get("checks/pages-web/?wait=60")
    follow(page, "Checks")
    assert ["Does not fit", "pages-web", "pages-checked"] in [row[:3] for row in table(page, "Standing checks")]
    follow(page, "pages-web")
    changes = table(page, "What changed")
    assert changes[:3] == [
        ["Nodes", "gone", "n3", ""],
        ["Node/n2", "state", "none", "cordoned"],
        ["Deployment/default/web", "placed", "4", "2"],
    ]
    assert ["cpu", "requested", "8", "4"] in changes
    assert [row[0] for row in table(page, "History")] == ["Does not fit", "Fits"]

    follow(page, "The whole report")
    follow(page, "Diff")
    assert table(page, "Differences") == changes
    page.get_by_label("Compare with").select_option(index=1)  # The job that the check was made from.
    with page.expect_navigation():
        page.get_by_role("button", name="Compare").click()
    follow(page, "Deploy on pages-checked", page.get_by_role("group", name="Before"))
    expect(page.get_by_role("button", name="Save as a check")).to_be_visible()
    page.goto(f"{page.url}diff/")
    expect(section(page, "Differences")).to_contain_text("There is nothing to compare this job with.")

    page.goto("checks/pages-web/")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Standing checks")
    assert service.get("checks/pages-web/").status_code == 404
