"""Alerts: all episodes are counted, and the worst are shown with their evidence."""

from collections import defaultdict
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattprint.report.page.files import DamagedRows, Query
from wattprint.report.page.keys import NAME, checked_seconds, microseconds
from wattprint.report.page.packing import fit, pack, packed_size, shorten
from wattprint.report.page.shortlist import Shortlist, ranks_in_group
from wattprint.schemas.alerts import ADVICE, ALERTS, SEVERITIES, TITLES, Evidence

ALERTS_QUERY = Query(
    "alerts",
    ALERTS.set(0, pa.field("meter", NAME)),
    batch_rows=1 << 10,
    optional=tuple(set(ALERTS.names) - {"meter", "time", "hazard", "severity", "message"}),
)

_SHOWN_COLUMNS = (
    *("hazard", "message", "observed", "limit", "unit"),
    *("measured", "evidence", "peak_w", "total_wh"),
)
_LISTED = 4000
_UNTHINNED = 1000, 300, 50
"""How many alerts keep all of their evidence: the first of these numbers that there is room for."""
_THINNED_POINTS = 60
_MESSAGE_CHARACTERS = 1000
_DECODER = msgspec.json.Decoder(Evidence)


class Headline(NamedTuple):
    """An alert in brief. A more severe one sorts after it, and then one further past its limit.

    ``excess`` is the factor by which the limit was passed, or 1 where no factor says that.
    """

    severity: int
    excess: float
    time_s: int
    title: str


class _Curves(NamedTuple):
    """An alert's evidence. ``watts`` has a row for the battery, and perhaps one for mains."""

    start_s: int
    step_s: int
    watts: np.ndarray


class Alerts:
    """Counts each meter's episodes, and keeps those that the page is to show.

    Format 1 has a second row for an episode that turned critical. Only the worse of the two counts.
    """

    def __init__(self) -> None:
        self.counts: dict[int, list[int]] = defaultdict(lambda: [0] * len(SEVERITIES))
        """Each meter's number of episodes of each severity, the mildest first."""
        self.worst: dict[int, Headline] = {}
        """Each meter's worst alert."""
        self._episodes: dict[tuple[int, str, int], Headline] = {}
        """The worst row for each meter, title and start of an episode."""
        self._shortlist = Shortlist(_LISTED, _worst_first)

    def add(self, batch: pa.RecordBatch, meter: np.ndarray) -> None:
        """Take rows of ``ALERTS_QUERY``, and the number of each row's meter."""
        severity = pc.index_in(batch["severity"], pa.array(SEVERITIES))
        if severity.null_count:
            raise DamagedRows(f"a severity is none of {', '.join(SEVERITIES)}")
        batch.validate(full=True)
        time_s = checked_seconds(microseconds(batch["time"]))
        since_s = checked_seconds(microseconds(pc.coalesce(batch["since"], batch["time"])))
        excess, titles = _excess(batch), map(_title, batch["hazard"].to_pylist())
        fields = severity.to_pylist(), excess.tolist(), time_s.tolist(), titles
        headlines = map(Headline, *fields, strict=True)
        for number, start_s, row in zip(meter.tolist(), since_s.tolist(), headlines, strict=True):
            if earlier := self._episodes.get(episode := (number, row.title, start_s)):
                self.counts[number][earlier.severity] -= 1
            self._episodes[episode] = row = max(row, earlier or row)
            self.counts[number][row.severity] += 1
            self.worst[number] = max(self.worst.get(number, row), row)
        columns = {name: batch[name] for name in _SHOWN_COLUMNS}
        for name in "end", "critical_at":
            columns[name] = pc.divide(batch[name].cast(pa.int64()), 1_000_000)
        numeric = {"meter": meter, "severity": severity, "time": time_s, "since": since_s}
        self._shortlist.add(pa.table(columns | numeric | {"excess": excess}))

    def rank(self, meter: int) -> tuple[float, ...]:
        """Return a sort key that puts the meter with the worst alert first, or with most such."""
        if meter not in self.counts:
            return (1,)
        severity, excess, time_s, _ = self.worst[meter]
        return -severity, -excess, *(-count for count in self.counts[meter][::-1]), -time_s

    def totals(self) -> list[int]:
        """Return the number of alerts of each severity, the mildest first."""
        return [
            sum(counts[level] for counts in self.counts.values())
            for level in range(len(SEVERITIES))
        ]

    def pack(self, names: list[str], room: float) -> str:
        """Pack the worst alerts into ``room`` bytes. ``names`` are the meters', by their numbers.

        Evidence is thinned before any alert is left out.
        """
        rows = [
            row
            for row in self._shortlist.rows()
            if self._episodes[row["meter"], _title(row["hazard"]), row["since"]].time_s
            == row["time"]
        ]
        for row in rows:
            row["meter"], row["title"] = shorten(names[row["meter"]]), _title(row["hazard"])
            row["hazard"], row["unit"] = shorten(row["hazard"]), shorten(row["unit"] or "")
            row["message"] = shorten(row["message"], _MESSAGE_CHARACTERS)
            row["advice"] = ADVICE.get(row["hazard"])
        curves = [_decode_curves(row.pop("evidence")) for row in rows]

        def pack_first(count: int, unthinned: int) -> str:
            return pack(
                [rows[k] | {"evidence": _evidence(curves[k], k >= unthinned)} for k in range(count)]
            )

        # Thinning saves much only if it applies to most, so a long list skips the first number.
        for unthinned in _UNTHINNED[len(rows) > _UNTHINNED[0] : -1]:
            if packed_size(packed := pack_first(len(rows), unthinned)) <= room:
                return packed
        return fit(len(rows), room, lambda count: pack_first(count, _UNTHINNED[-1]))[0]


