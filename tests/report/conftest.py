from pathlib import Path

import pytest

from testkit.browser import ChromiumTab, chromium, find_chromium, find_firefox, firefox, settle
from wattprint.report import write_report

LANGUAGE = "de-DE"
"""The language of the reader in both browsers. It has decimal commas."""


@pytest.fixture(scope="package")
def browser():
    if not find_chromium():
        pytest.skip("the report's page needs chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser):
    """Write and open a report. No page may log an error, or ask for anything but itself."""
    problems, contexts = [], []

    def open_page(folder, device=None, **options):
        address = Path(write_report(folder, **{"timezone": "UTC"} | options)).as_uri()
        contexts.append(browser.new_context(offline=True, timezone_id="Asia/Tokyo", **device or {}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", lambda asked: asked.url == address or problems.append(asked.url))
        page.goto(address)
        settle(page)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture(scope="package")
def chromium_tab(browser):
    context = browser.new_context(offline=True, timezone_id="Asia/Tokyo", locale=LANGUAGE)
    yield ChromiumTab(context.new_page())
    context.close()


@pytest.fixture(scope="package")
def firefox_tab():
    if not find_firefox():
        pytest.skip("this needs firefox-esr or firefox on PATH")
    with firefox(LANGUAGE) as tab:
        yield tab


@pytest.fixture(params=["chromium", "firefox"])
def visit(request):
    """Write a report and open it, once in each browser. It must leave no error behind."""
    tab = request.getfixturevalue(f"{request.param}_tab")

    def open_page(folder, **options):
        tab.open(Path(write_report(folder, **{"timezone": "UTC"} | options)).as_uri())
        tab.run(
            "() => { onerror = onunhandledrejection = e => window.problem = `${e.reason ?? e}` }"
        )
        return tab

    yield open_page
    assert tab.run("() => window.problem ?? null") is None
