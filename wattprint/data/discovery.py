"""From files, folders and globs to the sources in them."""

import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from wattprint.data.archives import read_house, read_plaid
from wattprint.data.recording_list import read_recording_list
from wattprint.data.sources import Dataset, PowerFile, Recording
from wattprint.data.tables import PARQUET_SUFFIXES, open_table
from wattprint.data.waveforms import AUDIO_SUFFIXES
from wattprint.schemas import InputError
from wattprint.schemas.storage import LOCAL, Storage, absolute, files_under

_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", *PARQUET_SUFFIXES, *AUDIO_SUFFIXES)
_PLAID_METADATA = re.compile(r"(meta\d?|meta_\d{4}|metadata_submetered)\.json")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def discover(paths: Paths, storage: Storage = LOCAL, ignore: tuple[str, ...] = ()) -> Dataset:
    """Find what the paths hold, reading only headers and lists.

    Files in the folders under ``ignore`` are passed over, unless named.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files: dict[str, int] = {}
    named = set()
    for path in map(absolute, given):
        if found := storage.match(glob.escape(path)):
            named.add(path)
        else:
            found = files_under(path, storage) or storage.match(path) | storage.match(path + "/**")
            found = {name: size for name, size in found.items() if not name.startswith(ignore)}
        if not found:
            raise InputError(f"{path}: no such file, and no files in or matching it")
        files |= found

    # Files that list others come first, and claim those.
    parts = []
    claimed: set[str] = set()
    for path in sorted(files, key=lambda path: (not _is_index(path), path)):
        if path not in claimed and (part := _identify(path, files, path in named, storage)):
            claimed |= {file.path for file in part.power} | {r.path for r in part.recordings}
            parts.append(part)
    dataset = Dataset(
        power=[file for part in parts for file in part.power],
        recordings=list({r.path: r for part in parts for r in part.recordings}.values()),
        notes=[note for part in parts for note in part.notes],
    )
    if not dataset.power and not dataset.recordings:
        cause = dataset.notes[0].partition(";")[0] if dataset.notes else ", ".join(_SUFFIXES)
        raise InputError(f"{', '.join(map(str, given))}: found no data ({cause})")
    return _name_meters(dataset)


def _is_index(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return name in ("labels.dat", "recordings.csv") or bool(_PLAID_METADATA.fullmatch(name))


def _identify(path: str, files: dict[str, int], named: bool, storage: Storage) -> Dataset | None:
    name = posixpath.basename(path).lower()
    if name == "labels.dat" or _PLAID_METADATA.fullmatch(name):
        around = files_under(posixpath.dirname(path), storage) if named else files
        return (read_house if name == "labels.dat" else read_plaid)(path, around, storage)
    if name.endswith(AUDIO_SUFFIXES):
        return Dataset(recordings=[Recording(path, files[path], path)])
    if not named and not name.endswith(_SUFFIXES):
        return None
    table, content = open_table(path, storage)
    if content == "list":
        return read_recording_list(table)
    if content == "power":
        return Dataset(power=[PowerFile(path, files[path], path)])
    return Dataset(recordings=[Recording(path, files[path], path)])


def _name_meters(dataset: Dataset) -> Dataset:
    """Name each meter after its file or house, with as many folders as tell it from the rest."""
    houses = _short_names({file.meter: file.meter for file in dataset.power})
    recordings = _short_names({r.path: r.meter for r in dataset.recordings})
    return Dataset(
        [replace(file, meter=houses[file.meter]) for file in dataset.power],
        [replace(r, meter=recordings[r.path]) for r in dataset.recordings],
        dataset.notes,
    )


def _short_names(listed: dict[str, str]) -> dict[str, str]:
    """``listed`` maps each path to itself, or to the relative path under which a list gave it."""
    stems = {path: _stem(path) for path in listed}
    twins = Counter(stems.values())
    parts = {path: (path if twins[stem] > 1 else stem).split("/") for path, stem in stems.items()}
    depth = {
        path: 1 if name.startswith(("/", "..")) or name == path else name.count("/") + 1
        for path, name in listed.items()
    }
    while True:
        names = {path: "/".join(parts[path][-depth[path] :]) for path in listed}
        counts = Counter(names.values())
        clashing = [path for path, name in names.items() if counts[name] > 1]
        if not clashing:
            return names
        for path in clashing:
            depth[path] += 1


def _stem(path: str) -> str:
    suffixes = (*_SUFFIXES, ".txt", ".txt.gz")
    return next((path[: -len(s)] for s in suffixes if path.lower().endswith(s)), path)
