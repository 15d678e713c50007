"""The ``report`` command."""

from collections.abc import Sequence

from wattprint.cli.terminal import say
from wattprint.pipelines.storage import storage_for
from wattprint.report import write_report


def run_report(
    folder: str,
    site: str | None,
    tariff: float | None,
    feed_in: float | None,
    currency: str,
    timezone: str | None,
    meters: Sequence[str],
) -> None:
    """Write the page and print its path. The arguments are those of ``write_report``."""
    path = write_report(
        folder,
        site=site,
        tariff=tariff,
        feed_in=feed_in,
        currency=currency,
        timezone=timezone,
        meters=meters,
        storage=storage_for(folder, site or ""),
    )
    say(f"Wrote {path}")
