"""Sharing jobs between this process and one more for each further core."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from threadpoolctl import threadpool_limits

from wattprint.pipelines.helper import Helper, Job, keep_freed_memory

# New interpreters take a second or two to start, which short work should not pay for.
_PATIENCE_S = 0.2


class Workers:
    """This process starts on the jobs at once, and helpers join in as they come up."""

    def __init__(self, count: int, preload: str) -> None:
        self.count, self.preload = count, preload
        self.helpers: dict[int, Helper] = {}

    def __enter__(self) -> Self:
        keep_freed_memory()
        return self

    def __exit__(self, *_: object) -> None:
        for helper in list(self.helpers.values()):
            helper.kill()
        self.helpers.clear()

    def fork(self, most: int) -> None:
        """Start helpers that are ready at once, as copies of this process. A copy would hang on
        another thread's lock or on OpenMP's pool, so the caller must know that there is neither.
        Only on Linux do the system's own libraries survive it."""
        for lane in range(1, min(self.count, most + 1) if sys.platform == "linux" else 0):
            self.helpers[lane] = Helper(self.preload, forked=True)

    def run(self, jobs: Iterable[Job], on_done: Callable[[], None]) -> list[Any]:
        """Run picklable jobs in any order, and return their results in the order given. The first
        to fail ends the rest."""
        waiting, all_taken = deque(enumerate(jobs)), threading.Event()
        results: list[Any] = [None] * len(waiting)

        def work(run: Callable[[Job], Any]) -> None:
            try:
                while taken := _next(waiting):
                    results[taken[0]] = run(taken[1])
                    on_done()
            finally:
                waiting.clear()
                all_taken.set()

        def help_with(lane: int) -> None:
            if lane not in self.helpers:
                if all_taken.wait(_PATIENCE_S) or len(waiting) < lane:
                    return
                self.helpers[lane] = Helper(self.preload)
            helper = self.helpers[lane]
            while not helper.is_ready():
                if all_taken.wait(0.02):
                    return
            work(helper.run)

        lanes = range(1, min(self.count, len(waiting)))
        with ThreadPoolExecutor(len(lanes) + 1) as threads, threadpool_limits(1, "blas"):
            helping = [threads.submit(help_with, lane) for lane in lanes]
            try:
                work(lambda job: job())
                for lane in helping:
                    lane.result()
            except BaseException:
                self.__exit__()
                raise
        return results


def _next(waiting: deque[tuple[int, Job]]) -> tuple[int, Job] | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
