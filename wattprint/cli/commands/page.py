"""The command that writes the report page."""

from typing import Annotated

from typer import Argument, Option

from wattprint.cli.errors import plain_errors


def report(
    folder: Annotated[str, Argument(metavar="DIR", hidden=True)],
    site: Annotated[
        str | None, Option(metavar="FILE", help="TOML: the tariff, whose prices may vary by time.")
    ] = None,
    tariff: Annotated[
        float | None, Option(min=0, metavar="PRICE", help="The price of an imported kWh.")
    ] = None,
    feed_in: Annotated[
        float | None, Option(min=0, metavar="PRICE", help="What an exported kWh earns.")
    ] = None,
    currency: Annotated[str, Option(metavar="SIGN", help="For the costs: €, $, kr...")] = "",
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Such as Europe/Berlin. By default the files' own."),
    ] = None,
    meter: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this meter. Repeatable.")
    ] = None,
) -> None:
    """Write DIR/report.html.

    It shows alerts, power, the bill, findings, events and data quality. DIR is the --out of a
    backfill, or of a stream, which may be running.
    """
    with plain_errors():
        from wattprint.cli.report import run_report

        run_report(folder, site, tariff, feed_in, currency, timezone, meter or [])
