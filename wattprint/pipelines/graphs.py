"""The graphs of a backfill. Each goes from tasks to records of the files that it wrote."""

import apache_beam as beam

from wattprint.data import ReadOptions
from wattprint.schemas.site import Site
from wattprint.signal.windows import PowerWindowing
from wattprint.transforms import (
    ClassifyAppliances,
    DetectHazards,
    Disaggregate,
    EncodeTrajectories,
    ExtractCycles,
    ExtractFeatures,
    ReadRecordings,
    WindowPower,
    WindowWaveforms,
)
from wattprint.transforms.power_files import ReadShards, SpillPower
from wattprint.transforms.sinks import StageResults
from wattprint.transforms.whole_meters import SpillMeters, gather_meters


def sort_power(
    files: beam.PCollection, windowing: PowerWindowing, with_mains: bool, folder: str
) -> beam.PCollection:
    spills, rejects = files | SpillPower(f"{folder}/spills", windowing, with_mains)
    return (spills, rejects | StageResults(folder)) | beam.Flatten()


def disaggregate_power(
    shards: beam.PCollection,
    windowing: PowerWindowing,
    model: str | None,
    tracked: bool,
    folder: str,
) -> beam.PCollection:
    """Also spills what the hazards are sought in: measured batteries, and mains if ``tracked``."""
    readings, batteries, rejects = shards | ReadShards(windowing)
    records = [
        batteries | "StageBatteries" >> StageResults(folder),
        batteries | "SpillBatteries" >> SpillMeters(f"{folder}/spills"),
        rejects | "StageRejects" >> StageResults(folder),
    ]
    if model:
        windows = readings | WindowPower(model, windowing.length_s, gathered=True)
        estimates = windows | Disaggregate(model)
        records.append(estimates | "StageEstimates" >> StageResults(folder))
        if tracked:
            records.append(estimates | "SpillMains" >> SpillMeters(f"{folder}/spills"))
    return records | beam.Flatten()


def detect_hazards(
    shards: beam.PCollection, interval_s: int, model: str | None, site: Site, folder: str
) -> beam.PCollection:
    meters = shards | beam.FlatMap(gather_meters, interval_s)
    return meters | DetectHazards(model, site, gathered=True) | StageResults(folder)


def identify_appliances(
    recordings: beam.PCollection, options: ReadOptions, gathered: bool, model: str, folder: str
) -> beam.PCollection:
    waveforms, unread = recordings | ReadRecordings(options, gathered)
    events, unused = (
        waveforms | WindowWaveforms(gathered=gathered) | ExtractCycles(with_rejects=True)
    )
    named = events | EncodeTrajectories(model) | ExtractFeatures(model) | ClassifyAppliances(model)
    return (
        named | "StageEvents" >> StageResults(folder),
        unread | "StageBadRows" >> StageResults(folder),
        unused | "StageBadWindows" >> StageResults(folder),
    ) | beam.Flatten()
