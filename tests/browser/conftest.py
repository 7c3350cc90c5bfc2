import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import need

# Only a test that fails waits this long.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: while Playwright's event loop runs, Django refuses to use the database."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    need(program, "Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture(scope="module")
def open_page(chromium, service):
    """Opens a page in a fresh profile. Relative URLs are under /api/v1/."""

    def opened(base=service.url, **options):
        page = chromium.new_page(base_url=f"{base}/api/v1/", **options)
        page.faults = []
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", lambda sent: urlsplit(sent.url).hostname == "127.0.0.1" or page.faults.append(sent.url))
        page.on("response", lambda got: got.status >= 500 and page.faults.append(f"{got.status} from {got.url}"))
        page.on("console", lambda said: "Content Security Policy" in said.text and page.faults.append(said.text))
        return page

    return opened


@pytest.fixture(scope="module")
def shared_page(open_page):
    return open_page()


@pytest.fixture
def page(shared_page):
    """Whatever the test does, no script may fail, no route crash, and nothing come from another host."""
    shared_page.faults.clear()
    yield shared_page
    assert shared_page.faults == []
