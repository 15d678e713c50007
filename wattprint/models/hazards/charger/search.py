"""Searching one window of mains for the charges of a charger."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from wattprint.models.hazards.charger import classifier
from wattprint.models.hazards.charger.features import describe
from wattprint.models.hazards.charger.proposals import charge_watts, propose
from wattprint.models.hazards.charger.window import Window, prepare

LIKELY = 0.5
CLEAR_TAPER = 10
"""The log likelihood ratio from which a taper is clear."""
POWERS_W = np.geomspace(90, 760, 19).tolist()
"""The highest powers at which an unknown charger is sought."""
_NEGLIGIBLE = 0.02
_START_SHARE, _START_SPREAD = 0.9, 0.09
"""Where a charger that has not been seen yet is taken to start, as shares of its highest power."""


class Outline(NamedTuple):
    """What the search is told of the charger.

    Attributes:
        top_w: Its highest power.
        start_w: The power at which it usually starts.
        start_spread_w: How far that varies.
        taper_min: The time constant of its taper, or NaN if that is not known.
        usual_wh: The median energy of its charges, or NaN.
    """

    top_w: float
    start_w: float
    start_spread_w: float
    taper_min: float = np.nan
    usual_wh: float = np.nan

    @classmethod
    def of_any(cls, top_w: float) -> Self:
        """Return the outline of any charger whose highest power is about ``top_w``."""
        return cls(top_w, _START_SHARE * top_w, _START_SPREAD * top_w)


class Charge(NamedTuple):
    """A possible charge.

    Attributes:
        probability: How likely there is to be a charge much like it.
        proposal: Its ``PROPOSAL`` record, whose rows count from the start of the window.
        watts: The charger's power in each of its rows.
        window: The window that it lies in.
    """

    probability: float
    proposal: np.void
    watts: np.ndarray
    window: Window

    @property
    def rows(self) -> slice:
        """Its rows in the window."""
        return slice(int(self.proposal["start"]), int(self.proposal["stop"]))

    @property
    def energy_wh(self) -> float:
        """The energy that it takes in."""
        return float(self.watts.sum()) * self.window.minutes / 60


class Search:
    """A window of mains, ready to be searched for any number of chargers.

    Args:
        mains: (n,) watts on an even grid, with NaN for a gap.
        minutes: The length of a row.
    """

    def __init__(self, mains: np.ndarray, minutes: int) -> None:
        self.minutes, self._prepared = minutes, prepare(mains, minutes)

    def window(self, outline: Outline) -> Window:
        """Return the window as the compiled loops take it, for a charger with this outline."""
        return Window(*self._prepared, self.minutes, *outline[:3])

    def charges(
        self,
        outline: Outline,
        first: int,
        stop: int,
        ending: int | None = None,
        least_rows: int = 0,
    ) -> list[Charge]:
        """Return the possible charges that overlap some rows, best fitting first.

        Args:
            outline: The charger to look for.
            first, stop: The rows.
            ending: If it is given, only charges that end in this way are returned.
            least_rows: Shorter charges are left out.
        """
        window = self.window(outline)
        proposals = propose(window, first, stop, least_rows)
        if ending is not None:
            proposals = proposals[proposals["ending"] == ending]
        if not len(proposals):
            return []
        features = describe(window, proposals, outline.taper_min, outline.usual_wh)
        probability, is_best = classifier.shipped_classifier().probabilities(features)
        order = [k for k in np.argsort(-is_best, stable=True) if probability[k] > _NEGLIGIBLE]
        return [
            Charge(
                float(probability[k]), proposals[k], proposal_watts(window, proposals[k]), window
            )
            for k in order
        ]


def proposal_watts(window: Window, proposal: np.void) -> np.ndarray:
    """Return the charger's watts in each row of a proposal."""
    return charge_watts(proposal, window.top_w, window.start_w, window.minutes)


def distinct(charges: list[Charge]) -> Iterator[Charge]:
    """Yield the best proposal for each charge, with the highest probability of any for it."""
    while charges:
        rows = charges[0].rows
        middle = (rows.start + int(charges[0].proposal["knee"])) // 2
        same = [charge for charge in charges if charge.rows.start <= middle < charge.rows.stop]
        yield same[0]._replace(probability=max(charge.probability for charge in same))
        charges = [c for c in charges if c.rows.stop <= rows.start or c.rows.start >= rows.stop]
