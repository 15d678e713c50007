"""The real, labelled sets that the identifiers are measured on."""

from functools import cache

import numpy as np

from wattprint.data import Signatures, discover, load_signatures
from wattprint.evaluation.recording_splits import RecordingSplit
from wattprint.signal.signatures import as_signatures

LATE = ("block_3", "block_4")
"""HFHAD's groups that played no part in choosing the methods' settings."""


@cache
def hfhad(data):
    return load_signatures(discover(data / "hfhad").recordings)


def early_to_late(signatures, most, fewest):
    """Trains on some of the early groups, from ``most`` recordings of one appliance down to
    ``fewest`` of another, and holds out the late ones."""
    signatures, rng = signatures[signatures.main], np.random.default_rng(0)
    late, names = np.isin(signatures.group, LATE), np.unique(signatures.appliance)
    kept, counts = late.copy(), np.geomspace(most, fewest, len(names)).round().astype(int)
    for name, count in zip(rng.permutation(names), counts, strict=True):
        kept[rng.permutation(np.flatnonzero(~late & (signatures.appliance == name)))[:count]] = True
    return signatures[kept], RecordingSplit("late groups held out", late[kept] - 1)


def plaid_cycles(data):
    archive = np.load(data / "plaid/cycles_250.npz")
    cycles = as_signatures(np.stack([archive["voltage"], archive["current"]], axis=1))
    count, labels = len(cycles), archive["labels"].astype(str)
    return Signatures(cycles, labels, np.full(count, ""), np.arange(count), np.full(count, True))
