"""The ``demo --live`` command, which streams a simulated home with no broker."""

import time
from dataclasses import replace
from pathlib import Path

from wattprint.cli.live import run_stream
from wattprint.cli.terminal import say
from wattprint.data import Home, simulator
from wattprint.pipelines import StreamOptions
from wattprint.pipelines.live.simulated import SimulatedTransport
from wattprint.report import write_report
from wattprint.schemas.alerts import Alert
from wattprint.schemas.records import DAY_S
from wattprint.schemas.site import Ratings, Site

_DAYS, _STUCK_HOURS = 2, 6
_SPEED = 1200
_REFRESH_S = 4
_SITE = Site(Ratings(capacity_wh=1500, max_charge_w=500))


def run_live_demo(out: Path) -> None:
    """Stream two days of a home into a new folder under ``out``, and keep its report fresh."""
    folder = out / time.strftime("live-%Y%m%d-%H%M%S")
    home = simulator.stick_charger(Home().power(_DAYS), _STUCK_HOURS)
    first_s = (int(time.time()) // DAY_S - _DAYS) * DAY_S
    home = replace(home, index=home.index - home.index[0] + first_s // home.interval_s)
    shown: set[tuple[int, str]] = set()

    def on_alert(alert: Alert) -> None:
        if (alert.time_ns, alert.severity) not in shown:
            shown.add((alert.time_ns, alert.severity))
            say(f"{alert.severity.upper()}: {alert.message}")

    def on_commit() -> None:
        if (folder / "power").exists():
            is_first = not (folder / "report.html").exists()
            path = write_report(folder, refresh_s=_REFRESH_S)
            if is_first:
                say(f"Open the report, which keeps up by itself: {path}")

    say(f"A simulated home sends {_DAYS} days of readings, at {_SPEED // 60} minutes a second.")
    say("On the last night, its battery's charger sticks. Ctrl-C ends the demo.")
    options = StreamOptions(until_idle_s=0, roll_s=_REFRESH_S)
    source = SimulatedTransport(home, _SPEED, on_alert, on_commit)
    run_stream(source, [], str(folder), options, [], _SITE)
    if (folder / "power").exists():
        say(f"The report is complete: {write_report(folder)}")
    say("For your own meter, see `wattprint stream --help`.")
