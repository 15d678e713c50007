"""Everything that touches another library's internals, or settings of the whole process.

It is written against the versions of Beam and kafka-python that ``pyproject.toml`` allows. Only the
command and its worker processes call the functions that leave a lasting change. Beam is imported
inside the functions, because the command loads this module first.
"""

import argparse
import contextlib
import ctypes
import gc
import logging
import platform
import re
import threading
from collections.abc import Iterator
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


class _Hide(logging.Filter):
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def filter(self, record: logging.LogRecord) -> bool:
        return not re.search(self.pattern, record.getMessage())


class _HeaderPatch:
    """Keeps one odd header from stopping a Kafka consumer, for as long as any reader is open.

    kafka-python takes each header's name for UTF-8. At one that is not, it drops the rest of the
    fetch and then loops for ever. Brokers accept such names, and wattprint reads no headers.
    """

    def __init__(self) -> None:
        self.lock, self.readers = threading.Lock(), 0
        self.original: Any = None

    def acquire(self) -> None:
        from kafka.record.default_records import DefaultRecordBatch
        from kafka.record.util import decode_varint

        def read_any(batch: Any) -> Any:
            while True:
                try:
                    return self.original(batch)
                except UnicodeDecodeError as error:
                    # Headers come last in a record, so its key and value stay as they are.
                    name, (length, start) = error.object, decode_varint(batch._buffer, batch._pos)
                    place = batch._buffer.rindex(name, start, start + length)
                    batch._buffer[place : place + len(name)] = b"?" * len(name)

        with self.lock:
            if not self.readers:
                self.original, DefaultRecordBatch._read_msg = DefaultRecordBatch._read_msg, read_any
            self.readers += 1

    def release(self) -> None:
        from kafka.record.default_records import DefaultRecordBatch

        with self.lock:
            self.readers -= 1
            if not self.readers:
                DefaultRecordBatch._read_msg = self.original


ANY_KAFKA_HEADER = _HeaderPatch()
