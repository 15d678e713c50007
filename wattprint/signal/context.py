"""The readings around a row that its estimate may rest on."""

from typing import NamedTuple

import numpy as np

from wattprint.signal.runs import consecutive_runs


class Context(NamedTuple):
    """All in intervals."""

    before: int = 0
    after: int = 0
    bridge: int = 1
    """Nothing is carried from one reading to the next when they lie further apart than this."""

    def bounds(
        self, index: np.ndarray, rows: np.ndarray, back_every: int = 1, ahead_every: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of the rows, the start and stop of those that it may see.

        The starts move only every ``back_every`` intervals and the stops every ``ahead_every``,
        always within the context, so that neighbours can share their work.
        """
        starts, stops = consecutive_runs(index, self.bridge).T
        run, own = np.searchsorted(stops, rows, "right"), index[rows]
        first, last = own - self.before, own - own % ahead_every + self.after
        low = np.searchsorted(index, first + -first % back_every)
        high = np.searchsorted(index, last, "right")
        return np.maximum(low, starts[run]), np.minimum(high, stops[run])
