"""What a person does and sees on the pages."""

from playwright.sync_api import expect


def section(page, title):
    return page.get_by_role("region", name=title)


def table(page, title):
    """The rows of a section, each as its cells' text."""
    rows = section(page, title).locator("tbody tr")
    expect(rows.first).to_be_visible()
    return rows.evaluate_all(r"rows => rows.map(r => [...r.cells].map(c => c.innerText.replace(/\s+/g, ' ').trim()))")


def figures(page, title):
    """A section's large numbers, by their labels."""
    script = (
        "all => all.map(each => [each.firstElementChild.textContent, each.lastElementChild.firstChild.textContent])"
    )
    return {label: text.strip() for label, text in section(page, title).locator(".figures > div").evaluate_all(script)}


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def ask(page):
    press(page, "Get the answer")


def upload(name, data):
    content = data.encode() if isinstance(data, str) else data
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def expect_verdict(page, *phrases):
    for phrase in phrases:
        expect(section(page, "Verdict")).to_contain_text(phrase)


def follow(page, name, within=None):
    with page.expect_navigation():
        (within or page).get_by_role("link", name=name).first.click()
