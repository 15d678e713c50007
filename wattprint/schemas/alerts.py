"""Alerts about a battery, and their table."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
import pyarrow as pa

from wattprint.schemas.results import TIME_TYPE

Severity = Literal["notice", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = "notice", "warning", "critical"
"""The severities, mildest first. A notice is about wear or silence, the others about safety."""

TITLES = {
    "fast_charge": "Charging too fast",
    "fast_discharge": "Discharging too fast",
    "no_taper": "Charge does not taper",
    "overcharge": "More energy in than it can hold",
    "endless_charge": "Charge does not end",
    "over_discharge": "Discharged too far",
    "rapid_cycling": "Rapid cycling",
    "efficiency_loss": "Falling round-trip efficiency",
    "forbidden_charge": "Charging where it is forbidden",
    "silent": "Readings stopped",
}
"""Each hazard's name in results, with its title for people."""

_UNPLUG = (
    "Switch the charger off at the wall if that is safe. If the battery is hot, swollen or "
    "smoking, leave and call the fire service."
)
ADVICE = {
    "fast_charge": f"Too much current heats the cells, and can start a fire. {_UNPLUG}",
    "fast_discharge": (
        "Too much current heats the cells, and can start a fire. Reduce the load, and have the "
        "battery and its inverter checked."
    ),
    "no_taper": (
        f"A charger that does not ease off overfills the cells, which can catch fire. {_UNPLUG}"
    ),
    "overcharge": f"Energy that the cells cannot store heats them, and can start a fire. {_UNPLUG}",
    "endless_charge": (
        f"A charge that never ends may be feeding a damaged cell, which can catch fire. {_UNPLUG}"
    ),
    "over_discharge": (
        "Cells that are run too low can short inside on a later charge. Have the battery checked "
        "before it is charged again."
    ),
    "rapid_cycling": (
        "Needless cycles wear the cells, and may mean a loose contact or a charger that overheats. "
        "Check the charger, its cable and its settings."
    ),
    "efficiency_loss": (
        "The lost energy becomes heat, and cells may be failing. Have the battery checked."
    ),
    "forbidden_charge": (
        "A battery that catches fire indoors fills the building with smoke within minutes. Ask the "
        "resident to charge it in a safe place."
    ),
    "silent": "A fault would now go unseen. Check the meter and its connection.",
}
"""For each hazard, why it is dangerous and what to do."""

ALERTS = pa.schema(
    {
        "meter": pa.string(),
        "time": TIME_TYPE,
        "hazard": pa.string(),
        "severity": pa.string(),
        "observed": pa.float64(),
        "limit": pa.float64(),
        "message": pa.string(),
        "unit": pa.string(),
        "since": TIME_TYPE,
        "measured": pa.bool_(),
        "evidence": pa.string(),
        "end": TIME_TYPE,
        "peak_w": pa.float64(),
        "total_wh": pa.float64(),
        "critical_at": TIME_TYPE,
        "advice": pa.string(),
    }
)


class Evidence(msgspec.Struct, frozen=True):
    """The power around an alert, for drawing its curve.

    Attributes:
        start: The Unix second at which the curve starts. It ends at the alert's time or later.
        step_s: The seconds between its points.
        battery: The battery's watts at each point, with None in a gap.
        mains: The watts of mains at the same points, if the battery was estimated from them.
    """

    start: int
    step_s: int
    battery: list[float | None]
    mains: list[float | None] | None = None


class Alert(msgspec.Struct, frozen=True):
    """An episode in which a battery passed one of its limits, or its readings stopped.

    An alert is given again while its episode goes on. Each version replaces the earlier ones that
    have the same ``meter`` and ``time_ns``.

    Attributes:
        meter: The meter's name.
        time_ns: When the hazard was established, in Unix nanoseconds. That is the end of a reading,
            or a day after the last reading in a notice of silence.
        hazard: One of the keys of ``TITLES``.
        severity: The worst so far, from ``SEVERITIES``.
        observed: The worst value that was seen.
        limit: The value that it was held to.
        message: The finding, in plain sentences.
        unit: The unit of ``observed`` and ``limit``: ``W``, ``Wh``, ``h``, ``cycles`` or ``%``.
        since_ns: When the hazard began to build up, in Unix nanoseconds.
        measured: False if the battery's power was estimated from mains.
        evidence: The power around the alert.
        end_ns: When the episode ended, or None while it goes on and in a notice of silence.
        peak_w: The battery's highest power in the episode.
        total_wh: The energy that it took in, or gave out, from ``since_ns`` to the end.
        critical_ns: When the episode turned critical, if it has.
    """

    meter: str
    time_ns: int
    hazard: str
    severity: Severity
    observed: float
    limit: float
    message: str
    unit: str
    since_ns: int
    measured: bool
    evidence: Evidence
    end_ns: int | None = None
    peak_w: float | None = None
    total_wh: float | None = None
    critical_ns: int | None = None

    @property
    def raised_ns(self) -> int:
        """When the alert last called for attention: when it arose, or when it turned critical."""
        return self.critical_ns or self.time_ns

    @property
    def advice(self) -> str:
        """Why the hazard is dangerous, and what to do."""
        return ADVICE[self.hazard]


def latest_versions(alerts: Iterable[Alert]) -> list[Alert]:
    """Return the last version of each alert, in the order in which they first appear."""
    return list({(alert.meter, alert.time_ns): alert for alert in alerts}.values())


NO_LIMITS, NO_CHARGE_SEEN, READINGS_STOPPED = "no limits", "no charge seen", "readings stopped"
TOO_NOISY, TOO_COARSE = "too noisy", "readings too far apart"
"""The reasons why a battery may not be watched."""


class BatteryStatus(msgspec.Struct, frozen=True):
    """Says whether a meter's battery is watched for hazards, until when, and if not, why.

    Attributes:
        meter: The meter's name.
        measured: True if the battery's power was last read from a meter of its own, and False
            if it is estimated from mains.
        until_ns: The end of the last reading that was followed, in Unix nanoseconds. It is 0 if
            there was none.
        reason: Empty if the battery is watched. Otherwise ``NO_LIMITS``, ``NO_CHARGE_SEEN``,
            ``READINGS_STOPPED``, ``TOO_NOISY`` or ``TOO_COARSE``.
    """

    meter: str
    measured: bool
    until_ns: int
    reason: str = ""

    @property
    def watched(self) -> bool:
        """Whether a fault of this battery would have raised an alert."""
        return not self.reason


def alert_times_ns(alert: Alert) -> dict[str, int | None]:
    """Return an alert's times in Unix nanoseconds, by their names in a row and a message."""
    times_ns = alert.time_ns, alert.since_ns, alert.end_ns, alert.critical_ns
    return dict(zip(("time", "since", "end", "critical_at"), times_ns, strict=True))


def alert_fields(alert: Alert) -> dict[str, Any]:
    """Return the fields that a row and a message have in common: all but times and evidence."""
    names = (field.name for field in ALERTS if field.type != TIME_TYPE and field.name != "evidence")
    return {name: getattr(alert, name) for name in names}


def alerts_table(alerts: Sequence[Alert]) -> pa.Table:
    """Return alerts as an Arrow table with the schema ``ALERTS``. The evidence becomes JSON."""
    rows = [
        alert_fields(alert)
        | {name: time_ns and time_ns // 1000 for name, time_ns in alert_times_ns(alert).items()}
        | {"evidence": msgspec.json.encode(alert.evidence).decode()}
        for alert in alerts
    ]
    return pa.Table.from_pylist(rows, ALERTS)
