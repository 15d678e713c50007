"""What a backfill did, from its receipt."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from wattprint.io.replacing import Scope
from wattprint.io.results import some_meters
from wattprint.io.rows import Receipt
from wattprint.io.trust import trust_of
from wattprint.models import UNUSED_INVENTORY, Disaggregator, Model
from wattprint.schemas import Reject
from wattprint.schemas.alerts import (
    NO_CHARGE_SEEN,
    NO_LIMITS,
    TOO_COARSE,
    TOO_NOISY,
    Alert,
    BatteryStatus,
)
from wattprint.schemas.site import Site
from wattprint.schemas.trust import Trust


@dataclass(frozen=True)
class Summary:
    """What one run computed. That includes earlier rows and alerts that new readings could affect.

    Attributes:
        power_meters, waveform_meters: The number of meters with each kind of data.
        hours: The length of the rows in ``power/``, over all meters.
        energy_wh: Their energy, by appliance.
        exports: Whether a home exports power that no solar column explains.
        trust: How far to trust the starter model's appliances.
        measured_batteries: The number of batteries that have a meter of their own.
        estimated_batteries: The number that were followed through mains.
        alerts: The number of alerts, by severity.
        worst_alerts: The few worst, and of those the latest.
        events: The number of events, by appliance.
        rejects: The number of rows in ``rejects/``, of which ``first_reject`` is one.
        notes: What was assumed, left out or not watched.
    """

    power_meters: int
    hours: float
    energy_wh: dict[str, float]
    exports: bool
    trust: list[Trust]
    measured_batteries: int
    estimated_batteries: int
    alerts: dict[str, int]
    worst_alerts: list[Alert]
    waveform_meters: int
    events: dict[str, int]
    rejects: int
    first_reject: Reject | None
    notes: list[str]


def summarise(
    receipt: Receipt, site: Site, notes: list[str], model: Disaggregator | None
) -> Summary:
    """Sum up a run. ``model`` is its disaggregator, and ``notes`` come before those made here."""
    model = model if receipt.power else None
    statuses = [status for status, _ in receipt.batteries.values()]
    # A model's battery is looked for in every meter's mains, and most meters have none.
    batteries = [
        s for s in statuses if s.measured or s.reason != NO_CHARGE_SEEN or site.has_battery(s.meter)
    ]
    exports = receipt.counts["exports"] > receipt.counts["intervals"] / 100
    return Summary(
        power_meters=len(receipt.power),
        hours=receipt.counts["seconds"] / 3600,
        energy_wh=dict(receipt.energy_wh) if receipt.power else {},
        exports=exports,
        trust=_trust(model, receipt) if model else [],
        measured_batteries=sum(status.measured for status in batteries),
        estimated_batteries=sum(not status.measured for status in batteries),
        alerts=dict(Counter(alert.severity for alert in receipt.alerts)),
        worst_alerts=receipt.worst_alerts(),
        waveform_meters=len(receipt.replaced.get(Scope("events"), {})),
        events=dict(receipt.events),
        rejects=receipt.counts["rejects"],
        first_reject=receipt.first_reject,
        notes=[
            *notes,
            *model_notes(model, site),
            *_power_notes(receipt, site, exports),
            *_battery_notes(batteries, site),
            *_unfound_notes(statuses, batteries),
        ],
    )


def model_notes(model: Model | None, site: Site) -> Iterator[str]:
    """Yield what the model for power cannot do, of what the user may expect."""
    if isinstance(model, Disaggregator):
        yield from model.caveats(site)
    elif site.lists_appliances:
        yield UNUSED_INVENTORY


def _trust(model: Disaggregator, receipt: Receipt) -> list[Trust]:
    particular = set(model.particular_meters())
    homes = dict.fromkeys(
        (meter if meter in particular else "", progress.finest_s)
        for meter, progress in sorted(receipt.power.items(), reverse=True)
    )
    return list({t.appliance: t for home in homes for t in trust_of(model, *home)}.values())


def _power_notes(receipt: Receipt, site: Site, exports: bool) -> Iterator[str]:
    if absent := site.inventories.keys() - set(receipt.power):
        yield f"the site file lists appliances for {some_meters(absent)}, which the data lacks"
    if receipt.counts["lone_intervals"] > max(receipt.counts["intervals"] / 2, 2):
        yield (
            "most readings of power lie many hours apart, too far to tell the energy between them; "
            "if they are energy or a counter, pass --unit"
        )
    if exports:
        yield (
            "mains exports power, and what generates it hides appliances; add a column solar (or "
            "--solar), and one for any battery"
        )


def _battery_notes(batteries: list[BatteryStatus], site: Site) -> Iterator[str]:
    if site.rates_batteries and not batteries:
        yield (
            "the site file's limits were not used: a battery is watched through a battery column, "
            "or through mains by a model that was trained with one"
        )
    elif unseen := site.meters.keys() - {status.meter for status in batteries}:
        yield f"no battery was seen for the site file's {some_meters(unseen)}"
    if idle := [status.meter for status in batteries if status.reason == NO_CHARGE_SEEN]:
        yield (
            f"no charge was seen in the battery of {some_meters(idle)}; it must be in watts, "
            "positive while charging, and read at least every 90 minutes"
        )
    if unlimited := [status.meter for status in batteries if status.reason == NO_LIMITS]:
        yield (
            f"the battery of {some_meters(unlimited)} was not checked, as it has no limits: its "
            "history must show three days and three charges, or else pass --site"
        )
    if noisy := [status.meter for status in batteries if status.reason == TOO_NOISY]:
        yield (
            f"faults of the battery of {some_meters(noisy)} are not watched for, as the home's "
            "other loads would hide them or pass for them; measure it with a smart plug"
        )
    if coarse := [status.meter for status in batteries if status.reason == TOO_COARSE]:
        yield (
            f"no charger is watched in the mains of {some_meters(coarse)}, whose readings are "
            "further apart than the model's; run train on them"
        )


def _unfound_notes(statuses: list[BatteryStatus], batteries: list[BatteryStatus]) -> Iterator[str]:
    if unfound := {s.meter for s in statuses} - {s.meter for s in batteries}:
        yield (
            f"the model's battery was not seen in the mains of {some_meters(unfound)}, so none is "
            "watched there; if there is one, list the meter in the site file"
        )
