"""Reading a report's page as it stands in the browser."""

import csv
import io
import re
from urllib.parse import quote

import numpy as np

from testkit.browser import ChromiumTab, Tab, settle

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def value(text):
    return float(re.sub(r"[^\d.-]", "", text.replace("−", "-")))


def rows(tab, selector, part="tbody"):
    cells = "s => [...document.querySelectorAll(s)].map(r => [...r.cells].map(c => c.textContent))"
    return _as_tab(tab).run(cells, f"{selector} {part} tr")


def _as_tab(tab):
    return tab if isinstance(tab, Tab) else ChromiumTab(tab)


def shown_span(tab):
    (tab := _as_tab(tab)).settle()
    ends = tab.run("() => ({...document.querySelector('canvas.power').dataset})")
    return [int(ends["start"]), int(ends["stop"])]


def point(page, selector, at, level=0):
    """Return where on the screen a chart has a time and a value."""
    chart = page.locator(selector).first
    chart.scroll_into_view_if_needed()
    settle(page)
    x, y = chart.evaluate("(c, [at, level]) => [c.plot.x(at), c.plot.y(level)]", [at, level])
    box = chart.bounding_box()
    return box["x"] + x, box["y"] + y


def tip(page, selector, at):
    page.mouse.move(*point(page, selector, at))
    return tip_rows(page)


def tip_rows(tab):
    texts = _as_tab(tab).texts("#tip:not([hidden]) .row > *")
    return dict(zip(texts[::2], texts[1::2], strict=True))


def colour(page, selector, at, level):
    """Return the most opaque pixel near a chart's point, as red, green, blue and alpha."""
    pixels = page.locator(selector).first.evaluate(
        "(c, [at, y]) => [...c.plot.pen.getImageData(c.plot.x(at), c.plot.y(y) - 1, 7, 3).data]",
        [at, level],
    )
    return max(np.reshape(pixels, (-1, 4)).tolist(), key=lambda pixel: pixel[3])


def open_meter(tab, name):
    (tab := _as_tab(tab)).click(f'#meters a[href="#meter={quote(name, safe="!*()'~")}"]')
    assert tab.text("h1") == name


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def tile(tab, leads_to):
    """Return the label, the figure and the detail of one of the header's tiles."""
    texts = "s => [...document.querySelectorAll(s)].map(e => e.innerText)"
    return _as_tab(tab).run(texts, f".tile[data-to={leads_to}] > *")


def saved_rows(tab, label, delimiter):
    """Press the button that saves a CSV file, and return the file's rows in place of saving it."""
    tab.run("() => { URL.createObjectURL = blob => (window.saved = blob, '#'); }")
    tab.run("() => { HTMLAnchorElement.prototype.click = () => {}; }")
    tab.click("button", label)
    text = tab.run("() => window.saved.text()").removeprefix("\ufeff")
    return list(csv.reader(io.StringIO(text), delimiter=delimiter))
