"""Opening a report's page in the system's Chromium or Firefox.

Playwright drives Chromium. It cannot drive a released Firefox, so Mozilla's Marionette does that,
and ``Tab`` holds what a test can do in both.
"""

import contextlib
import shutil
import socket
import tempfile

from marionette_driver import By
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

_SETTLED = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  do await frame().then(frame);
  while (!document.querySelector("#page:not([aria-busy]) main"));
  await frame().then(frame);
}"""


def find_firefox():
    return next(filter(None, map(shutil.which, ["firefox-esr", "firefox"])), None)


def find_chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        with contextlib.closing(browser):
            yield browser


def settle(page):
    """Wait until the page is built and its charts are drawn."""
    page.wait_for_selector("main")
    page.evaluate(_SETTLED)


class Tab:
    """A browser's tab. A subclass gives ``run``, ``_go``, ``_click``, ``_type`` and ``_press``."""

    def settle(self):
        """Wait until the page is built and its charts are drawn."""
        self.run(_SETTLED)

    def open(self, address):
        self._go("about:blank")
        self._go(address)
        self.settle()

    def click(self, selector, text=""):
        """Click the first element that matches, and that holds the text."""
        self._click(selector, [text in each for each in self.texts(selector)].index(True))
        self.settle()

    def type(self, selector, text):
        """Replace a field's text, key by key."""
        self._type(selector, text)
        self.settle()

    def press(self, *keys):
        """Press keys, such as ``Enter`` or ``+``, where the focus is."""
        for key in keys:
            self._press(key)
            self.settle()

    def back(self):
        self.run("() => new Promise(done => (onhashchange = () => done(), history.back()))")
        self.settle()

    def reload(self):
        self._go(None)
        self.settle()

    def texts(self, selector):
        return self.run("s => [...document.querySelectorAll(s)].map(e => e.textContent)", selector)

    def text(self, selector):
        return " ".join(self.texts(selector))


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page

    def run(self, function, *arguments):
        """Call a JavaScript function, given as text, and wait for its result."""
        return self.page.evaluate(f"all => ({function})(...all)", list(arguments))

    def _go(self, address):
        self.page.goto(address) if address else self.page.reload()

    def _click(self, selector, position):
        self.page.locator(selector).nth(position).click()

    def _type(self, selector, text):
        self.page.fill(selector, "")
        self.page.locator(selector).press_sequentially(text)

    def _press(self, key):
        self.page.keyboard.press(key)


class FirefoxTab(Tab):
    def __init__(self, marionette):
        self.marionette = marionette

    def run(self, function, *arguments):
        """Call a JavaScript function, given as text, and wait for its result."""
        script = f"return ({function})(...arguments)"
        return self.marionette.execute_script(script, arguments, sandbox=None)

    def _go(self, address):
        self.marionette.navigate(address) if address else self.marionette.refresh()

    def _click(self, selector, position):
        element = self.marionette.find_elements(By.CSS_SELECTOR, selector)[position]
        self.run("e => e.scrollIntoView({block: 'nearest'})", element)
        element.click()

    def _type(self, selector, text):
        field = self.marionette.find_element(By.CSS_SELECTOR, selector)
        self.run("e => { e.focus(); e.select(); }", field)
        for key in ["Back_space", *text]:
            self._press(key)

    def _press(self, key):
        key = getattr(Keys, key.upper().replace("ARROW", "ARROW_"), key)
        self.marionette.actions.sequence("key", "keyboard").send_keys(key).perform()


@contextlib.contextmanager
def firefox(language):
    """Give a tab of a headless Firefox with a new profile, whose reader prefers this language."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        preferences = {"intl.accept_languages": language, "fission.autostart": False}
        marionette = Marionette(
            "127.0.0.1",
            port,
            "fxdesktop",
            find_firefox(),
            headless=True,
            prefs=preferences,
            workspace=folder,
            gecko_log=f"{folder}/log",
        )
        try:
            marionette.start_session()
            yield FirefoxTab(marionette)
        finally:
            marionette.cleanup()
