"""An alert in plain words: what was seen, against which limit, since when."""

from datetime import UTC, datetime

UNITS = {
    "fast_charge": "W",
    "fast_discharge": "W",
    "no_taper": "Wh",
    "overcharge": "Wh",
    "endless_charge": "h",
    "over_discharge": "Wh",
    "rapid_cycling": "cycles",
    "efficiency_loss": "%",
    "forbidden_charge": "Wh",
}

# For each hazard: what was seen, the sentence for a rated limit, and that for a learnt one.
_SENTENCES = {
    "fast_charge": (
        "has charged at {observed}",
        "Its limit is {limit}.",
        "Its history suggests a limit of {limit}.",
    ),
    "fast_discharge": (
        "has discharged at {observed}",
        "Its limit is {limit}.",
        "Its history suggests a limit of {limit}.",
    ),
    "no_taper": (
        "has taken in {observed} without tapering",
        "With its capacity, its power should have fallen before {limit}.",
        "Going by its history, its power should have fallen before {limit}.",
    ),
    "overcharge": (
        "has taken in {observed}",
        "Its capacity allows {limit}, with losses.",
        "Its history suggests that it takes {limit} at most.",
    ),
    "endless_charge": (
        "has been charging for {observed}",
        "A charge should end within {limit}.",
        "Going by its history, a charge should end within {limit}.",
    ),
    "over_discharge": (
        "has given out {observed}",
        "Its capacity is {limit}.",
        "Its history suggests that it holds {limit} at most.",
    ),
    "rapid_cycling": (
        "has gone through {observed} in quick succession",
        "The limit is {limit}.",
        "Its history suggests a limit of {limit}.",
    ),
    "efficiency_loss": (
        "has given back at most {observed} of the energy that it took in",
        "It should give back {limit} or more.",
        "Going by its history, it should give back {limit} or more.",
    ),
    "forbidden_charge": ("has taken in {observed}", *["Charging is forbidden here."] * 2),
}


def describe(
    hazard: str, observed: float, limit: float, since_s: int, learnt: bool, measured: bool
) -> str:
    """Write an alert's message.

    Args:
        hazard: The hazard's name.
        observed: What was seen, in the hazard's unit from ``UNITS``.
        limit: What that was held to, in the same unit.
        since_s: The Unix second at which the hazard began to build up.
        learnt: Whether the limit comes from the battery's history.
        measured: False if the battery's power is estimated from mains.
    """
    seen, *limits = _SENTENCES[hazard]
    since, unit = datetime.fromtimestamp(since_s, UTC), UNITS[hazard]
    text = f"Since {since:%Y-%m-%d %H:%M} UTC, the battery {seen}. {limits[learnt]}"
    source = "" if measured else " Its power is estimated from mains."
    large = min(observed, limit) >= 10_000
    seen, bound = _amount(observed, unit, large), _amount(limit, unit, large)
    if seen == bound:
        seen = f"{min(observed, limit - 0.1):.1f}%" if unit == "%" else f"just over {seen}"
    return text.format(observed=seen, limit=bound) + source


def describe_silence(since_s: int, hours: float, measured: bool) -> str:
    """Write the message for a battery that has had no readings since a Unix second."""
    source = "the battery" if measured else "the mains through which the battery is followed"
    return (
        f"Since {datetime.fromtimestamp(since_s, UTC):%Y-%m-%d %H:%M} UTC, no readings of {source} "
        f"have come for {hours:.0f} hours. A fault in this time would not have been seen."
    )


def _amount(value: float, unit: str, large: bool) -> str:
    """Write a value with its unit, in kW or kWh if it is ``large``."""
    if unit == "h":
        return f"{value:,.1f} hours"
    if unit in ("W", "Wh") and large:
        return f"{value / 1000:,.1f} k{unit}"
    return f"{value:,.0f}{'' if unit == '%' else ' '}{unit}"
