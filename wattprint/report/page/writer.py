"""Writing the page: one HTML file with its styles, scripts and data inside."""

import base64
import contextlib
import hashlib
import math
import os
import time
import uuid
from collections.abc import Iterable
from importlib import resources
from string import Template
from typing import Any

import msgspec

from wattprint.report.page.contents import contents
from wattprint.report.page.files import RESULTS, FileVanished, ResultFiles
from wattprint.report.page.packing import shorten
from wattprint.report.page.prices import Prices
from wattprint.report.page.survey import Survey
from wattprint.report.page.zone import Zone, is_offset, usual_zone
from wattprint.schemas import InputError
from wattprint.schemas.meters import read_meters
from wattprint.schemas.site import SiteFile, Tariff, load_site
from wattprint.schemas.storage import LOCAL, Storage

_DATA_BYTES = 9_700_000
_CURVE_CELLS = 8_000_000
_CHOSEN_FACTOR = 5
"""How much more room the meters get that are asked for by name."""
_FRESH_STARTS = 2
"""How often the survey is given up because a running job replaced a file."""
_SCRIPTS = (
    *("dom", "unpack", "format", "names", "memory", "plot", "tooltip", "curve", "zoom"),
    *("batteries", "alerts", "meters", "csv", "power", "marks", "costs", "periods", "energy"),
    *("findings", "events", "quality", "header", "report", "main"),
)


def write_report(
    folder: str | os.PathLike[str],
    *,
    site: SiteFile = None,
    tariff: float | None = None,
    feed_in: float | None = None,
    currency: str = "",
    timezone: str | None = None,
    meters: Iterable[str] = (),
    refresh_s: int | None = None,
    storage: Storage = LOCAL,
) -> str:
    """Write ``report.html`` into a folder of results, and return its path.

    Args:
        folder: The results of a backfill or of a stream, which may be running.
        site: A site file or a ``Site``. It gives the tariff, and the batteries that should have
            readings. The next three arguments come before its tariff.
        tariff: The price of an imported kWh at all times. The reader can change it on the page.
        feed_in: What an exported kWh earns. By default it earns nothing.
        currency: The sign to show beside costs.
        timezone: An IANA name for the page's days and times. By default it is the tariff's zone,
            or the one in which the meters' files were read, or else this computer's.
        meters: Only these meters. The page may then pass 10 MB, to keep their curves whole.
        refresh_s: If given, the open page loads itself again this often, while it is not in use.
        storage: What lists, reads and writes the folder's files.

    Raises:
        InputError: If an option is wrong, the folder has no results, or a file in it is damaged.
    """
    folder, site = os.fspath(folder).rstrip("/") or "/", load_site(site, storage)
    rates = site.tariff
    for name, price in ("the tariff", tariff), ("the feed-in price", feed_in):
        if price is not None and not 0 <= price < math.inf:
            raise InputError(f"{name} must be a price of zero or more, not {price}")
    if "://" not in folder and not os.path.isdir(folder):
        problem = "is not a folder" if os.path.exists(folder) else "does not exist"
        raise InputError(f"{folder} {problem}; give the --out of a backfill or a stream")
    chosen = [meters] if isinstance(meters, str) else list(meters)
    factor = _CHOSEN_FACTOR if chosen else 1
    zones = [
        key
        for name, key in read_meters(folder, storage).zones.items()
        if name in chosen or not chosen
    ]
    stated = rates.timezone if timezone is None else timezone
    zone = usual_zone(zones) if stated is None else Zone(stated)
    prices = _timed_prices(rates, zone, stated is not None, storage)
    varies = prices.varies if prices else [False, False]
    survey = _survey(folder, storage, zone, chosen, factor * _CURVE_CELLS, prices, site.meters)
    if (
        set(survey.ranked) <= survey.blank
        and not survey.rejects.total
        and not survey.meters.left_out
    ):
        wanted = ", ".join(f"{result}/" for result in RESULTS)
        raise InputError(f"{folder} holds no results yet: there are no rows in {wanted}")
    survey.meters.check_chosen({survey.names[meter] for meter in survey.ranked}, folder)
    settings = {
        "folder": shorten(os.path.basename(folder if "://" in folder else os.path.abspath(folder))),
        "written": int(time.time()),
        "prices": {
            "tariff": _flat_price(tariff, rates.price, varies[0]),
            "feedIn": _flat_price(feed_in, rates.feed_in, varies[1]),
            "standing": rates.standing_charge,
            "currency": shorten(currency or rates.currency),
        },
        "varies": dict(zip(["tariff", "feedIn"], varies, strict=True)),
        "refreshS": refresh_s,
        "zone": {"name": zone.name, "changes": zone.changes_s, "offsets": zone.offsets_s},
        "chosen": bool(chosen),
    }
    path = f"{folder}/report.html"
    _write(path, _html(contents(survey, settings, factor * _DATA_BYTES)), storage)
    return path


def _timed_prices(tariff: Tariff, zone: Zone, is_stated: bool, storage: Storage) -> Prices | None:
    """Return a tariff's prices if they depend on the time. ``zone`` is the page's."""
    if not (tariff.periods or tariff.prices):
        return None
    if not is_stated and (zone.key is None or is_offset(zone.key)):
        raise InputError(
            "the tariff's prices depend on the local time, and the results do not name a zone; "
            'write a line such as timezone = "Europe/Berlin" under [tariff]'
        )
    return Prices(tariff, Zone(tariff.timezone) if tariff.timezone else zone, storage)


def _flat_price(option: float | None, listed: float | None, varies: bool) -> float | None:
    """Return the price that holds at all times, if there is one."""
    if option is not None:
        return float(option)
    return None if varies else listed


def _survey(folder: str, storage: Storage, *arguments: Any) -> Survey:
    """Read the folder, and start over if a file vanishes. The last attempt skips such files.

    The ``arguments`` are those of ``Survey``, after its files.
    """
    for _ in range(_FRESH_STARTS):
        with contextlib.suppress(FileVanished):
            return Survey(ResultFiles(folder, storage), *arguments)
    return Survey(ResultFiles(folder, storage, skip_vanished=True), *arguments)


def _html(data: dict[str, Any]) -> str:
    """Fill in the template. Its content security policy admits only the script with this digest."""
    assets = resources.files(__package__) / "assets"

    def text(name: str) -> str:
        return (assets / name).read_text("utf-8")

    script = "\n".join(['"use strict";', *(text(f"{name}.js") for name in _SCRIPTS)])
    return Template(text("page.html")).substitute(
        style=text("style.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=msgspec.json.encode(data).decode(),
    )


def _write(path: str, html: str, storage: Storage) -> None:
    """Replace the page in one rename, so that a reader never sees half of it."""
    staged = f"{path}.{uuid.uuid4().hex}.part"
    try:
        with storage.create(staged) as file:
            file.write(html.encode())
        storage.replace(staged, path)
    except BaseException:
        with contextlib.suppress(OSError):
            storage.delete(staged)
        raise
