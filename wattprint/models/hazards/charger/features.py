"""Describing each proposed charge by the numbers from which the classifier judges it.

Powers are shares of the charger's highest. A number that the window cannot give is NaN or infinite.
"""

from typing import Any

import numpy as np

from wattprint.models.hazards.charger.proposals import STALLED, charge_watts
from wattprint.models.hazards.charger.window import (
    Window,
    jump_fit,
    jump_w,
    lowest,
    rows_in,
    total_step,
)
from wattprint.signal.compiled import kernel

_HOME, _KIND, _START, _BULK, _END, _STAIRS = 4, 10, 14, 16, 26, 6
"""How many features describe each part."""
FEATURES = _HOME + _KIND + _START + _BULK + _END + _STAIRS


@kernel
def describe(
    window: Window, proposals: np.ndarray, usual_taper_min: float, usual_wh: float
) -> np.ndarray:
    """Return the (proposals, FEATURES) features.

    Args:
        window: The window that the proposals are from.
        proposals: ``PROPOSAL`` records.
        usual_taper_min: The time constant of the charger's tapers, or NaN if it is not known yet.
        usual_wh: The usual energy of its charges, or NaN.
    """
    features, home = np.empty((len(proposals), FEATURES)), _home(window)
    for number in range(len(proposals)):
        proposal = proposals[number]
        watts = charge_watts(proposal, window.top_w, window.start_w, window.minutes)
        values = (
            home
            + _kind(window, proposal, watts, usual_taper_min, usual_wh)
            + _start(window, proposal)
            + _bulk(window, proposal, watts)
            + _end(window, proposal)
            + _stairs(window, proposal.knee, 40)
            + _stairs(window, proposal.knee, 110)
        )
        for place, value in enumerate(values):
            features[number, place] = value
    return features


@kernel
def _home(window: Window) -> tuple[float, ...]:
    """Describe how much the whole window has that could pass for the charger."""
    starts = high = raised = noise = 0.0
    for row in range(0, len(window.above) - 1):
        jump = window.steps[row] + window.steps[row + 1]
        is_start = abs(jump - window.start_w) < window.start_spread_w + 0.04 * window.top_w
        starts += is_start * (window.steps[row] > 0.3 * jump)
        high += window.above[row] > 0.8 * window.top_w
        raised += window.above[row] > 0.2 * window.top_w
        noise += 1 / window.noise[row]
    rows = len(window.above)
    return np.log1p(starts) - 1, 3 * high / rows - 1, 3 * raised / rows - 2, np.log(rows / noise)


@kernel
def _kind(
    window: Window, proposal: Any, watts: np.ndarray, usual_taper_min: float, usual_wh: float
) -> tuple[float, ...]:
    """Describe the charger, and the charge as a whole."""
    return (
        np.log(window.top_w / 250),
        np.log(window.minutes),
        window.floor_w / window.top_w,
        1.0 * (proposal.ending == 0),
        1.0 * (proposal.ending == 1),
        1.0 * (proposal.ending == 2),
        np.log((proposal.knee - proposal.start) * window.minutes / 120),
        np.log(watts.sum() * window.minutes / 60 / usual_wh),
        np.log(proposal.taper_min / usual_taper_min),
        np.log(20 * window.start_spread_w / window.top_w),
    )


@kernel
def _start(window: Window, proposal: Any) -> tuple[float, ...]:
    """Describe the switching on. A motor's power sags after it starts, and a charger's does not."""
    row, top_w, above = proposal.start, window.top_w, window.above
    near, far = rows_in(window, 12), rows_in(window, 75)
    error_w = jump_w(window, row) - window.start_w
    near_w, far_w = lowest(above, row - near, row), lowest(above, row - far, row)
    return (
        3 * error_w / top_w,
        abs(error_w) / (window.start_spread_w + window.noise[row]),
        proposal.start_score / 3,
        (proposal.start_score - proposal.rival_start) / 2,
        20 * abs(total_step(window, row - 1, row, np.inf)) / top_w,
        20 * total_step(window, row + 2, row + 4, np.inf) / top_w,
        50 * total_step(window, row + 2, row + 2 + near, 0.06 * top_w) / top_w,
        5 * (lowest(above, row + 1, row + 1 + near) - near_w - window.start_w) / top_w,
        5
        * (lowest(above, row + 1, min(row + far, proposal.knee)) - far_w - window.start_w)
        / top_w,
        3 * near_w / top_w,
        3 * far_w / top_w,
        5 * lowest(above, row - 5 * far, row) / top_w,
        (row - proposal.plateau_start) * window.minutes / 30,
        np.log(30 * window.noise[row] / top_w),
    )


