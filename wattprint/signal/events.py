"""Switching events in a window of waveforms, and the meter's power in each second.

An event belongs to the window in which its onset lies, and depends on nothing beyond that
window's margins. So every event is found once, wherever the windows are cut.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wattprint.schemas import Events, InputError, Reject, Span, Waveform
from wattprint.schemas.events import Event
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.waveforms import MAX_PHASES, sample_at, time_of_sample
from wattprint.signal.clamps import Clamps, oriented
from wattprint.signal.cycles import Cycles, find_cycles
from wattprint.signal.signatures import CURRENT, START, VOLTAGE, block_noise
from wattprint.signal.steps import MIN_STEP_W
from wattprint.signal.switchings import Switching, find_switchings

MIN_VOLTS, MAX_VOLTS = 40.0, 1000.0
MARGIN_BEFORE_S, MARGIN_AFTER_S = 4, 6
"""How many seconds of samples a window needs before and after its span."""

_OFF_SAMPLE = 0.4137
"""A window's edges are moved off the samples by this much. A clean signal's cycles start on a
sample, and rounding would then decide which window an event belongs to."""
_TOGETHER_S = 0.113
"""Switchings on different phases that start within this time belong to one load."""
_CROSSTALK = 0.1
"""A phase that has less than this share of a load's largest current is not part of the load."""
_BALANCED = 0.03
"""Running loads on different phases are one load if their watts agree within this share."""

type _Parts = dict[int, Switching]
"""The switchings of one load, by the number of their phase from 1."""


def find_events(window: Waveform, min_step_w: float = MIN_STEP_W) -> Events:
    """Find the switchings in a window of waveforms, each with its time, watts and signature.

    Args:
        window: The samples, with their margins. Only events that start within its ``span`` are
            returned. With no span it is a whole recording, and the direction of its clamps is
            decided once for all of it. For windows, the transform ``FollowLoads`` does that.
        min_step_w: The smallest step of active power that counts as an event.

    Raises:
        InputError: If the voltage is not that of a mains supply.
    """
    span = window.span or Span(window.start_ns, window.stop_ns)
    searched = Span(max(span.start_ns, window.start_ns), min(span.stop_ns, window.stop_ns))
    phases = window.each_phase()
    cycles = _live_cycles([find_cycles(phase) for phase in phases])

    low, high = (_position(window, time_ns) for time_ns in span)
    together = _TOGETHER_S * window.sample_rate
    reach = (len(phases) - 1) * together
    switchings = [
        (number, switching)
        for number, (phase, live) in enumerate(zip(phases, cycles, strict=True), 1)
        for switching in find_switchings(phase, live, low - reach, high + reach, min_step_w)
    ]
    events = [
        _event(window, parts)
        for parts in _by_load(switchings, together)
        if low <= min(part.onset for part in parts.values()) < high
    ]
    power = _power(window, cycles, searched)
    if not window.span:
        clamps = Clamps()
        clamps.observe(np.nanmax(power[:, 0], axis=0, initial=0).tolist(), [])
        clamps.observe(np.nanmin(power[:, 0], axis=0, initial=0).tolist(), events)
        events = [found for event in events if (found := oriented(event, clamps.directions))]
    return replace(Events.of(window.meter, searched, events), power=power)


def events_or_reject(window: Waveform, min_step_w: float = MIN_STEP_W) -> Events | Reject:
    """Call :func:`find_events`, and return a ``Reject`` in place of its error."""
    try:
        return find_events(window, min_step_w)
    except InputError as error:
        start_ns = max(window.span.start_ns if window.span else 0, window.start_ns)
        place = f"from {np.datetime64(start_ns // SECOND_NS, 's')}Z"
        return Reject(window.source or window.meter, place, str(error), time_ns=start_ns)


def _position(window: Waveform, time_ns: int) -> float:
    return sample_at(time_ns, window.sample_rate) - window.first_sample - _OFF_SAMPLE


