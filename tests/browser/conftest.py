import os
import shutil

import pytest

BROWSERS = ("google-chrome", "chromium")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"no browser: neither {' nor '.join(BROWSERS)} is on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Opens a file. The test fails if the page logs anything, throws, or asks for another URL."""
    opened, requested, complaints = [], [], []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda request: requested.append(request.url))

        def open_file(path):
            opened.append(path.as_uri())
            page.goto(path.as_uri())
            return page

        yield open_file
    assert complaints == []
    assert set(requested) <= set(opened)
