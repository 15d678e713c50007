"""The table of each appliance's energy."""

from collections.abc import Sequence

from wattprint.cli.terminal import say, table
from wattprint.schemas.trust import CAVEAT, Trust


def print_energy(
    energy_wh: dict[str, float], hours: float, trust: Sequence[Trust], one_home: bool
) -> None:
    """With how far each can be trusted, where that is known. A kind never seen gets no row."""
    known = {one.appliance: one for one in trust}
    unseen = [name for name, wh in energy_wh.items() if name in known and not wh]
    judged = ["trust", "grounds"] if known else []
    rows = []
    for name, wh in sorted(energy_wh.items(), key=lambda item: -item[1]):
        if name not in unseen:
            mean_w = wh / hours if one_home else None
            verdict = known[name].verdict(mean_w) if name in known else [""] * len(judged)
            rows.append([name, f"{wh / 1000:,.2f}", f"{wh / hours:,.1f}", *verdict])
    table(["appliance", "net kWh", "mean W", *judged], rows)
    if any(one.skill and one.appliance not in unseen for one in trust):
        for line in CAVEAT:
            say(line)
    if unseen:
        say(f"Not seen: {', '.join(unseen)}")
