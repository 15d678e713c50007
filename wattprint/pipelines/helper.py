"""A process that runs jobs for this one, one at a time."""

import contextlib
import ctypes
import gc
import importlib
import multiprocessing
import os
import platform
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from loky.backend import get_context
from threadpoolctl import threadpool_limits

from wattprint.schemas import WattprintError

Job = Callable[[], Any]

_ENDING = signal.SIGINT, signal.SIGTERM


class Helper:
    """Unless ``forked``, it is a new interpreter, which takes seconds to import ``preload``.

    An executor would not do: the standard one runs the user's script again, and loky's replaces a
    worker whenever it grows by 300 MB.
    """

    def __init__(self, preload: str, forked: bool = False) -> None:
        context: Any = multiprocessing.get_context("fork") if forked else get_context("loky")
        self.pipe, theirs = context.Pipe()
        arguments = theirs, preload, os.getpid(), gc.get_threshold()
        self.process = context.Process(target=_serve, args=arguments)
        with theirs, _signals_held() if forked else contextlib.nullcontext():
            self.process.start()
        self.started = False

    def is_ready(self) -> bool:
        if not self.started and self.pipe.poll():
            self.started = self._answer()
        return self.started

    def run(self, job: Job) -> Any:
        with contextlib.suppress(ConnectionError):
            self.pipe.send(job)
        return self._answer()

    def kill(self) -> None:
        self.process.terminate()
        self.process.join()

    def _answer(self) -> Any:
        try:
            result, error = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise WattprintError(
                "a helper process ended, perhaps for lack of memory; "
                "--direct_num_workers sets how many processes there are"
            ) from None
        if error:
            raise error
        return result


def keep_freed_memory() -> None:
    """glibc gives each large array back to the system, and faulting the next one in takes up to a
    third of the time for waveforms. This lets it keep up to 128 MiB."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 128 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """A copy has this process's handlers at first, and a fork's hooks would swallow their exit."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(pipe: Connection, preload: str, parent: int, thresholds: tuple[int, int, int]) -> None:
    _follow(parent)
    gc.set_threshold(*thresholds)
    keep_freed_memory()
    importlib.import_module(preload)
    threadpool_limits(1, "blas")
    with contextlib.suppress(EOFError, ConnectionError):
        pipe.send((True, None))
        while True:
            pipe.send(_attempt(pipe.recv()))


def _attempt(job: Job) -> tuple[Any, Exception | None]:
    try:
        return job(), None
    except Exception as error:
        error.add_note(f"In a helper process:\n{traceback.format_exc()}")
        return None, error


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if os.name == "posix":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)
        threading.Thread(target=watch, daemon=True).start()
