"""Finding the sources of data in files, folders and globs."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from wattprint.data.archives import read_house, read_plaid
from wattprint.data.containers import CONTAINER_SUFFIXES, is_workbook, list_members
from wattprint.data.header import NoTable
from wattprint.data.meter_names import name_meters, origin_of
from wattprint.data.nilmtk import HDF5_SUFFIXES, read_nilmtk
from wattprint.data.options import DEFAULT_OPTIONS, ReadOptions
from wattprint.data.phases import group_phases
from wattprint.data.power import power_table
from wattprint.data.recording_list import read_recording_list
from wattprint.data.sample_clock import are_dates
from wattprint.data.sources import Dataset, PowerFile, Recording
from wattprint.data.tables import PARQUET_SUFFIXES, XML_SUFFIX, open_table
from wattprint.data.waveforms import AUDIO_SUFFIXES
from wattprint.schemas import InputError
from wattprint.schemas.meters import KnownMeters, Origin
from wattprint.schemas.records import Kind
from wattprint.schemas.storage import LOCAL, Storage, absolute, files_under

_TEXT_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz")
_EXPORT_SUFFIXES = (*CONTAINER_SUFFIXES, XML_SUFFIX)
"""Files of these types often hold other things, and in a folder they are then passed over."""
_SUFFIXES = (*_TEXT_SUFFIXES, *PARQUET_SUFFIXES, *HDF5_SUFFIXES, *AUDIO_SUFFIXES, *_EXPORT_SUFFIXES)
_MAX_NESTING = 3
_PLAID_METADATA = re.compile(r"(meta\d?|meta_\d{4}|metadata_(submetered|aggregated))\.json")
_RECORD = re.compile(r"/\d+\.csv$")
_UNLISTED = "records that PLAID's metadata does not list are passed over"
_RESULT = re.compile(
    r"/(power|events|alerts|battery|circuits|rejects|_readings|_checkpoints)/date=[\d-]{10}/"
    r"(part-|live-\d+-of-\d+-)?[0-9a-f]{6,32}\.parquet$|/ownership/part-0\.parquet$"
)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def discover(
    paths: Paths, storage: Storage = LOCAL, options: ReadOptions = DEFAULT_OPTIONS
) -> Dataset:
    """Find what files, folders and globs hold, and how each file is to be read.

    Args:
        paths: A path or several. A folder is searched at any depth.
        storage: Where they lie. By default that is the local disk.
        options: What the files do not say themselves.

    Returns:
        The sources, with their meters named. Only their first rows have been read.

    Raises:
        InputError: If a path does not exist, or there is no data.
    """
    return name_sources(find_sources(paths, storage, options), {}, storage)


def find_sources(paths: Paths, storage: Storage, options: ReadOptions = DEFAULT_OPTIONS) -> Dataset:
    """Do what :func:`discover` does, but leave the naming of meters to :func:`name_sources`.

    A source's meter is as yet its path, or the path under which a list gave it. The results of
    earlier runs are passed over.
    """
    wanted = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files: dict[str, int] = {}
    named = set()
    for path in map(absolute, wanted):
        if found := storage.match(glob.escape(path)):
            named.add(path)
        else:
            found = files_under(path, storage) or storage.match(path) | storage.match(path + "/**")
            found = {name: size for name, size in found.items() if not _RESULT.search(name)}
        if not found:
            raise InputError(f"{path}: no such file, and no files in or matching it")
        files |= found

    # Files that list others come first, and claim those.
    parts = []
    claimed: set[str] = set()
    plaid: set[str] = set()
    archives = tuple(posixpath.dirname(path) + "/" for path in files if _is_index(path))
    for path in sorted(files, key=lambda path: (not _is_index(path), path)):
        # The zip file that an archive was unpacked from often lies beside it.
        is_stray = path.lower().endswith(_EXPORT_SUFFIXES) and path.startswith(archives)
        if path in claimed or (is_stray and path not in named):
            continue
        if path not in named and posixpath.dirname(path) in plaid and _RECORD.search(path):
            parts.append(Dataset(notes=[f"{posixpath.dirname(path)}: {_UNLISTED}"]))
            continue
        if part := _identify(path, files, path in named, options, storage):
            claimed |= {file.path for file in part.power} | {r.path for r in part.recordings}
            plaid |= {posixpath.dirname(r.path) for r in part.recordings if r.plaid}
            parts.append(part)
    dataset = Dataset(
        power=[file for part in parts for file in part.power],
        recordings=_distinct(r for part in parts for r in part.recordings),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        meter=options.meter,
    )
    dataset.notes += _layout_notes(dataset.power)
    dataset.power, notes = group_phases(dataset.power, bool(options.meter))
    dataset.notes += notes
    if not dataset.power and not dataset.recordings:
        cause = dataset.notes[0].partition(";")[0] if dataset.notes else ", ".join(_SUFFIXES)
        raise InputError(f"{', '.join(map(str, wanted))}: found no data ({cause})")
    return dataset


def _is_index(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return name in ("labels.dat", "recordings.csv") or bool(_PLAID_METADATA.fullmatch(name))


def _identify(
    path: str, files: dict[str, int], named: bool, options: ReadOptions, storage: Storage
) -> Dataset | None:
    name = posixpath.basename(path).lower()
    if name == "labels.dat" or _PLAID_METADATA.fullmatch(name):
        around = files_under(posixpath.dirname(path), storage) if named else files
        return (read_house if name == "labels.dat" else read_plaid)(path, around, storage)
    if name.endswith(HDF5_SUFFIXES):
        found = read_nilmtk(path, options, storage)
        if found.power:
            return found
        problem = f"{path} is not NILMTK's: it has no table of power in buildingN/elec"
        if named:
            raise InputError(problem)
        return Dataset(notes=[f"{problem}; it is passed over"])
    if name.endswith(_EXPORT_SUFFIXES):
        try:
            return _read_export(path, files[path], options, storage)
        except NoTable as problem:
            if named:
                raise
            return Dataset(notes=[f"{str(problem).partition(';')[0]}; it is passed over"])
    scales = options.voltage_scale or 1.0, options.current_scale or 1.0
    recording = Recording(path, files[path], path, None, None, None, *scales)
    if name.endswith(AUDIO_SUFFIXES):
        return Dataset(recordings=[recording])
    if not named and not name.endswith(_SUFFIXES) and not _is_capture(path, storage):
        return None
    opened = open_table(path, storage)
    if opened.content == "list":
        return read_recording_list(opened, options)
    if opened.content == "power":
        file = power_table(opened, files[path], options)
        if file.foreign and not named:
            return Dataset(notes=[f"{path} holds no power, and is passed over"])
        return Dataset(power=[file])
    if options.meter and "time" in opened.keys:
        first_times = opened.head.column(str(opened.keys.index("time")))
        recording = replace(recording, dated=are_dates(first_times, opened.table.decimal))
    if "meter" in opened.keys:
        recording = replace(recording, meter="", excerpt="time" in opened.keys)
    return Dataset(recordings=[recording])


def _is_capture(path: str, storage: Storage) -> bool:
    """Whether a file is a table of samples that is saved as ``.txt``, as analysers do."""
    try:
        return path.lower().endswith(".txt") and open_table(path, storage).content == "waveform"
    except InputError:
        return False


def _read_export(
    path: str, size: int, options: ReadOptions, storage: Storage, depth: int = 0
) -> Dataset:
    """Find the tables of power in a file, a workbook or a zip file, or raise ``NoTable``."""
    if not path.lower().endswith(CONTAINER_SUFFIXES):
        opened = open_table(path, storage)
        if opened.content != "power":
            raise NoTable(f"{path} holds waveforms or lists them; unpack it")
        if (file := power_table(opened, size, options)).foreign:
            raise NoTable(file.doubt)
        return Dataset(power=[file])
    if depth >= _MAX_NESTING:
        raise InputError(f"{path} lies in too many other files; unpack it")
    found, problems = Dataset(), []
    for member, member_size in list_members(path, storage).items():
        readable = (*_TEXT_SUFFIXES, *_EXPORT_SUFFIXES, ".txt", ".dat")
        try:
            if not is_workbook(path) and not member.lower().endswith(readable):
                raise NoTable(f"{member} is not read from a zip file")
            inner = _read_export(member, member_size, options, storage, depth + 1)
        except NoTable as problem:
            problems.append(str(problem))
        else:
            found.power += inner.power
            found.notes += inner.notes
    if not found.power:
        raise NoTable(problems[0] if problems else f"{path} is empty")
    if problems:
        others = f", like {len(problems) - 1:,} more" * (len(problems) > 1)
        found.notes.append(f"{problems[0].partition(';')[0]}; it is passed over{others}")
    if len(found.power) == 1 and found.power[0].meter:
        found.power = [replace(found.power[0], meter=path)]
    return found


def _layout_notes(files: Iterable[PowerFile]) -> list[str]:
    """List each note of the files' layouts once, however many files it holds for."""
    paths = defaultdict(list)
    for file in files:
        for note in file.layout.notes if file.layout else ():
            paths[note].append(file.path)
    return [
        f"{first}{f' and {len(others):,} more' * bool(others)}: {note}"
        for note, (first, *others) in paths.items()
    ]


