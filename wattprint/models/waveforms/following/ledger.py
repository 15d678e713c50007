"""The loads that are on: each ``on`` paired with its ``off``, and checked against the total.

Power is complex here, as watts plus var times ``1j``, so that one distance compares both.
"""

from collections.abc import Sequence
from itertools import combinations

import msgspec

from wattprint.schemas.events import Event

_SETTLE_S = 5
"""The total is checked from this many seconds after an event, when any slow start has ended."""
_ALIKE, _SAME_NAME = 0.12, 0.4
"""The share by which two powers may differ and still be one load's, or if their names agree."""
_SLACK_W = 4.0
_MISSED_W = 12.0
"""A smaller step of the total is not taken for a missed event."""
_HIGHEST, _FADED = 1.3, 0.15
"""A load may drift up to this multiple of its start, and has ended once it is below that one."""
_BACKGROUND_W = 30.0
_LONGEST_GAP_S = 60
_MAX_LOADS = 24


class Load(msgspec.Struct, array_like=True):
    """A load that is on.

    Attributes:
        name, phase, var: As its ``on`` event gave them.
        start_w: The watts of that event.
        watts: Its watts now.
        settled_w: Its watts when the total last settled.
    """

    name: str
    phase: str
    var: float
    start_w: float
    watts: float
    settled_w: float

    @property
    def power(self) -> complex:
        return complex(self.watts, self.var * self.watts / self.start_w)


class Ledger(msgspec.Struct):
    """The loads that are on at one meter, whether they have a name or not.

    Attributes:
        loads: In the order in which they started.
        second: The last second that had a total.
        expected: The watts and var that the total should have, going by the events since the last
            check. It is None before the first check.
        settled_w: The total when it last settled after an event or a step.
        check_from_s: The second from which the total is steady enough to be checked, or 0 once
            it has settled.
    """

    loads: list[Load] = []
    second: int = 0
    expected: tuple[float, float] | None = None
    settled_w: float = 0.0
    check_from_s: int = 0

    def resume(self, second: int, running: Sequence[Event]) -> None:
        """Take note of a gap before this second, if there was one, and of what runs after it."""
        if second - self.second > _LONGEST_GAP_S:
            self.loads, self.expected = [], None
        if running:
            total = sum(complex(event.watts, event.var) for event in running)
            if not (self.expected and _is_alike(total, complex(*self.expected), _ALIKE / 4)):
                phases = {phase for event in running for phase in event.phase.split("+")}
                self.loads = [load for load in self.loads if load.phase[0] not in phases]
                self.expected = None
                for event in running:
                    self.switch(second, event)
        self.second = second

    def switch(self, second: int, event: Event) -> None:
        """Start a load, or end the loads that an ``off`` belongs to."""
        power = complex(event.watts, event.var)
        if event.change == "off":
            self._end(event, power)
        elif (watts := event.watts) > 0:
            self.loads.append(Load(event.appliance, event.phase, event.var, watts, watts, watts))
            del self.loads[:-_MAX_LOADS]
        if self.expected:
            power = complex(*self.expected) + (-power if event.change == "off" else power)
            self.expected = power.real, power.imag
        self.check_from_s = second + _SETTLE_S

    def check(self, second: int, watts: float, var: float, generates: bool) -> None:
        """Compare the loads with a second's total, so that a missed event does not last.

        A step that no event explains ends the loads that match it. A slow change is shared between
        the loads and the rest of the home, unless the home ``generates`` power.
        """
        if second < self.check_from_s:
            return
        expected, self.expected = self.expected, (watts, var)
        if expected and not self.check_from_s:
            if abs(watts - expected[0]) < max(_MISSED_W, 0.02 * abs(watts)):
                if self.loads and not generates:
                    self._share_drift(watts)
                return
            # The step may lie within this second, so it is measured a little later.
            self.expected, self.check_from_s = expected, second + 2
            return
        if expected and (fall := complex(*expected) - complex(watts, var)).real > _MISSED_W:
            self._remove(self._matching(fall, self.loads))
        if not generates:
            self._fit_within(watts)
        self.settled_w, self.check_from_s = watts, 0
        for load in self.loads:
            load.settled_w = load.watts

    def _end(self, event: Event, power: complex) -> None:
        """End the load of the same name and size, or else any one or two that fit, or a stage."""
        nearby = [load for load in self.loads if set(load.phase) & set(event.phase) - {"+"}]
        named = [load for load in nearby if load.name == event.appliance]
        ended = self._matching(power, named)
        # A name that fits loosely is likelier than one other load that fits well, but not than a
        # sum that includes the named one.
        fitting = self._matching(power, nearby)
        if not any(load.name == event.appliance for load in fitting):
            fitting = self._matching(power, named, _SAME_NAME) or fitting
        if ended := ended or fitting:
            self._remove(ended)
        elif named:
            load = min(named, key=lambda load: abs(load.power - power))
            load.watts -= event.watts
            self._remove([load] * (load.watts < _FADED * load.start_w))

    def _matching(self, power: complex, loads: list[Load], share: float = _ALIKE) -> list[Load]:
        """Return the one load, or else the two, whose power is nearest to this, if it is alike."""
        for size in 1, 2:
            sums = {
                pair: sum(loads[k].power for k in pair)
                for pair in combinations(range(len(loads)), size)
            }
            best = min(sums, key=lambda pair: abs(sums[pair] - power), default=None)
            if best and _is_alike(sums[best], power, share):
                return [loads[k] for k in best]
        return []

    def _remove(self, ended: list[Load]) -> None:
        self.loads = [load for load in self.loads if not any(load is other for other in ended)]

    def _fit_within(self, watts: float) -> None:
        """End loads for as long as they add up to clearly more than the total."""
        while (excess := sum(load.watts for load in self.loads) - watts) > 0.1 * watts + _MISSED_W:
            if not self.loads:
                return
            self._remove([min(self.loads, key=lambda load: abs(load.watts - excess))])

    def _share_drift(self, watts: float) -> None:
        """Share the total's drift by the squares of the sizes, as a Kalman update would."""
        drift = watts - self.settled_w
        rest = self.settled_w - sum([load.settled_w for load in self.loads])
        spread = sum([load.settled_w**2 for load in self.loads])
        share = drift / (spread + max(rest, rest + drift, _BACKGROUND_W) ** 2)
        has_faded = False
        for load in self.loads:
            load.watts = min(load.settled_w + share * load.settled_w**2, _HIGHEST * load.start_w)
            has_faded |= load.watts < _FADED * load.start_w
        if has_faded:
            self.loads = [load for load in self.loads if load.watts >= _FADED * load.start_w]
            self.check_from_s = self.second + 1


def _is_alike(first: complex, second: complex, share: float) -> bool:
    return abs(first - second) < share * max(abs(first), abs(second)) + _SLACK_W
