"""The state machine that takes a meter's named events, one second after another."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np

from wattprint.models.waveforms.following.devices import Devices
from wattprint.models.waveforms.following.ledger import Ledger
from wattprint.models.waveforms.following.minutes import Minute
from wattprint.models.waveforms.harmonics.kinds import LoadKinds
from wattprint.models.waveforms.harmonics.spectra import Spectra
from wattprint.models.waveforms.harmonics.sums import Library
from wattprint.models.waveforms.identifier import Identifier
from wattprint.schemas import Events, Span
from wattprint.schemas.events import Event
from wattprint.schemas.records import BATTERY, MAINS, OTHER, SECOND_NS, SOLAR, UNKNOWN
from wattprint.schemas.site import Site
from wattprint.schemas.site.waveforms import Panel
from wattprint.signal.clamps import Clamps, oriented
from wattprint.signal.signatures import CURRENT, VOLTAGE

_LONGEST_WAIT_S = 60
"""While a clamp's direction is in doubt, a second waits this long for later switchings."""
_EXPORT_W = -20.0
_LEAST_REST_W, _LEAST_REST_SHARE = 15.0, 0.04
"""What is left of a ``running`` load, once its known parts are taken out, is an event from this
many watts and this share of the whole."""
_NO_CHANNEL = {MAINS, OTHER, UNKNOWN, SOLAR}


class Second(msgspec.Struct, array_like=True, gc=False):
    """A second's watts and var on each phase as they were measured, if known, and its events."""

    number: int
    watts: list[float]
    var: list[float]
    events: list[Event]