def name_sources(dataset: Dataset, known: KnownMeters, storage: Storage) -> Dataset:
    """Name the meters that are called after files. One that is ``known`` keeps its name."""
    if dataset.meter:
        return _as_one_meter(dataset, dataset.meter)
    origins: dict[Kind, dict[str, Origin]] = {}
    for kind, sources in dataset.by_kind().items():
        wanted: dict[str, tuple[Origin, tuple[str, int]]] = {}
        for source in sources:
            path = source.path if kind == "waveform" else source.meter
            if source.meter and path not in wanted:
                relative = source.meter != path and not source.meter.startswith(("/", ".."))
                depth = source.meter.count("/") + 1 if relative else 1
                wanted[path] = origin_of(path, source.path, storage), (_stem(path), depth)
        names = name_meters(dict(wanted.values()), known.get(kind, {}))
        origins[kind] = {name: origin for origin, name in names.items()}
    power, waveform = ({o.path: name for name, o in named.items()} for named in origins.values())
    return Dataset(
        [replace(file, meter=power.get(file.meter, "")) for file in dataset.power],
        [replace(r, meter=waveform.get(r.path, "")) for r in dataset.recordings],
        dataset.notes,
        origins,
    )


def _as_one_meter(dataset: Dataset, meter: str) -> Dataset:
    """Give the name ``meter`` to every source that has no ``meter`` column."""
    unnamed = [recording for recording in dataset.recordings if recording.meter]
    undated = [recording.path for recording in unnamed if not recording.dated]
    if len(unnamed) > 1 and undated:
        raise InputError(
            f"--meter: {undated[0]} has no column of dates and times, so it cannot share a meter "
            "with other recordings; give it alone, or leave --meter out"
        )
    power = [replace(file, meter=meter) if file.meter else file for file in dataset.power]
    recordings = [
        replace(recording, meter=meter, excerpt=len(unnamed) > 1) if recording.meter else recording
        for recording in dataset.recordings
    ]
    return replace(
        dataset, power=power, recordings=recordings, origins={"power": {}, "waveform": {}}
    )


def _distinct(recordings: Iterable[Recording]) -> list[Recording]:
    by_path: dict[str, Recording] = {}
    for recording in recordings:
        first = by_path.setdefault(recording.path, recording)
        if replace(recording, meter=first.meter) != first:
            raise InputError(f"{recording.path} is listed twice, with different values")
    return list(by_path.values())


def _stem(path: str) -> str:
    suffixes = (*_SUFFIXES, ".txt", ".txt.gz")
    return next((path[: -len(s)] for s in suffixes if path.lower().endswith(s)), path)
