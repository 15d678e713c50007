"""Following one meter through its events, in order of time.

Finding and naming an event needs only the seconds around it. What needs the meter's past is here:
the direction of its clamps, its own devices, and which loads are on.
"""

from wattprint.models.waveforms.following.follower import (
    Block,
    Followed,
    LoadFollower,
    MeterLoads,
    Profile,
)
from wattprint.models.waveforms.following.minutes import Minute

__all__ = ["Block", "Followed", "LoadFollower", "MeterLoads", "Minute", "Profile"]
