"""Everything that touches another library's internals, or settings of the whole process.

It is written against the versions of Beam and kafka-python that ``pyproject.toml`` allows. Only the
command and its worker processes call the functions that leave a lasting change. Beam is imported
inside the functions, because the command loads this module first.
"""

import argparse
import contextlib
import ctypes
import functools
import gc
import json
import logging
import platform
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_NEEDLESS_LOGS = {
    # Beam warns of a missing BigQuery client whenever it is imported.
    "": "apitools not found",
    # It warns of each option that only the job server knows, and again if that does not either.
    "apache_beam.options.pipeline_options": "^Unparseable argument",
    # It warns that any wheel must suit the workers' machines, and ours suits all.
    "apache_beam.runners.portability.stager": r"wattprint-\S+-py3-none-any\.whl",
}
_SAMPLING_MS = 10
_IS_OUR_PROCESS = threading.Event()


def tune_process() -> None:
    """Set up a process that exists only to run wattprint. Call this before Beam is imported."""
    _IS_OUR_PROCESS.set()
    for name, pattern in _NEEDLESS_LOGS.items():
        logging.getLogger(name).addFilter(_Hide(pattern))
    # The collector would walk all of Beam and SciPy many times as they load.
    gc.set_threshold(100_000)
    # glibc gives each large array back to the system, and faulting the next one in takes up to a
    # third of the time for waveforms. This lets it keep up to 128 MiB.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 128 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def is_our_process() -> bool:
    """Return whether this process exists only to run wattprint."""
    return _IS_OUR_PROCESS.is_set()


def keep_grown_workers() -> None:
    """Keep loky from replacing this worker when it has grown by 300 MB, which is no leak here."""
    from loky import process_executor

    process_executor._MAX_MEMORY_LEAK_SIZE = 1 << 40


def tune_beam() -> None:
    """Speed up Beam's in-process runner, but only if ``tune_process`` was called."""
    from apache_beam.runners.worker import statesampler

    if not _IS_OUR_PROCESS.is_set():
        return
    # A bundle ends by waiting for the sampler's thread, whose sleeps grow to 200 ms. That is a
    # tenth of a batch, and no option sets it.
    statesampler.StateSampler.__init__.__defaults__ = (_SAMPLING_MS,)
    gc.freeze()


def collect_garbage() -> None:
    """Free the elements that a finished pipeline leaves in reference cycles.

    A full collection is quick only if the imported modules are frozen, as ``tune_beam`` does.
    """
    gc.collect(2 if _IS_OUR_PROCESS.is_set() else 1)


@contextlib.contextmanager
def seldom_collecting() -> Iterator[None]:
    """Keep the garbage collector from walking each large batch of messages many times."""
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def beam_argument_parser() -> argparse.ArgumentParser:
    """Return a parser that knows all of Beam's options, and takes no abbreviations of them."""
    from apache_beam.options import pipeline_options

    parser = pipeline_options._BeamArgumentParser(
        add_help=False, allow_abbrev=False, conflict_handler="resolve", prog="wattprint"
    )
    for options in pipeline_options.PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    return parser


@contextlib.contextmanager
def step_errors_unlogged() -> Iterator[None]:
    """Keep Beam from logging whatever interrupts a step, such as Ctrl-C. It is raised anyway."""
    logger, hide = logging.getLogger("apache_beam.runners.common"), _Hide("")
    logger.addFilter(hide)
    try:
        yield
    finally:
        logger.removeFilter(hide)


def s3_client() -> Any:
    """Return this process's boto3 client for S3, with the options that Beam's file systems have."""
    from apache_beam.io.filesystems import FileSystems

    options = FileSystems.get_filesystem("s3://")._options or {}
    # Beam keeps options in a dict, or in an object that parses them slowly.
    return _s3_client(json.dumps(options, default=str) if isinstance(options, dict) else options)


@functools.lru_cache(maxsize=4)
def _s3_client(options: Any) -> Any:
    from apache_beam.io.aws.clients.s3.boto3_client import Client

    return Client(json.loads(options) if isinstance(options, str) else options).client


class _Hide(logging.Filter):
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def filter(self, record: logging.LogRecord) -> bool:
        return not re.search(self.pattern, record.getMessage())


def parse_batches_with(consumer: Any, parse: Callable[[int, Any, bytes], Iterable[Any]]) -> None:
    """Have one Kafka consumer hand each batch of records to ``parse``, and return what that gives.

    kafka-python still checks and decompresses the batch, and leaves out aborted transactions.
    ``parse`` gets the partition's number, the batch and the bytes of its records. The consumer's
    ``max_poll_records`` must not cut a batch short.
    """
    from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

    class Batch(DefaultRecordBatch):
        __slots__ = ()

        def __iter__(self) -> Iterator[Any]:
            """Give one empty record, which stands for all."""
            yield DefaultRecord(0, self.last_offset, 0, 0, None, None, [])

    class Batches:
        def __init__(self, records: Any) -> None:
            self.records = records

        def next_batch(self) -> Any:
            self.latest = self.records.next_batch()
            if isinstance(self.latest, DefaultRecordBatch):
                self.latest.__class__ = Batch
            return self.latest

    class PartitionRecords(consumer._fetcher.PartitionRecords):
        def _unpack_records(self, place: Any, records: Any, *_: Any) -> Iterator[Any]:
            for record in super()._unpack_records(place, batches := Batches(records), None, None):
                if isinstance(batch := batches.latest, Batch):
                    batch._maybe_uncompress()
                    content = bytes(memoryview(batch._buffer)[batch._pos :])
                    yield from parse(place.partition, batch, content)
                else:
                    yield record  # It is in a format from before Kafka 0.11.

    consumer._fetcher.PartitionRecords = PartitionRecords
