"""Running small jobs in batches that form without any waiting."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Takes a batch, and returns for each item a result or the exception that is that item's alone.
BatchFunction = Callable[[Any, list[Any]], list[Any]]
_Job = tuple[tuple[BatchFunction, Hashable], Any, "asyncio.Future[Any]"]


class Batcher:
    """Takes whatever has queued: one job when idle, many under load.

    With no threads, batches run on the event loop. That is quickest where the networks compute
    on this very core; networks that are waited for need threads.
    """

    def __init__(self, threads: int, largest: int) -> None:
        self._jobs: deque[_Job] = deque()
        self._largest = largest
        self._pool = ThreadPoolExecutor(threads) if threads else None
        self.lanes = max(1, threads)  # batches at once; may be lowered for a while
        self._running: set[asyncio.Task[None]] = set()

    def submit(self, function: BatchFunction, key: Hashable, item: Any) -> "asyncio.Future[Any]":
        """Items with the same function and key may share a call of `function(key, items)`."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._jobs.append(((function, key), item, future))
        if len(self._running) < self.lanes:
            self._running.add(loop.create_task(self._drain()))
        return future

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)

    async def _drain(self) -> None:
        try:
            while self._jobs and len(self._running) <= self.lanes:
                share = min(self._largest, -(-len(self._jobs) // self.lanes))
                jobs = [self._jobs.popleft() for _ in range(share)]
                for kind in dict.fromkeys(job[0] for job in jobs):
                    await self._run(*kind, [job for job in jobs if job[0] == kind])
                if self._jobs:
                    await asyncio.sleep(0)  # the answers go out before the next batch starts
        finally:
            self._running.discard(asyncio.current_task())

    async def _run(self, function: BatchFunction, key: Hashable, jobs: list[_Job]) -> None:
        items = [item for _, item, _ in jobs]
        try:
            if self._pool:
                loop = asyncio.get_running_loop()
                outcomes = await loop.run_in_executor(self._pool, function, key, items)
            else:
                outcomes = function(key, items)
        except Exception as error:
            outcomes = [error] * len(jobs)
        for (_, _, future), outcome in zip(jobs, outcomes, strict=True):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
