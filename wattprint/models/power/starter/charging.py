"""The part of the starter model that knows the home's e-bike charger."""

import numpy as np

from wattprint.models.hazards import Charger, find_charger
from wattprint.schemas.inventory import Inventory
from wattprint.schemas.records import DAY_S
from wattprint.schemas.trust import Trust

EBIKE_CHARGER = "ebike_charger"
CHARGER_TRUST = Trust(EBIKE_CHARGER, rule="its start, rise and taper; tested on simulated chargers")
_LEAST_DAYS = 3


class ChargerKnowledge:
    """A mixin for ``Starter``. A charge is too long for its network, and has a search of its own.

    Attributes
    ----------
    charger_ : array or None
        The result of ``Charger.to_array``, if a charger was sought in the home's mains.
    """

    interval_s: int
    inventory: Inventory
    charger_: np.ndarray | None = None
    _forbids_charging = False

    @property
    def charger(self) -> Charger:
        """What is known of the charger, at this model's interval and with its inventory."""
        if self.charger_ is not None and not self._rules_out_charger:
            known = Charger.from_array(self.charger_)
            if known.interval_s == self.interval_s:
                return known
        return Charger(self.interval_s)

    def chargers(self) -> dict[str, Charger]:
        """Return the home's charger, or an unknown one to look for where charging is forbidden."""
        return {"": self.charger} if self.charger.found or self._forbids_charging else {}

    @property
    def _rules_out_charger(self) -> bool:
        """Whether the user says that the home has no charger, or has described it as a load."""
        is_denied = self.inventory.appliances.get(EBIKE_CHARGER) is False
        return is_denied or EBIKE_CHARGER in self.inventory.loads

    def _seek_charger(self, mains: np.ndarray, index: np.ndarray) -> None:
        """Look for a charger in one home's mains, if there are enough days of it."""
        is_enough = len(mains) * self.interval_s >= _LEAST_DAYS * DAY_S
        if is_enough and self.charger.can_be_sought and not self._rules_out_charger:
            self.charger_ = find_charger(mains, index, self.interval_s).to_array()

    def _charger_ownership(self) -> dict[str, tuple[float, float]]:
        """Return the charger's entry in ``ownership``, if the search decides it."""
        if not self._search_decides(EBIKE_CHARGER):
            return {}
        charger = self.charger
        return {EBIKE_CHARGER: (round(charger.probability, 3), round(charger.kwh_per_day, 3))}

    def _search_decides(self, kind: str) -> bool:
        """Whether the search speaks for a kind. A listed one that it missed is the network's."""
        if kind != EBIKE_CHARGER or self.charger_ is None:
            return False
        return self.charger.found or not self.inventory.appliances.get(kind)
