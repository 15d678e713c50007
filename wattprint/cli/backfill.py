"""The ``backfill`` command."""

import shlex
from collections.abc import Sequence

from wattprint.cli.energy import print_energy
from wattprint.cli.terminal import note, progress, say, some, table
from wattprint.data import ReadOptions
from wattprint.models import Model
from wattprint.pipelines import Summary, backfill
from wattprint.pipelines.storage import storage_for
from wattprint.report import write_report
from wattprint.runners.options import split_beam_args
from wattprint.schemas import InputError, WattprintError
from wattprint.schemas.alerts import SEVERITIES
from wattprint.schemas.storage import files_under

_HOME_BYTES = 256 << 20
"""A folder with more rows of power is a fleet's, even if one run adds only one meter to it."""


def run_backfill(
    arguments: Sequence[str],
    models: Sequence[Model | str],
    out: str,
    options: ReadOptions,
    site: str | None,
) -> None:
    """Call ``wattprint.pipelines.backfill``, print its summary, and write a home's page.

    ``arguments`` holds both the paths of the data and Beam's options, as they were typed.
    """
    beam_args, paths = split_beam_args(arguments)
    for path in paths:
        if path.startswith("--"):
            raise WattprintError(f"{path} is an option of neither wattprint nor Beam")
    if not paths:
        raise WattprintError("no DATA was given")
    with progress() as show_progress:
        summary = backfill(paths, models, out, options, beam_args, show_progress, site)
    print_summary(summary, out)
    _finish_with_report(summary, out, site)


def _finish_with_report(summary: Summary, out: str, site: str | None) -> None:
    """Write the page of a home. For a fleet, whose page takes longer, print the command."""
    # A home may have a meter for power and another for waveforms, which gives power too.
    homes = summary.power_meters - summary.waveform_meters, summary.waveform_meters
    if max(*homes, summary.measured_batteries) <= 1:
        storage = storage_for(out, site or "")
        if sum(files_under(f"{out}/power", storage).values()) <= _HOME_BYTES:
            try:
                say(f"To see it all, open {write_report(out, site=site, storage=storage)}")
                return
            except InputError as error:
                note(f"the results are stored, but their page was not written: {error}")
    command = ["wattprint", "report", out, *(["--site", site] if site else [])]
    say(f"To see it all: {shlex.join(command)}")


def print_summary(summary: Summary, out: str) -> None:
    """Print a backfill's notes, energy, alerts, events and rejects. ``out`` is its folder."""
    for text in summary.notes:
        note(text)
    if summary.power_meters:
        meters = some(summary.power_meters, "meter")
        say(f"Power: {meters}, {summary.hours:,.1f} hours, in {out}/power")
        is_single_home = summary.power_meters == 1
        print_energy(
            summary.energy_wh, summary.hours, summary.trust, is_single_home, summary.exports
        )
    if summary.measured_batteries or summary.estimated_batteries:
        _print_alerts(summary, out)
    if summary.waveform_meters:
        meters, total = some(summary.waveform_meters, "meter"), sum(summary.events.values())
        say(f"Waveforms: {meters}, {some(total, 'event')}{f', in {out}/events' if total else ''}")
        if total:
            rows = sorted(summary.events.items(), key=lambda item: (-item[1], item[0]))
            table(["appliance", "events"], [(name, f"{count:,}") for name, count in rows])
    if summary.rejects:
        say(f"{some(summary.rejects, 'reject')}, in {out}/rejects, such as {summary.first_reject}")


def _print_alerts(summary: Summary, out: str) -> None:
    kinds = {
        "measured": summary.measured_batteries,
        "followed through mains": summary.estimated_batteries,
    }
    watched = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    total = sum(summary.alerts.values())
    counts = [
        f"{summary.alerts[name]:,} {name}" for name in SEVERITIES[::-1] if name in summary.alerts
    ]
    where = f" ({', '.join(counts)}), in {out}/alerts" if total else ""
    say(f"Batteries: {watched}; {some(total, 'alert')}{where}")
    for alert in summary.worst_alerts:
        say(f"  {alert.severity}, {alert.meter}: {alert.message}")
    if summary.worst_alerts:
        say(f"  {summary.worst_alerts[0].advice}")
    if total:
        say()