@kernel
def _bulk(window: Window, proposal: Any, watts: np.ndarray) -> tuple[float, ...]:
    """Describe the stage at full power: how it climbs, and what it leaves for the home."""
    first, stop, top_w = proposal.start + 2, proposal.knee, window.top_w
    rows, hour = max(stop - first, 1), rows_in(window, 60)
    noise_w = rising = at_floor = ups = downs = 0.0
    for row in range(first, stop):
        step_w, jump = window.steps[row], jump_w(window, row)
        noise_w += np.log(window.noise[row] / top_w) if row % 4 == 0 else 0
        rising += step_w * window.noise[row] / (window.noise[row] ** 2 + step_w**2)
        at_floor += abs(window.above[row] - watts[row - proposal.start]) < 0.15 * top_w
        if row < stop - 2 and abs(step_w) > 0.45 * abs(jump):
            ups += abs(jump - window.start_w) < 0.12 * top_w
            downs += abs(jump + window.start_w) < 0.12 * top_w
    early_w = lowest(window.above, first, first + rows // 3 + 1)
    late_w = lowest(window.above, stop - rows // 3 - 1, stop)
    before_w = lowest(window.above, proposal.start - 2 * hour, proposal.start)
    return (
        4 * noise_w / rows + 3.5,
        rising / np.sqrt(rows) * 3,
        3 * at_floor / rows,
        ups,
        downs - ups,
        10 * total_step(window, first, stop, 3.0 * window.minutes) / top_w,
        10 * total_step(window, first, stop, 0.05 * top_w) / top_w,
        5 * total_step(window, first, stop, 0.2 * top_w) / top_w,
        5 * (lowest(window.above, first, stop) - window.start_w) / top_w,
        5 * (early_w - window.start_w) / top_w,
        5 * (late_w / top_w - 1),
        5 * (lowest(window.above, max(stop - hour // 2, first), stop) / top_w - 1),
        5 * ((late_w - before_w) / top_w - 1),
        5 * (late_w - early_w) / top_w,
        proposal.inner_taper / 5,
        proposal.inner_drop / 2,
    )


@kernel
def _end(window: Window, proposal: Any) -> tuple[float, ...]:
    """Describe how the charge ends, and where that leaves mains."""
    knee, stop, top_w, above = proposal.knee, proposal.stop, window.top_w, window.above
    row, is_stalled = min(knee, len(above) - 1), proposal.ending == STALLED
    quarter, hour = rows_in(window, 15), rows_in(window, 60)
    settled = knee + rows_in(window, 2.3 * proposal.taper_min)
    fine_w, coarse_w = 0.1 * top_w * window.minutes**0.5, 0.45 * top_w * window.minutes**0.2
    drop_w, before_w = -jump_w(window, row), lowest(above, knee - hour // 2, knee)
    falling = 0.0
    for later in range(knee, min(settled, len(above))):
        falling -= window.steps[later] / (abs(window.steps[later]) + 0.005 * top_w)
    return (
        5 * (drop_w / top_w - 1),
        10 * (drop_w - jump_w(window, proposal.start)) / top_w,
        jump_fit(window, row, -0.96 * top_w, 0.04 * top_w) / 2,
        20 * abs(total_step(window, row + 2, row + 3, np.inf)) / top_w,
        proposal.taper_fit / 5,
        (proposal.taper_fit - proposal.rival_taper) / 5,
        np.log(proposal.taper_min / 24),
        np.log(30 * window.noise[min(knee + quarter, len(above) - 1)] / top_w),
        falling / np.sqrt(settled - knee),
        10 * total_step(window, knee - quarter, knee, fine_w) / top_w,
        5 * total_step(window, knee, knee + quarter, fine_w) / top_w,
        5 * total_step(window, knee + quarter, knee + hour, fine_w) / top_w,
        5 * total_step(window, knee + hour, knee + 2 * hour, fine_w) / top_w,
        5 * (total_step(window, knee, settled, fine_w) / top_w + 0.85),
        5 * total_step(window, knee, knee + quarter, coarse_w) / top_w,
        5 * (total_step(window, knee, knee + 2 * hour, coarse_w) / top_w + 0.85),
        5 * ((before_w - lowest(above, knee + 1, settled + hour // 2)) / top_w - 1),
        5 * (before_w - lowest(above, knee + 1, knee + 1 + quarter)) / top_w,
        5 * (before_w - lowest(above, knee + 1, knee + hour)) / top_w,
        5 * lowest(above, stop, stop + hour) / top_w,
        5 * lowest(above, knee + 1, knee + 4 * hour) / top_w,
        (proposal.plateau_stop - knee) * window.minutes / 30,
        min((len(above) - knee) * window.minutes / 60, 4.0),
        5 * proposal.stall_w / top_w,
        is_stalled * (stop - knee) * window.minutes / 240,
        is_stalled * 10 * (lowest(above, stop - 2 * hour, stop - 1) - proposal.stall_w) / top_w,
    )


@kernel
def _stairs(window: Window, knee: int, minutes: int) -> tuple[float, float, float]:
    """Describe the moderate steps after the knee. In a taper by steps, they all go down."""
    net = down = up = 0.0
    for row in range(knee - 1, min(knee + rows_in(window, minutes), len(window.steps))):
        share = window.steps[row] / window.top_w
        if 0.012 + 2 * window.noise[row] / window.top_w < abs(share) < 0.45:
            net, down, up = net - np.sign(share), down + max(-share, 0), up + max(share, 0)
    return net / 3, 5 * (down - up - 0.8), 4 * (down - up) / (down + up + 0.1) - 2
