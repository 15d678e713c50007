"""The table of each appliance's energy."""

from collections.abc import Sequence

from wattprint.cli.terminal import say, table
from wattprint.schemas.trust import CAVEAT, Trust


def print_energy(
    energy_wh: dict[str, float],
    hours: float,
    trust: Sequence[Trust],
    is_single_home: bool,
    exports: bool = False,
) -> None:
    """Print each appliance's energy over ``hours``, and how far to trust it where that is known.

    A kind that was looked for but never seen is listed below the table. If
    ``is_single_home`` is set, the trust also depends on the size of the estimate, and on whether
    the home ``exports`` power that no solar column explains.
    """
    known = {entry.appliance: entry for entry in trust}
    unseen = [name for name, wh in energy_wh.items() if name in known and not wh]
    judged = ["trust", "grounds"] if known else []
    rows = []
    for name, wh in sorted(energy_wh.items(), key=lambda item: -item[1]):
        if name not in unseen:
            mean_w = wh / hours if is_single_home else None
            verdict = (
                known[name].verdict(mean_w, exports and is_single_home)
                if name in known
                else [""] * len(judged)
            )
            rows.append([name, f"{wh / 1000:,.2f}", f"{wh / hours:,.1f}", *verdict])
    table(["appliance", "net kWh", "mean W", *judged], rows)
    if any(entry.skill and entry.appliance not in unseen for entry in trust):
        for line in CAVEAT:
            say(line)
    if unseen:
        say(f"Not seen: {', '.join(unseen)}")
