"""The graphs of a backfill. Each goes from tasks to records of the files that it wrote."""

import apache_beam as beam

from wattprint.data import ReadOptions
from wattprint.signal.windows import PowerWindowing
from wattprint.transforms import (
    ClassifyAppliances,
    Disaggregate,
    EncodeTrajectories,
    ExtractCycles,
    ExtractFeatures,
    ReadRecordings,
    WindowPower,
    WindowWaveforms,
)
from wattprint.transforms.sinks import StageResults
from wattprint.transforms.spill import ReadShards, SpillPower


def sort_power(
    files: beam.PCollection, windowing: PowerWindowing, options: ReadOptions, folder: str
) -> beam.PCollection:
    spills, rejects = files | SpillPower(f"{folder}/spills", windowing, options)
    return (spills, rejects | StageResults(folder)) | beam.Flatten()


def disaggregate_power(
    shards: beam.PCollection, windowing: PowerWindowing, model: str, folder: str
) -> beam.PCollection:
    readings, rejects = shards | ReadShards(windowing)
    estimates = (
        readings | WindowPower(model, windowing.length_s, gathered=True) | Disaggregate(model)
    )
    return (
        estimates | "StageEstimates" >> StageResults(folder),
        rejects | "StageRejects" >> StageResults(folder),
    ) | beam.Flatten()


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
