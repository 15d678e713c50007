"""Printing what ``train`` found in a home's mains."""

from collections import defaultdict
from collections.abc import Sequence

from wattprint.cli.energy import print_energy
from wattprint.cli.terminal import say, table
from wattprint.evaluation.home import HomeFindings, RecurringLoad
from wattprint.models import Disaggregator
from wattprint.schemas.inventory import KINDS
from wattprint.schemas.ownership import Owned

_SHOWN_METERS = 3


def print_findings(model: Disaggregator, findings: HomeFindings) -> None:
    """Print each appliance's energy and trust, then the recurring loads and how to name one."""
    meters = list(findings.recurring_loads)
    is_single_home = len(meters) == 1
    trust = model.for_meter(meters[0]).trust() if is_single_home else model.trust()
    print_energy(findings.energy_wh, findings.hours, trust, is_single_home)
    if absent := [kind for kind in KINDS if kind not in model.appliances_]:
        say(f"Left in other, for lack of support: {', '.join(absent)}")
    recurring = {meter: loads for meter, loads in findings.recurring_loads.items() if loads}
    if len(recurring) > _SHOWN_METERS:
        say(f"{len(recurring):,} meters have recurring loads of no known kind; see model.json.")
        recurring = dict(list(recurring.items())[:_SHOWN_METERS])
    for meter, loads in recurring.items():
        say(f"Recurring loads of no known kind in {meter}:")
        table(["W", "minutes", "uses", "kWh", f"mostly starts ({findings.zone})"], map(_row, loads))
    if recurring:
        example = next(iter(recurring.values()))[0]
        say("They stay in other until they are named in the site file, such as:")
        say("  [loads.my_name]")
        say(f"  watts = {example.watts:g}")
        say(f"  minutes = {example.minutes:g}")


def print_ownership(rows: Sequence[Owned], out: str) -> None:
    """Print how many of a fleet's homes probably have each thing. ``out`` is the model's folder."""
    owners = defaultdict(list)
    for row in rows:
        if row.probability >= 0.5:
            owners[row.appliance].append(row.kwh_per_day)
    say(f"Of {len({row.meter for row in rows}):,} homes, in {out}/ownership:")
    cells = ([name, f"{len(kwh):,}", f"{sum(kwh) / len(kwh):.1f}"] for name, kwh in owners.items())
    table(["probably has", "homes", "mean kWh a day"], cells)


def _row(load: RecurringLoad) -> list[str]:
    hours = ", ".join(f"{start:02}:00-{stop:02}:00" for start, stop in load.hours)
    sizes = f"{load.watts:,.0f}", f"{load.minutes:g}", f"{load.uses:,}", f"{load.kwh:,.2f}"
    return [*sizes, hours or "at any time"]
