"""Reading voltage and current: audio files, tables, and PLAID's records."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import soundfile

from wattprint.data.delimited import DelimitedFile
from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.rows import is_blank, no_usable_row
from wattprint.data.sample_clock import UNKNOWN, SampleClock
from wattprint.data.sources import Recording
from wattprint.data.tables import Table, column_keys, open_table
from wattprint.schemas import InputError, Reject, Span, Waveform
from wattprint.schemas.records import SECOND_NS, check_sample_rate, sample_at, time_of_sample
from wattprint.schemas.storage import LOCAL, Storage
from wattprint.signal.events import MARGIN_AFTER_S, MARGIN_BEFORE_S
from wattprint.signal.windows import WaveformGatherer, WaveformWindowing

AUDIO_SUFFIXES = (".wav", ".flac")
_BLOCK_FRAMES = 1 << 20
_PART_S = 600
_LONG_BYTES = 8 << 20


def read_waveform(
    recording: Recording, options: ReadOptions = DEFAULT_OPTIONS, storage: Storage = LOCAL
) -> Iterator[Waveform | Reject]:
    """A recording in bounded blocks, in order, and the rows that cannot be used."""
    if recording.path.lower().endswith(AUDIO_SUFFIXES):
        return _read_audio(recording, storage)
    return _read_table(recording, options, storage)


def recording_windows(
    recording: Recording, options: ReadOptions = DEFAULT_OPTIONS, storage: Storage = LOCAL
) -> Iterator[Waveform | Reject]:
    """A recording as blocks that each hold a whole window with its context.

    A file that cannot be read ends in a :class:`Reject`, so that it does not stop an archive.
    """
    gatherer = WaveformGatherer(WaveformWindowing())
    try:
        for item in read_waveform(recording, options, storage):
            yield from [item] if isinstance(item, Reject) else gatherer.add(item)
    except InputError as error:
        yield Reject(recording.path, "", str(error).removeprefix(recording.path).lstrip(":, "))
    yield from gatherer.flush()


def split_recording(recording: Recording, storage: Storage = LOCAL) -> list[Recording]:
    """A long audio file as ten-minute parts, which can be read side by side."""
    if recording.size < _LONG_BYTES or not recording.path.lower().endswith(AUDIO_SUFFIXES):
        return [recording]
    with _audio(recording, storage) as (audio, rate):
        count = int(audio.frames / rate // _PART_S) + 1
    part_ns = _PART_S * SECOND_NS
    return [
        replace(recording, size=recording.size // count, part=Span(k * part_ns, (k + 1) * part_ns))
        for k in range(count)
    ]


@contextlib.contextmanager
def _audio(recording: Recording, storage: Storage) -> Iterator[tuple[soundfile.SoundFile, float]]:
    path = recording.path
    try:
        with storage.open(path) as file, soundfile.SoundFile(file) as audio:
            if audio.channels != 2:
                raise InputError(
                    f"{path}: expected 2 channels, voltage then current, not {audio.channels}"
                )
            if not audio.frames:
                raise InputError(f"{path} holds no samples")
            rate = float(recording.sample_rate or audio.samplerate)
            check_sample_rate(rate, path)
            yield audio, rate
    except (soundfile.LibsndfileError, OSError) as error:
        cause = getattr(error, "error_string", error)
        raise InputError(f"{path} cannot be read as audio: {cause}") from None


def _read_audio(recording: Recording, storage: Storage) -> Iterator[Waveform]:
    with _audio(recording, storage) as (audio, rate):
        position, stop = 0, audio.frames
        if part := recording.part:
            position = audio.seek(max(sample_at(part[0] - MARGIN_BEFORE_S * SECOND_NS, rate), 0))
            stop = min(stop, sample_at(part[1] + MARGIN_AFTER_S * SECOND_NS, rate))
        while len(frames := audio.read(min(_BLOCK_FRAMES, stop - position), "float32")):
            voltage = frames[:, 0] * recording.voltage_scale
            current = frames[:, 1] * recording.current_scale
            start_ns = time_of_sample(position, rate)
            yield Waveform(recording.meter, rate, voltage, current, start_ns, part, recording.path)
            position += len(frames)


def _read_table(
    recording: Recording, options: ReadOptions, storage: Storage
) -> Iterator[Waveform | Reject]:
    table = _open(recording, storage)
    keys = column_keys(table.columns)
    positions = {key: k for k, key in enumerate(keys) if key in ("time", "voltage", "current")}
    clock = SampleClock(recording.path, recording.sample_rate or options.sample_rate, options)
    usable, first_reject = False, None
    for rows in table.blocks(positions, dict.fromkeys(positions, pa.float64())):
        voltage = rows.numbers("voltage") * recording.voltage_scale
        current = rows.numbers("current") * recording.current_scale
        time_ns = clock.read(rows) if "time" in positions else None
        for reject in rows.rejects():
            first_reject = first_reject or reject
            yield reject
        usable |= bool(rows.good.any())
        if not rows.good.all():
            # A bad row stands for a sample, and an empty one for none.
            voltage[~rows.good] = np.nan
            kept = np.ones(len(voltage), bool)
            kept[[row for row in rows.reasons if is_blank(rows.locate(row)[1])]] = False
            voltage, current = voltage[kept], current[kept]
            time_ns = None if time_ns is None else np.where(rows.good, time_ns, UNKNOWN)[kept]
        if usable or time_ns is None:
            for start, stop, start_ns in clock.place(len(voltage), time_ns):
                samples = voltage[start:stop], current[start:stop]
                yield Waveform(recording.meter, clock.rate, *samples, start_ns, source=table.path)
    if not usable:
        raise no_usable_row(recording.path, first_reject)


def _open(recording: Recording, storage: Storage) -> Table:
    if recording.plaid:
        return DelimitedFile(recording.path, storage, ["current", "voltage"])
    table, content = open_table(recording.path, storage)
    if content != "waveform":
        raise InputError(f"{recording.path} has no voltage and current columns")
    if isinstance(table, DelimitedFile) and table.head and table.head[0][0].strip() == "Second":
        return replace(table, header_lines=table.header_lines + 1)  # an oscilloscope's units
    return table
