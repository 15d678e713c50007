"""Battery hazards: the rules, and following a battery that is measured or seen through mains."""

from wattprint.models.hazards.alerts import silence_notice
from wattprint.models.hazards.charger import Charger, find_charger
from wattprint.models.hazards.tracker import BatteryTracker
from wattprint.models.hazards.watch import Watch
from wattprint.models.hazards.watcher import Watcher

__all__ = ["BatteryTracker", "Charger", "Watch", "Watcher", "find_charger", "silence_notice"]
