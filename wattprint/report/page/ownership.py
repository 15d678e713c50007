"""Which appliances each home owns, where ``ownership/`` says so."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from wattprint.report.page.files import Query
from wattprint.report.page.keys import NAME
from wattprint.report.page.packing import shorten

OWNERSHIP_QUERY = Query(
    "ownership",
    pa.schema({"meter": NAME, "appliance": pa.string(), "probability": pa.float64()}),
    batch_rows=1 << 16,
    partition="",
)
_LIKELY = 0.5


class Ownership:
    """Keeps the appliances that each meter's home more likely has than not."""

    def __init__(self) -> None:
        self._owned: dict[int, dict[str, float]] = defaultdict(dict)
        self._judged: dict[str, set[int]] = defaultdict(set)

    def add(self, batch: pa.RecordBatch, meter: np.ndarray) -> None:
        """Take rows of ``OWNERSHIP_QUERY``, and the number of each row's meter."""
        columns = meter.tolist(), batch["appliance"].to_pylist(), batch["probability"].to_pylist()
        for number, appliance, probability in zip(*columns, strict=True):
            self._judged[appliance].add(number)
            if probability >= _LIKELY:
                self._owned[number][appliance] = probability

    def of(self, meter: int) -> list[tuple[str, float]]:
        """Return the name and the probability of each appliance that a meter's home has."""
        owned = self._owned.get(meter, {})
        return [(shorten(name), round(owned[name], 2)) for name in sorted(owned)]

    def totals(self, meters: set[int], most: int) -> list[tuple[str, int, int]]:
        """Return up to ``most`` appliances, each with how many of these meters have it, and how
        many were judged."""
        owners = Counter(name for meter in meters for name in self._owned.get(meter, ()))
        names = sorted(self._judged, key=lambda name: (-owners[name], name))[:most]
        return [(shorten(name), owners[name], len(self._judged[name] & meters)) for name in names]