def _title(hazard: str) -> str:
    return TITLES.get(hazard) or shorten(hazard)


def _excess(batch: pa.RecordBatch) -> np.ndarray:
    """Return the factor by which each alert passed its limit, whether that is a most or a least."""
    observed, limit = (np.abs(batch[name].to_numpy(False)) for name in ("observed", "limit"))
    with np.errstate(all="ignore"):
        factor = np.maximum(observed / limit, limit / observed)
    return np.where(np.isfinite(factor), factor, 1).round(3)


def _worst_first(table: pa.Table) -> np.ndarray:
    """Order alerts so that each meter's worst comes before any meter's second.

    That way no meter crowds out the rest.
    """
    columns = "meter", "severity", "excess", "time"
    meter, severity, excess, time_s = (table[name].to_numpy() for name in columns)
    rank = ranks_in_group(meter, -severity, -excess, -time_s)
    return np.lexsort([-time_s, -excess, rank, -severity, rank > 0])


def _decode_curves(text: str | None) -> _Curves | None:
    """Return the curves in a value of ``evidence``, or None if it has none that can be read."""
    try:
        evidence = _DECODER.decode(text or "")
        watts = np.array([evidence.battery, *filter(None, [evidence.mains])], np.float32)
    except msgspec.DecodeError, ValueError:
        return None
    if not watts.size or evidence.step_s <= 0:
        return None
    return _Curves(evidence.start, evidence.step_s, watts)


def _evidence(curves: _Curves | None, thin: bool) -> dict[str, Any] | None:
    """Return evidence for the page's scripts, in whole watts and with None in a gap.

    Thinning keeps the battery's strongest reading in each step, since a mean would hide it.
    """
    if curves is None:
        return None
    start_s, step_s, watts = curves
    count = watts.shape[1]
    stride = -(-count // _THINNED_POINTS) if thin else 1
    if stride > 1:
        # A gap gets -1 and the padding -2, so that any reading wins over both.
        strength = np.full(count + -count % stride, -2.0)
        strength[:count] = np.fmax(np.abs(watts[0]), -1)
        watts = watts[:, np.arange(0, count, stride) + strength.reshape(-1, stride).argmax(axis=1)]
    is_known = np.isfinite(watts)
    rounded = np.rint(np.where(is_known, watts, 0).clip(-1e15, 1e15)).astype(np.int64)
    return {
        "start": start_s,
        "stop": start_s + count * step_s,
        "step": step_s * stride,
        "thinned": stride > 1,
        "watts": (rounded if is_known.all() else np.ma.array(rounded, mask=~is_known)).tolist(),
    }
