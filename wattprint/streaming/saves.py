"""What a cluster's stream leaves in its results folder, so that a new job can go on from there.

Each shard of each step is saved as a file of its own. The *manifest* names one such file for every
shard, all as of the same cut, and has the offsets of that cut.
"""

import glob
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import msgspec

from wattprint.io.commit import STREAM, STREAM_PARTS
from wattprint.io.kafka.reader import Offsets
from wattprint.io.sinks import shard_of
from wattprint.io.storage import STORAGE
from wattprint.schemas.json_files import read_json, write_json
from wattprint.streaming.saved import StateFile, check_topic, is_same_topic, read_step, write_state
from wattprint.streaming.step import SavedPart

MANIFEST = f"{STREAM}/manifest.json"


class TopicPlace(msgspec.Struct, frozen=True):
    """How far a topic has been read."""

    topic: str
    topic_id: str
    offsets: dict[int, int] = {}


class Manifest(msgspec.Struct, frozen=True):
    """Each branch's place, and each step's files in order of shard, relative to the folder."""

    branches: dict[str, TopicPlace] = {}
    files: dict[str, list[str]] = {}
    format_version: Literal[1] = 1

    @property
    def all_files(self) -> set[str]:
        return {file for files in self.files.values() for file in files}


@dataclass(frozen=True)
class ClusterSaves:
    """The saves of a job with this many ``shards``, which begins at ``start``, in ``out``."""

    out: str
    shards: int
    start: Manifest

    @classmethod
    def opened(cls, out: str, shards: int, topics: Mapping[str, TopicPlace]) -> ClusterSaves:
        """Start from the last cluster's job or the last local stream, whichever got further.

        ``topics`` has the topic of each of this job's branches.
        """

        def messages_read(manifest: Manifest) -> int:
            ids = {place.topic_id for place in topics.values()}
            return sum(
                sum(p.offsets.values()) for p in manifest.branches.values() if p.topic_id in ids
            )

        stored = read_json(f"{out}/{MANIFEST}", Manifest, STORAGE) or Manifest()
        start = max(stored, _local_manifest(out), key=lambda m: (messages_read(m), bool(m.files)))
        branches = dict(topics) | start.branches
        for name, place in topics.items():
            check_topic(out, branches[name].topic, place.topic)
            if not is_same_topic(out, place.topic, branches[name].topic_id, place.topic_id):
                branches[name] = place
        return cls(out, shards, Manifest(branches, start.files))

    def keeps(self, step: str) -> bool:
        """The step for hazards finds its place again from the folder's checkpoints and readings."""
        return step != "hazards"

    def load(self, step: str, shard: int) -> Iterator[bytes]:
        """Yield the parts of the state that a shard starts with, however it was sharded before."""
        paths = [f"{self.out}/{file}" for file in self.start.files.get(step, [])]
        if len(paths) == self.shards:
            yield from read_step(paths[shard], step)
            return
        for stored in (part for path in paths for part in read_step(path, step)):
            part = msgspec.msgpack.decode(stored, type=SavedPart[msgspec.Raw])
            meters = part.meters.items()
            part.meters = {m: raw for m, raw in meters if shard_of(m, self.shards) == shard}
            yield msgspec.msgpack.encode(part)

    def save(self, step: str, shard: int, cut_ms: int, parts: Iterable[bytes]) -> str:
        """Write a shard's state under a new name, and return that."""
        file = f"{STREAM}/shards/{step}-{cut_ms}-{shard}-{uuid.uuid4().hex[:8]}.state"
        write_state(f"{self.out}/{file}", {step: parts}, "", "", {})
        STORAGE.sync(f"{self.out}/{file}")
        return file

    def commit(self, cut_ms: int, offsets: Offsets, files: dict[str, list[str]]) -> None:
        """Write the manifest of a cut, and delete the files that are then of no more use.

        After a restart from a checkpoint, some of ``files`` may have been replaced by later ones.
        The manifest that is there then stays.
        """
        paths = STORAGE.match(f"{glob.escape(self.out)}/{STREAM}/shards/*.state")
        cuts_ms = {path.removeprefix(f"{self.out}/"): int(path.split("-")[-3]) for path in paths}
        if not Manifest(files=files).all_files <= cuts_ms.keys():
            return
        branches = {
            name: msgspec.structs.replace(place, offsets=offsets.get(place.topic, place.offsets))
            for name, place in self.start.branches.items()
        }
        manifest = Manifest(branches, self.start.files | files)
        staged = f"{self.out}/{STREAM_PARTS}/{uuid.uuid4().hex}.part"
        write_json(manifest, staged, STORAGE)
        STORAGE.sync(staged)
        STORAGE.replace(staged, f"{self.out}/{MANIFEST}")
        # A job that fails before its first checkpoint begins again, so its start is kept.
        for file in cuts_ms.keys() - manifest.all_files - self.start.all_files:
            if cuts_ms[file] <= cut_ms:
                STORAGE.delete(f"{self.out}/{file}")


def _local_manifest(out: str) -> Manifest:
    """Describe a local stream's files. Those of format 1 cannot be divided, and are passed over."""
    manifest = Manifest()
    for path in STORAGE.match(f"{glob.escape(out)}/{STREAM}/*.state"):
        file = StateFile(out, path.rpartition("/")[2].removesuffix(".state"), "")
        if (head := file.head()) and head.format_version > 1:
            manifest.files.update({step: [file.place] for step in head.steps})
            if head.topic:
                manifest.branches[file.name] = TopicPlace(head.topic, head.topic_id, head.offsets)
    return manifest
