import pytest
from playwright.sync_api import sync_playwright

from tallybayes import report
from tests.support import program

QUIET = "gpu", "quic", "background-networking", "component-update", "sync"


@pytest.fixture(scope="package")
def browser():
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a model's report, which must say nothing to the console and ask for nothing.

    It has all values, and so scores exactly, unless a test says otherwise.
    """
    page, path, complaints = browser.new_page(), tmp_path / "page.html", []
    page.set_default_timeout(30_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, complaints.append)
    page.on("request", lambda asked: asked.url == path.as_uri() or complaints.append(asked))

    def visit(*arguments, **options):
        if arguments:
            report.write(arguments[0], path, *arguments[1:], **{"all_values": True, **options})
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert not complaints
