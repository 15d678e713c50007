"""Takes a screenshot of a results folder's report, as in the README.

    python -m benchmarks.report_picture DIR [--out docs/report.png] [--until power] [--width 1240]

It opens DIR/report.html as it is, or writes it if there is none. It needs Chromium on PATH.
"""

import argparse
import sys
from pathlib import Path

from testkit.browser import chromium, find_chromium, settle
from wattprint.report import write_report

SECTIONS = "alerts", "meters", "power", "energy", "findings", "events", "quality"


def main(folder, out, until, width, scale):
    path = folder / "report.html"
    if not path.exists():
        write_report(folder)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": width, "height": 900}, device_scale_factor=scale)
        page.goto(path.resolve().as_uri())
        settle(page)
        wanted = ", ".join(f"#{name}" for name in SECTIONS[: SECTIONS.index(until) + 1])
        box = page.locator(wanted).last.bounding_box()
        clip = {"x": 0, "y": 0, "width": width, "height": box["y"] + box["height"] + 24}
        page.screenshot(path=out, full_page=True, clip=clip)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("docs/report.png"))
    parser.add_argument("--until", choices=SECTIONS, default="power", help="the last section")
    parser.add_argument("--width", type=int, default=1240)
    parser.add_argument("--scale", type=float, default=1.5, help="pixels for each of the page's")
    if not find_chromium():
        sys.exit("chromium is not on PATH")
    main(**vars(parser.parse_args()))