def _live_cycles(phases: Sequence[Cycles]) -> list[Cycles]:
    """Keep the cycles that have a mains voltage, and leave out the faint hum of an outage."""
    if not any(phases):
        raise InputError(
            "the voltage holds no cycle of 50 or 60 Hz; "
            "check the sample rate, and that voltage and current are not swapped"
        )
    live = [cycles[(cycles.volts >= MIN_VOLTS) & (cycles.volts <= MAX_VOLTS)] for cycles in phases]
    if not any(live):
        volts = np.median(next(filter(None, phases)).volts)
        raise InputError(
            f"the voltage is {volts:.3g} V RMS, which is no mains supply; check "
            "the channels' order, and --voltage-scale or the voltage_scale of a list or frame"
        )
    return live


def _by_load(switchings: list[tuple[int, Switching]], together: float) -> Iterator[_Parts]:
    """Group the switchings that start within ``together`` samples of each other on other phases."""
    groups: list[_Parts] = []
    for number, switching in sorted(switchings, key=lambda item: item[1].sample):
        for parts in groups[-MAX_PHASES:]:
            first = next(iter(parts.values()))
            is_near = switching.sample - first.sample < together and number not in parts
            if is_near and _are_one_load(first, switching):
                parts[number] = switching
                break
        else:
            groups.append({number: switching})
    # A capture stands for its switching alone, also on the phases where nothing switched.
    triggers = [part for _, part in switchings if part.is_capture and part.change != "running"]
    for parts in groups:
        first = next(iter(parts.values()))
        is_triggered = any(abs(part.sample - first.sample) < 7 * together for part in triggers)
        if not (first.change == "running" and first.is_capture and is_triggered):
            yield parts


def _are_one_load(first: Switching, second: Switching) -> bool:
    if "running" not in (first.change, second.change):
        return True
    return first.change == second.change and abs(second.watts / first.watts - 1) < _BALANCED


def _event(window: Waveform, switchings: _Parts) -> Event:
    """Add up a load's parts.

    Each part's cycles start at its own phase's zero crossing. So the sum of their currents is that
    of a single-phase load with the same active and reactive power.
    """
    parts = switchings
    evidence = tuple(parts[k].evidence if k in parts else 0.0 for k in range(1, MAX_PHASES + 1))
    if len(parts) > 1:
        sizes = {number: part.signature[CURRENT].std() for number, part in parts.items()}
        parts = {k: parts[k] for k in sorted(parts) if sizes[k] >= _CROSSTALK * max(sizes.values())}
    number, lead = max(parts.items(), key=lambda item: abs(item[1].watts))
    signature = lead.signature
    if len(parts) > 1:
        signature = np.sum([part.signature for part in parts.values()], axis=0)
        signature[VOLTAGE] /= len(parts)
        signature[START] *= all(part.change == "on" for part in parts.values())
    sample = window.first_sample + round(min(part.sample for part in parts.values()))
    onset = min(part.onset for part in switchings.values())
    return Event(
        time_ns=time_of_sample(sample, window.sample_rate),
        change=lead.change,
        watts=abs(sum(part.watts for part in parts.values())),
        signatures=signature,
        var=sum(part.var for part in parts.values()),
        phase="+".join(map(str, parts)),
        clarity=min(part.clarity for part in parts.values()),
        clamp=number * lead.direction,
        evidence=evidence,
        onset_ns=time_of_sample(window.first_sample + int(onset + _OFF_SAMPLE), window.sample_rate),
        noise=block_noise(signature),
    )


def _power(window: Waveform, phases: Sequence[Cycles], searched: Span) -> np.ndarray:
    """Return (seconds, 2, phases) the mean watts and var of the cycles that start in each second.

    A second needs half of its cycles on some phase. A phase that has no voltage draws nothing.
    """
    seconds = range(searched.start_ns // SECOND_NS, -(-searched.stop_ns // SECOND_NS) + 1)
    edges = np.array([_position(window, second * SECOND_NS) for second in seconds])
    sums = np.zeros((3, len(phases), len(edges) - 1))
    for number, cycles in enumerate(phases):
        bins = np.searchsorted(edges, cycles.start, "right")
        lengths = cycles.stop - cycles.start
        for row, weights in enumerate([cycles.watts * lengths, cycles.var * lengths, lengths]):
            sums[row, number] = np.bincount(bins, weights, len(edges) + 1)[1:-1]
    power = sums[:2] / np.maximum(sums[2], 1)
    power[..., sums[2].max(axis=0) < window.sample_rate / 2] = np.nan
    return power.transpose(2, 0, 1)
