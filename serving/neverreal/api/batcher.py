"""Handing jobs from the event loop to threads, in batches that form without any waiting."""

import asyncio
import queue
import threading
from collections.abc import Callable, Hashable
from typing import Any

# Takes a batch, and returns for each item a result or the exception that is that item's alone.
BatchFunction = Callable[[Any, list[Any]], list[Any]]
_Job = tuple[tuple[BatchFunction, Hashable], Any, "asyncio.Future[Any]"]


class Batcher:
    """A free thread takes its share of whatever has queued: one job when idle, many under load."""

    def __init__(self, threads: int, largest: int) -> None:
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._largest = largest
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def submit(self, function: BatchFunction, key: Hashable, item: Any) -> "asyncio.Future[Any]":
        """Items with the same function and key may share a call of `function(key, items)`."""
        future = asyncio.get_running_loop().create_future()
        self._jobs.put(((function, key), item, future))
        return future

    def close(self) -> None:
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while jobs := self._take():
            self._run(jobs)
            del jobs  # an idle thread must not keep uploads alive

    def _take(self) -> list[_Job]:
        jobs = []
        job = self._jobs.get()
        share = min(self._largest, 1 + self._jobs.qsize() // len(self._threads))
        while job is not None:
            jobs.append(job)
            if len(jobs) == share:
                return jobs
            try:
                job = self._jobs.get_nowait()
            except queue.Empty:
                return jobs
        self._jobs.put(None)  # pass the order to stop on
        return jobs

    def _run(self, jobs: list[_Job]) -> None:
        for kind in dict.fromkeys(job[0] for job in jobs):
            function, key = kind
            batch = [job for job in jobs if job[0] == kind]
            futures = [job[2] for job in batch]
            try:
                outcomes = function(key, [job[1] for job in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            loop = futures[0].get_loop()
            if not loop.is_closed():
                loop.call_soon_threadsafe(_settle, futures, outcomes)


def _settle(futures: list["asyncio.Future[Any]"], outcomes: list[Any]) -> None:
    for future, outcome in zip(futures, outcomes, strict=True):
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
