"""Keeping ``trust.json`` in step with the rows in a results folder."""

from collections import defaultdict
from collections.abc import Mapping

from wattprint.io.shared_model import cached_model_id
from wattprint.models import Disaggregator
from wattprint.schemas.trust import Trust, TrustGroup


def updated_trust(
    groups: list[TrustGroup], model: Disaggregator, intervals_s: Mapping[str, int], is_live: bool
) -> list[TrustGroup]:
    """Return the groups as they are after the model has given rows for these meters.

    ``intervals_s`` has each meter's interval. A stream (``is_live``) has a group for any meter,
    and lists only the meters whose trust differs from that. Other models' groups stay, for the rows
    that those made.
    """
    name = cached_model_id(model)
    earlier = [group for group in groups if group.model != name]
    groups = [group for group in groups if group.model == name]
    particular, members = set(model.particular_meters()), defaultdict(list)
    for meter, interval_s in sorted(intervals_s.items()):
        members[meter if meter in particular else "", interval_s].append(meter)
    usual = next((group.appliances for group in groups if group.meters is None), [])
    usual = model.trust() if is_live else usual
    updated = [
        TrustGroup(others, group.appliances, name)
        for group in groups
        if (others := [meter for meter in group.meters or () if meter not in intervals_s])
    ]
    for (meter, interval_s), meters in members.items():
        if (appliances := trust_of(model, meter, interval_s)) != usual:
            same = next((group for group in updated if group.appliances == appliances), None)
            updated = [group for group in updated if group is not same]
            listed = sorted(meters + ((same and same.meters) or []))
            updated.append(TrustGroup(listed, appliances, name))
    # Even a model with no verdicts is named beside others, or their verdicts would pass for its.
    if usual or (earlier and not updated):
        updated.append(TrustGroup(None, usual, name))
    return earlier + updated


def trust_of(model: Disaggregator, meter: str, interval_s: int) -> list[Trust]:
    """Return how far to trust the model's estimates for a meter with this interval."""
    suited = model.at_interval(interval_s)
    return suited.for_meter(meter).trust() if suited else []
