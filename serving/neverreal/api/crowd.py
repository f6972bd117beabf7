"""Keeping a process's connections within its limit on open files."""

import contextlib
import heapq
import logging
import math
import sys
import time
from collections.abc import Collection
from typing import Protocol

from neverreal.api.metrics import Counter

_MOST_FILES = 65_536
_SPARE_FILES = 64  # for the log, imports, TorchServe, and connections about to be counted
_WARNING_SECONDS = 60

logger = logging.getLogger(__name__)


class Connection(Protocol):
    last_used: float

    def is_busy(self) -> bool: ...

    def evict(self) -> None: ...


def allow_many_connections() -> int:
    """Raises the soft limit on open files, often 1,024, and says how many connections fit."""
    if sys.platform == "win32":
        return _MOST_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    with contextlib.suppress(ValueError):  # macOS has a lower limit than the one it states
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        soft = wanted
    return max(soft - _SPARE_FILES, soft // 2)


class Crowd:
    """Out of files, the system would reset every new caller, health checks among them."""

    def __init__(self, most: int, evicted: Counter) -> None:
        self._most = most
        self._evicted = evicted
        self._warned = -math.inf

    def make_room(self, connections: Collection[Connection]) -> None:
        """For one more. A connection with a request in hand goes only if none is idle."""
        if len(connections) < self._most:
            return
        count = self._most // 16 + 1  # several, so that the search is seldom made
        oldest = heapq.nsmallest(count, connections, lambda each: (each.is_busy(), each.last_used))
        leaving = [each for each in oldest if not each.is_busy()] or oldest[:1]
        for connection in leaving:
            connection.evict()
        self._evicted.add(amount=len(leaving))
        if time.monotonic() - self._warned > _WARNING_SECONDS:
            self._warned = time.monotonic()
            logger.warning(
                "A process has %d connections, all that its limit on open files allows, so the "
                "longest idle are being closed. Raise the hard limit (ulimit -Hn) to keep more.",
                self._most,
            )
