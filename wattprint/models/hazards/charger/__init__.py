"""Finding a light vehicle's charger in a home's mains, with no sub-meter, and watching it.

All of it rests on one search of a 30-hour window: ``proposals`` lists the stretches that may be
charges, ``features`` describes them, and ``classifier`` weighs them. ``discovery`` runs that search
for every size of charger, ``model`` for a known one's rows, and ``watching`` for its alerts.
"""

from wattprint.models.hazards.charger.discovery import find_charger
from wattprint.models.hazards.charger.model import Charger

__all__ = ["Charger", "find_charger"]
