"""Sharing jobs between this process and a worker process for each further core."""

import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import loky
from loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from wattprint.runners.compat import is_our_process, keep_grown_workers, tune_process
from wattprint.schemas import WattprintError

_PATIENCE_S = 0.2
"""Workers take a second or two to start, so work that ends sooner than this starts none."""
_MOST_FORKED = 7
"""Forking is quick, but it is done before the amount of work is known."""

type _Pool = tuple[loky.ProcessPoolExecutor, Future[int]]
"""An executor, and a job whose end shows that it is ready."""


class Workers:
    """This process starts on the jobs at once, and the workers join in as they come up.

    A new interpreter takes seconds to import Beam. So on Linux the command forks its first workers,
    before it has any thread or connection. A user's own program is never forked.

    Args:
        count: The number of processes, including this one.
        preload: A module that each worker imports before it counts as ready.
    """

    def __init__(self, count: int, preload: str) -> None:
        self.count, self.preload = count, preload
        self._started: dict[int, _Pool] = {}

    def __enter__(self) -> Self:
        numbers = range(1, min(self.count, _MOST_FORKED + 1))
        if (
            numbers
            and sys.platform == "linux"
            and is_our_process()
            and threading.active_count() == 1
        ):
            pool = self._new_pool(len(numbers), multiprocessing.get_context("fork"))
            self._started = dict.fromkeys(numbers, pool)
        return self

    def __exit__(self, *_: object) -> None:
        for executor, _ready in list(self._started.values()):
            executor.shutdown(kill_workers=True)
        self._started.clear()

    def start(self, most: int) -> None:
        """Start up to this many workers now, for work that is known to be long."""
        for number in range(1, min(self.count, most + 1)):
            self._worker(number)

    def run(self, jobs: Sequence[Callable[[], Any]], on_done: Callable[[int, int], None]) -> list:
        """Run picklable jobs, and return their results in order. The first to fail ends the rest.

        ``on_done`` is told how many of how many jobs are done.
        """
        waiting, all_taken = deque(enumerate(jobs)), threading.Event()
        results: dict[int, Any] = {}

        def work(run: Callable[[Callable[[], Any]], Any]) -> None:
            try:
                while taken := _pop(waiting):
                    on_done(len(results), len(jobs))
                    results[taken[0]] = run(taken[1])
                    on_done(len(results), len(jobs))
            finally:
                waiting.clear()
                all_taken.set()

        def work_through(number: int) -> None:
            is_new = number not in self._started
            if is_new and (all_taken.wait(_PATIENCE_S) or len(waiting) < number):
                return
            executor, ready = self._worker(number)
            while not ready.done():
                if all_taken.wait(0.02):
                    return
            work(lambda job: _result(executor, job))

        numbers = range(1, min(self.count, len(jobs)))
        with ThreadPoolExecutor(len(numbers) + 1) as threads, threadpool_limits(1, "blas"):
            others = [threads.submit(work_through, number) for number in numbers]
            try:
                work(lambda job: job())
                for other in others:
                    other.result()
            except BaseException:
                self.__exit__()
                raise
        return [results[number] for number in range(len(jobs))]

    def _worker(self, number: int) -> _Pool:
        """A new interpreter has an executor of its own, so that no job waits for it to start."""
        if number not in self._started:
            self._started[number] = self._new_pool(1)
        return self._started[number]

    def _new_pool(self, size: int, context: Any = None) -> _Pool:
        setup = {"initializer": _set_up, "initargs": (self.preload, os.getpid())}
        executor = loky.ProcessPoolExecutor(size, context=context, **setup)
        return executor, executor.submit(os.getpid)


def _pop(waiting: deque[Any]) -> Any:
    with contextlib.suppress(IndexError):
        return waiting.popleft()


def _result(executor: loky.ProcessPoolExecutor, job: Callable[[], Any]) -> Any:
    try:
        return executor.submit(job).result()
    except TerminatedWorkerError:
        raise WattprintError(
            "a worker process ended, perhaps for lack of memory; "
            "--direct_num_workers sets how many processes there are"
        ) from None


def _set_up(preload: str, parent: int) -> None:
    """Leave Ctrl-C to the parent process, end if that is killed, and import what jobs need."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if os.name == "posix":
        threading.Thread(target=end_with_parent, daemon=True).start()
    tune_process()
    keep_grown_workers()
    importlib.import_module(preload)
    threadpool_limits(1, "blas")