class Block(msgspec.Struct, array_like=True):
    """What the follower needs of an ``Events``, which is small enough to keep and to shuffle."""

    searched: Span
    seconds: list[Second]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, events: Events) -> Block:
        """Keep the mean cycles of each signature, and leave out the seconds that hold nothing."""
        first, by_second = events.searched.start_ns // SECOND_NS, defaultdict(list)
        for event in events.rows():
            number = min(max(event.onset_ns // SECOND_NS - first, 0), len(events.power) - 1)
            by_second[number].append(event._replace(signatures=event.signatures[:2].copy()))
        seconds = []
        for k, (watts, var) in enumerate(events.power.tolist()):
            if not math.isnan(watts[0]):
                seconds.append(Second(first + k, watts, var, by_second.get(k, [])))
            elif k in by_second:
                seconds.append(Second(first + k, [], [], by_second[k]))
        return cls(events.searched, seconds, events.notes)


class Profile(msgspec.Struct):
    """What is known of a meter's wiring and devices, which lasts from one run to the next.

    Attributes:
        generates: Whether the home has ever exported.
        has_battery: Whether an appliance called ``battery`` has ever run.
    """

    clamps: Clamps = msgspec.field(default_factory=Clamps)
    devices: Devices = msgspec.field(default_factory=Devices)
    generates: bool = False
    has_battery: bool = False


class MeterLoads(msgspec.Struct):
    """All that the follower remembers of one meter.

    Attributes:
        waiting: The seconds that wait for the direction of a clamp.
        unsent: The searched time whose events have not been given yet.
    """

    profile: Profile = msgspec.field(default_factory=Profile)
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    minute: Minute = msgspec.field(default_factory=Minute)
    waiting: list[Second] = []
    unsent: list[Span] = []


@dataclass
class Followed:
    """What following a meter has given.

    Attributes:
        events: Each event, after the second that it belongs to.
        searched: The time for which these are all of the events.
        minutes: The readings of power.
        notes: What the user should know.
        is_correction: Whether some of that time has been given before.
    """

    meter: str
    events: list[tuple[int, Event]] = field(default_factory=list)
    searched: list[Span] = field(default_factory=list)
    minutes: list[Minute] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    is_correction: bool = False

    def blocks(self) -> Iterator[Events]:
        """Yield the events, in a block for each unbroken stretch of the searched time."""
        spans: list[Span] = []
        for span in self.searched:
            is_joined = spans and span.start_ns == spans[-1].stop_ns
            spans.append(Span(spans.pop().start_ns, span.stop_ns) if is_joined else span)
        ends_ns, events = [span.stop_ns for span in spans[:-1]], defaultdict(list)
        for second, event in self.events:
            time_ns = max(second * SECOND_NS, event.onset_ns)
            events[int(np.searchsorted(ends_ns, time_ns, "right"))].append(event)
        for number, span in enumerate(spans):
            block = Events.of(self.meter, span, events[number], named=True)
            yield replace(block, notes=tuple(self.notes))


@dataclass
class LoadFollower:
    """Gives a meter's events their final direction and names, and each appliance its energy.

    The results depend only on the order of the seconds, and not on how they are cut into blocks.

    Args:
        model: The identifier that named the events.
        site: The user's names for devices, and the directions of clamps where they are known.
    """

    model: Identifier
    site: Site = field(default_factory=Site)

    def follow(self, state: MeterLoads, block: Block, found: Followed) -> None:
        """Take a meter's next block, and add the results that are final to ``found``."""
        panel, clamps = self.site.panel_of(found.meter), state.profile.clamps
        state.unsent.append(block.searched)
        found.notes |= dict.fromkeys(block.notes)
        for second in block.seconds:
            if state.waiting and second.number - state.waiting[0].number >= _LONGEST_WAIT_S:
                self._release(state, panel, found)
            state.waiting.append(second)
            clamps.observe(second.watts, second.events)
            if panel.clamps or clamps.is_sure:
                self._release(state, panel, found)
        cut_ns = state.waiting[0].number * SECOND_NS if state.waiting else block.searched.stop_ns
        found.searched += (Span(a, min(b, cut_ns)) for a, b in state.unsent if a < cut_ns)
        state.unsent = [Span(max(a, cut_ns), b) for a, b in state.unsent if b > cut_ns]

    def flush(self, state: MeterLoads, found: Followed) -> None:
        """Add all that is held back to ``found``, as the meter has ended."""
        self._release(state, self.site.panel_of(found.meter), found)
        found.searched += state.unsent
        state.unsent = []
        self._close_minute(state, 0, found)

    def _release(self, state: MeterLoads, panel: Panel, found: Followed) -> None:
        """Follow the waiting seconds, with the clamps' directions as they are known now."""
        directions = panel.clamps or state.profile.clamps.directions
        if -1 in directions and not panel.clamps:
            found.notes |= dict.fromkeys(_reversed_notes(directions))
        for second in state.waiting:
            if second.number >= state.minute.start_s + 60 or second.number < state.minute.start_s:
                self._close_minute(state, second.number, found)
            changes = self._take_events(state, second, directions, panel, found)
            if second.watts:
                _take_power(state, second, directions, changes)
            if second.number % 60 == 59:
                self._close_minute(state, second.number + 1, found)
        state.waiting = []

    def _take_events(
        self,
        state: MeterLoads,
        second: Second,
        directions: Sequence[int],
        panel: Panel,
        found: Followed,
    ) -> dict[str, float]:
        """Name a second's events, and enter them in the ledger.

        Returns each load's joules in this second, less those that its watts at the end would give.
        """
        ledger, number, changes = state.ledger, second.number, dict[str, float]()
        if not second.events:
            ledger.resume(number, ())
            return changes
        events = [
            part
            for event in second.events
            if (turned := oriented(event, directions))
            for part in self._parts(turned, state.profile)
        ]
        named = [self._grouped(e, state, panel) for e in events if e.change == "running"]
        ledger.resume(number, named)
        for event in (event for event in events if event.change != "running"):
            passed = min(max((event.onset_ns - number * SECOND_NS) / SECOND_NS, 0), 1)
            before = [(load.name, load.watts) for load in ledger.loads]
            named.append(event := self._grouped(event, state, panel))
            ledger.switch(number, event)
            for name, watts in before + [(load.name, -load.watts) for load in ledger.loads]:
                changes[name] = changes.get(name, 0) + watts * passed
        for event in named:
            name = panel.devices.get(event.appliance.casefold(), event.appliance)
            found.events.append((number, event._replace(appliance=name)))
        return changes

    def _close_minute(self, state: MeterLoads, second: int, found: Followed) -> None:
        """Give the open minute with the appliances' final names, and open that of ``second``."""
        minute, state.minute = state.minute, Minute(second - second % 60)
        if not minute.is_usable:
            return
        known = () if self._is_unlabelled else self.model.appliances_
        names = {name.casefold(): name for name in known} | self.site.panel_of(found.meter).devices
        joules = {name: 0.0 for name in names.values() if name != BATTERY}
        for device, energy in minute.joules.items():
            if name := names.get(device.casefold()):
                joules[name] = joules.get(name, 0) + max(energy, 0)
        # A battery is watched, so it has readings only from its first charge on.
        state.profile.has_battery |= BATTERY in joules
        if state.profile.has_battery:
            joules.setdefault(BATTERY, 0.0)
        minute.joules = {name: energy for name, energy in joules.items() if name not in _NO_CHANNEL}
        found.minutes.append(minute)

    def _parts(self, event: Event, profile: Profile) -> list[Event]:
        """Split a ``running`` event into the known loads that can be told in it, and the rest."""
        if event.change != "running":
            return [event]
        voltage, current = event.signatures[VOLTAGE], event.signatures[CURRENT]
        library = profile.devices.library() if self._is_unlabelled else self._library
        if not library or not self.model.suits_supply(voltage.std()):
            return [event]
        parts, present = library.explain(_spectra(event), event.appliance)
        if not parts:
            is_named = not self._is_unlabelled and event.appliance in library.names
            return [
                event._replace(confidence=min(event.confidence, present)) if is_named else event
            ]
        events = []
        for part in parts:
            own = part.current(voltage)
            events.append(_with_current(event, own, part.name, part.confidence))
            current = current - own
        rest = _with_current(event, current, UNKNOWN, min(part.confidence for part in parts))
        if self._is_unlabelled:
            rest = rest._replace(appliance=str(self.model.predict(rest.signatures[None])[0]))
        return events + [rest] * (rest.watts > max(_LEAST_REST_W, _LEAST_REST_SHARE * event.watts))

    def _grouped(self, event: Event, state: MeterLoads, panel: Panel) -> Event:
        """With no trained model, name an event after the meter's device that it is most like."""
        if not self._is_unlabelled:
            return event
        running = {load.name for load in state.ledger.loads} if event.change == "off" else ()
        spectrum = _spectra(event).table()[0]
        name = state.profile.devices.name(spectrum, event.appliance, running, panel.devices)
        return event._replace(appliance=name)

    @cached_property
    def _is_unlabelled(self) -> bool:
        return isinstance(self.model, LoadKinds)

    @cached_property
    def _library(self) -> Library | None:
        return self.model.library()


def _take_power(
    state: MeterLoads, second: Second, directions: Sequence[int], changes: dict[str, float]
) -> None:
    """Check the ledger against a second's total, and add that second to the open minute."""
    watts = math.sumprod(second.watts, signs := directions[: len(second.watts)])
    if watts < _EXPORT_W:
        state.profile.generates = True
    ledger, minute = state.ledger, state.minute
    ledger.check(second.number, watts, math.sumprod(second.var, signs), state.profile.generates)
    minute.seconds.append(second.number)
    minute.mains.append(round(watts, 3))
    for load in ledger.loads:
        minute.joules[load.name] = minute.joules.get(load.name, 0) + load.watts
    for name, joules in changes.items():
        minute.joules[name] = minute.joules.get(name, 0) + joules


def _spectra(event: Event) -> Spectra:
    return Spectra.of_cycles(event.signatures[None], np.array([event.noise]))


def _with_current(event: Event, current: np.ndarray, name: str, confidence: float) -> Event:
    """Return the part of a ``running`` event that draws this cycle of current."""
    voltage = event.signatures[VOLTAGE]
    return event._replace(
        watts=float(np.mean(voltage * current)),
        var=float(np.mean(np.roll(voltage, len(voltage) // 4) * current)),
        signatures=np.array([voltage, current], np.float32),
        appliance=name,
        confidence=confidence,
    )


def _reversed_notes(directions: Sequence[int]) -> Iterator[str]:
    for number, direction in enumerate(directions, 1):
        if direction < 0:
            yield (
                f"the clamp on phase {number} was taken to be reversed; if the negative power is "
                'an export, write clamps = "forward" in the site file'
            )
