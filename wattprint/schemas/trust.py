"""How far each estimate of the starter model can be trusted, and ``trust.json``, which says so."""

from typing import Literal

import msgspec

from wattprint.schemas.json_files import read_json, write_json
from wattprint.schemas.storage import Storage

TRUST_FILE = "trust.json"
CAVEAT = (
    "Right is the share of an estimate that was true; found, the share of the truth that it got.",
    "Both are from homes that the model never saw. The word allows for the worse homes among them.",
)
_SIMULATED_DISCOUNT = 0.75
"""Real homes are harder than simulated ones by about this factor, where both were measured."""
_VERY_SURE = 0.94
"""A home of which the network is this sure is judged by the median real home, not a bad one."""
_LEVELS = (0.85, "good"), (0.7, "fair"), (0.5, "rough"), (0, "doubtful")


class Skill(msgspec.Struct, frozen=True):
    """How well one kind of appliance was estimated, on homes that the model never saw.

    Attributes:
        right: The precision: the share of the energy assigned to it that was really its own,
            reading by reading.
        found: The recall: the share of its real energy that was assigned to it.
        little_w: The 10th percentile of its estimated mean power, over the homes that have one.
        right_if_little: The precision over all homes whose estimate was below ``little_w``.
        real_homes: The number of real homes that ``right`` and ``found`` are the medians of. With
            0, they are from simulated homes, as ``little_w`` and ``right_if_little`` always are.
        least: The lesser of a real home's two shares, in the home at the 10th percentile.
    """

    right: float
    found: float
    little_w: float
    right_if_little: float
    real_homes: int = 0
    least: float = 0


class Trust(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far the estimate of one appliance can be trusted.

    Attributes:
        appliance: The appliance's name in results.
        skill: Its scores on other homes, or None if it has none.
        rule: The rule that works it out, in words, if the network does not.
        uses: How many uses were found in the history that the model was adapted to.
        confidence: The network's mean probability over those uses.
    """

    appliance: str
    skill: Skill | None = None
    rule: str = ""
    uses: int = 0
    confidence: float = 0

    def verdict(self, mean_w: float | None = None, exports: bool = False) -> tuple[str, str]:
        """Return a word for how good the estimate is, and a phrase that gives the grounds.

        Args:
            mean_w: The mean power that was estimated for one home, if the verdict is for that home.
            exports: Whether the home exports power that no solar column explains.
        """
        if (skill := self.skill) is None:
            return "by rule", self.rule
        if mean_w is not None and mean_w < skill.little_w / 10:
            return _LEVELS[-1][1], "only a trace"
        homes = f"{skill.real_homes} real homes" if skill.real_homes else "simulation only"
        grounds = f"{skill.right:.0%} right, {skill.found:.0%} found in {homes}"
        if little := mean_w is not None and mean_w < skill.little_w:
            grounds += f"; {skill.right_if_little:.0%} right at this size"
        if self.uses:
            grounds += f"; {self.uses:,} use{'s' * (self.uses > 1)}, {self.confidence:.0%} sure"
        if self.rule:
            grounds = f"{self.rule}: {grounds}"
        if exports:
            return _LEVELS[-1][1], "solar power hides it by day; add a solar column"
        return next(word for least, word in _LEVELS if self.share_right(little) >= least), grounds

    def share_right(self, little: bool = False) -> float:
        """Return the share that can be counted on to be both right and found, for the verdict.

        Args:
            little: Whether the home's estimate is below ``skill.little_w``.
        """
        if (skill := self.skill) is None:
            return 0
        share = min(skill.right, skill.found)
        if not skill.real_homes:
            share *= _SIMULATED_DISCOUNT
        elif self.confidence < _VERY_SURE:
            share = skill.least
        limits = skill.right_if_little if little else 1, self.confidence if self.uses else 1
        return max(min(share, *limits), 0)


class TrustGroup(msgspec.Struct):
    """The verdicts that hold for the meters which one model estimated.

    Attributes:
        meters: The meters' names. None, as a stream writes, means all that no other group lists.
        appliances: The verdict on each appliance.
        model: The id of the model whose rows they are for.
    """

    meters: list[str] | None
    appliances: list[Trust]
    model: str = ""


class _File(msgspec.Struct):
    format_version: Literal[1, 2]
    groups: list[TrustGroup]


def read_trust(out: str, storage: Storage) -> list[TrustGroup]:
    """Read the ``trust.json`` of the results folder ``out``. Without one, there are no groups."""
    stored = read_json(f"{out}/{TRUST_FILE}", _File, storage)
    return stored.groups if stored else []


def write_trust(groups: list[TrustGroup], path: str, storage: Storage) -> None:
    """Write groups to ``path``, in the format of ``trust.json``."""
    write_json(_File(2, groups), path, storage)
