"""Reading voltage and current: audio files, tables, and PLAID's records."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import soundfile

from wattprint.data.channels import check_phases, sample_columns
from wattprint.data.delimited import DelimitedFile
from wattprint.data.numbers import to_numbers
from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.rows import Rows, Table, convert_blocks, is_blank
from wattprint.data.sample_clock import FRACTION, SampleClock, read_times
from wattprint.data.sources import Recording
from wattprint.data.tables import column_keys, open_table
from wattprint.schemas import InputError, Reject, Span, Waveform
from wattprint.schemas.records import SECOND_NS
from wattprint.schemas.storage import LOCAL, Storage
from wattprint.schemas.waveforms import check_sample_rate, sample_at, time_of_sample
from wattprint.signal.events import MARGIN_AFTER_S, MARGIN_BEFORE_S
from wattprint.signal.runs import group_rows
from wattprint.signal.windows import WaveformGatherer

AUDIO_SUFFIXES = (".wav", ".flac")
_BLOCK_FRAMES = 1 << 20
_PART_S = 600
_LONG_BYTES = 8 << 20


def read_waveform(
    recording: Recording, options: ReadOptions = DEFAULT_OPTIONS, storage: Storage = LOCAL
) -> Iterator[Waveform | Reject]:
    """Yield a recording's samples in order, in blocks of bounded size.

    Args:
        recording: One of the ``recordings`` of a dataset from :func:`~wattprint.data.discover`.
        options: The zone and the sample rate, for a table that does not give them.
        storage: Where the file lies.

    Yields:
        A ``Waveform`` of volts and amperes for each block, and a ``Reject`` for each bad row.

    Raises:
        InputError: If the file cannot be read at all.
    """
    if recording.path.lower().endswith(AUDIO_SUFFIXES):
        return _read_audio(recording, storage)
    return _read_table(recording, options, storage)


def read_or_reject(
    recording: Recording, options: ReadOptions = DEFAULT_OPTIONS, storage: Storage = LOCAL
) -> Iterator[Waveform | Reject]:
    """Read like :func:`read_waveform`, but end with a reject where that would raise.

    One damaged file then does not stop a whole archive.
    """
    try:
        yield from read_waveform(recording, options, storage)
    except InputError as error:
        yield Reject(recording.path, "", str(error).removeprefix(recording.path).lstrip(":, "))


def recording_windows(
    recording: Recording, options: ReadOptions = DEFAULT_OPTIONS, storage: Storage = LOCAL
) -> Iterator[Waveform | Reject]:
    """Read like :func:`read_or_reject`, in blocks that each hold a window and its context."""
    gatherers: dict[str, WaveformGatherer] = defaultdict(WaveformGatherer)
    for item in read_or_reject(recording, options, storage):
        yield from [item] if isinstance(item, Reject) else gatherers[item.meter].add(item)
    for gatherer in gatherers.values():
        yield from gatherer.flush()


def split_recording(recording: Recording, storage: Storage = LOCAL) -> list[Recording]:
    """Divide a long audio file into ten-minute parts, which can be read side by side."""
    if recording.size < _LONG_BYTES or not recording.path.lower().endswith(AUDIO_SUFFIXES):
        return [recording]
    try:
        with _audio(recording, storage) as (audio, rate):
            count = int(audio.frames / rate // _PART_S) + 1
    except InputError:
        return [recording]  # Reading it will give the reject.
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
            if audio.channels not in (2, 4, 6):
                raise InputError(
                    f"{path}: expected 2 channels, voltage then current, or 4 or 6 for several "
                    f"phases, not {audio.channels}"
                )
            if not audio.frames:
                raise InputError(f"{path} holds no samples")
            rate = float(recording.sample_rate or audio.samplerate)
            check_sample_rate(rate, path)
            yield audio, rate
    except (soundfile.LibsndfileError, OSError) as error:
        cause = getattr(error, "error_string", error)
        raise InputError(f"{path} cannot be read as audio: {cause}") from None


def _read_audio(recording: Recording, storage: Storage) -> Iterator[Waveform | Reject]:
    with _audio(recording, storage) as (audio, rate):
        position, stop = 0, audio.frames
        if part := recording.part:
            position = audio.seek(max(sample_at(part[0] - MARGIN_BEFORE_S * SECOND_NS, rate), 0))
            stop = min(stop, sample_at(part[1] + MARGIN_AFTER_S * SECOND_NS, rate))
        while len(frames := audio.read(min(_BLOCK_FRAMES, stop - position), "float32")):
            voltage = np.multiply(frames.T[0::2], recording.voltage_scale, order="C")
            current = np.multiply(frames.T[1::2], recording.current_scale, order="C")
            start_ns = time_of_sample(position, rate)
            yield Waveform(recording.meter, rate, voltage, current, start_ns, part, recording.path)
            position += len(frames)
        last = not part or sample_at(part.stop_ns, rate) > audio.frames
        if last and re.search(r"^data : \d+ \(should be", audio.extra_info, re.MULTILINE):
            place = f"after {audio.frames / rate:.1f} s"
            yield Reject(recording.path, place, "the file is shorter than its header says")


def _read_table(
    recording: Recording, options: ReadOptions, storage: Storage
) -> Iterator[Waveform | Reject]:
    table = _open(recording, storage)
    keys = column_keys(table.columns)
    check_phases(table.path, keys, phases := sample_columns(keys))
    positions = {keys[k]: k for phase in phases for k in phase}
    types = dict.fromkeys([*positions, "time"], pa.float64())
    types |= dict.fromkeys(["meter", FRACTION], pa.string())
    positions |= {key: k for k, key in enumerate(keys) if key in types}
    others = {f"other {k}": k for k, key in enumerate(keys) if key and key not in positions}
    timed = "time" in positions
    rate = recording.sample_rate or (None if timed else options.sample_rate)
    clocks: dict[str, SampleClock] = {}

    def waveforms(rows: Rows) -> Iterator[Waveform]:
        voltage = np.array([rows.numbers(keys[k]) for k, _ in phases]) * recording.voltage_scale
        current = np.array([rows.numbers(keys[k]) for _, k in phases]) * recording.current_scale
        time_ns = read_times(rows, options) if timed else np.empty(0, np.int64)
        is_sample = ~_summary_rows(rows, np.isnan([voltage, current]).all(axis=(0, 1)), others)
        for meter, members in _samples_by_meter(rows, recording.meter, is_sample):
            clock = clocks.setdefault(meter, SampleClock(table.path, rate))
            if timed:
                known, wrong = members[rows.good[members]], np.zeros(len(rows.good), bool)
                wrong[known] = clock.out_of_order(time_ns[known])
                rows.refuse(wrong, "the time is out of order")
                # The times tell how long a run of bad rows lasted, so one row of it will do.
                members = members[
                    rows.good[members] | np.append(True, rows.good[members][:-1])[: len(members)]
                ]
            good = rows.good[members]
            if timed and not good.any():
                continue
            samples = voltage, current
            if len(members) < len(rows.good) or not good.all():
                samples = np.where(good, voltage[:, members], np.nan), current[:, members]
            places = np.flatnonzero(good & timed)
            for start, stop, start_ns in clock.place(
                len(members), places, time_ns[members[places]]
            ):
                part = samples[0][:, start:stop], samples[1][:, start:stop]
                yield Waveform(meter, clock.rate, *part, start_ns, source=table.path)

    blocks = table.blocks(storage, positions | others, types)
    yield from convert_blocks(table.path, blocks, waveforms)


def _summary_rows(rows: Rows, empty: np.ndarray, others: Iterable[str]) -> np.ndarray:
    """Mark the ``empty`` rows that have a value in the ``others``, and take back their rejects.

    An analyser puts such rows, with RMS values, between its samples.
    """
    summaries = np.zeros(len(empty), bool)
    for name in others if empty.any() else ():
        summaries |= empty & ~np.isnan(to_numbers(rows.column(name), rows.decimal)[0])
    for row in np.flatnonzero(summaries).tolist():
        rows.reasons.pop(row, None)
    return summaries


def _samples_by_meter(
    rows: Rows, default: str, kept: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each meter's name and ``kept`` rows. A bad row counts as a sample, but not a blank."""
    meters, codes = rows.meters(default)
    kept[[row for row in rows.reasons if is_blank(rows.locate(row)[1])]] = False
    for members in group_rows(codes):
        if meters[codes[members[0]]]:
            yield meters[codes[members[0]]], members[kept[members]]


def _open(recording: Recording, storage: Storage) -> Table:
    if recording.plaid:
        return DelimitedFile(recording.path, ["current", "voltage"])
    return open_table(recording.path, storage).table
