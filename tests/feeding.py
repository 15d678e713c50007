"""Messages for an intake, and feeding them to it with no broker."""

import json

from wattprint.schemas import Reject
from wattprint.schemas.messages import Message
from wattprint.signal.context import Context
from wattprint.transforms.intake import Branch, Intake

START = 1_303_132_980  # 2011
POWER = Branch("power", "power", 600, 60, Context(29, 29))
WAVEFORM = Branch("waveform", "waveforms", 10)


def reading(time, mains=100.0):
    return json.dumps({"version": 1, "time": time, "mains": mains}).encode()


def feed(branch, keyed, rng=None, pause=0.0, flush=True):
    """With ``rng``, in random batches, with restarts, and silences at the rate ``pause``."""
    messages = [Message(0, offset, 0, *pair) for offset, pair in enumerate(keyed)]
    intake, found, wall = Intake(branch), [], 0
    while messages:
        count = rng.integers(1, 60) if rng else len(messages)
        batch, messages = messages[:count], messages[count:]
        for some in [batch] + [[]] * (20 if rng and rng.random() < pause else 0):
            found += intake.take(some, wall := wall + (0.1 if some else 10))
        if rng and rng.random() < 0.2:
            parts, intake = list(intake.save()), Intake(branch)
            for part in parts:
                intake.restore(part)
    found += intake.take([], wall, flush)
    rejects = {int(r.place.split()[3].strip(",")): r for r in found if isinstance(r, Reject)}
    return [item for item in found if not isinstance(item, Reject)], rejects, intake


def minutes(first, stop, key=b"m"):
    return [(key, reading(START + 60 * k)) for k in range(first, stop)]


def given_minutes(windows):
    return [int(i) - START // 60 for w in windows for i in w.index[w.own]]
