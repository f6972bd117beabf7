"""One process's event loop: it accepts connections, bounds their number and age, and stops."""

import asyncio
import contextlib
import heapq
import logging
import math
import signal
import socket
import sys
import time

from neverreal.api.app import Service
from neverreal.api.connection import Connection

BACKLOG = 2048
GRACE_SECONDS = 25
_MOST_FILES = 65_536
_SPARE_FILES = 64  # for the log, imports, TorchServe, and connections about to be counted
_SWEEP_SECONDS = 1
_WARNING_SECONDS = 60

logger = logging.getLogger(__name__)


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


def serve(
    service: Service, listener: socket.socket, most: int, lifeline: int | None = None
) -> None:
    """Until SIGTERM or SIGINT, or until the other end of the `lifeline` pipe closes."""
    if sys.platform == "win32":
        from asyncio import run
    else:
        from uvloop import run
    run(_serve(Connections(service, most), listener, lifeline))


class Connections:
    def __init__(self, service: Service, most: int) -> None:
        self.open: set[Connection] = set()
        self._service = service
        self._most = most
        self._warned = -math.inf

    def accept(self) -> Connection:
        if len(self.open) >= self._most:
            self._make_room()
        return Connection(self._service, self.open)

    def sweep(self) -> None:
        now = time.monotonic()
        for connection in [each for each in self.open if each.deadline < now]:
            connection.expire()

    def _make_room(self) -> None:
        """Out of files, the system would reset every new caller, health checks among them."""
        count = self._most // 16 + 1  # several, so that the search is seldom made
        oldest = heapq.nsmallest(count, self.open, lambda each: (each.is_busy, each.deadline))
        evicted = [each for each in oldest if not each.is_busy] or oldest[:1]
        for connection in evicted:
            connection.abort()
        self._service.metrics.evicted.add(amount=len(evicted))
        if time.monotonic() - self._warned > _WARNING_SECONDS:
            self._warned = time.monotonic()
            logger.warning(
                "A process has %d connections, all that its limit on open files allows, so the "
                "longest idle are being closed. Raise the hard limit (ulimit -Hn) to keep more.",
                self._most,
            )


async def _serve(connections: Connections, listener: socket.socket, lifeline: int | None) -> None:
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
    if lifeline is not None:
        loop.add_reader(lifeline, stop.set)
    server = await loop.create_server(connections.accept, sock=listener, backlog=BACKLOG)
    while not stop.is_set():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _SWEEP_SECONDS)
        connections.sweep()
    if lifeline is not None:
        loop.remove_reader(lifeline)
    server.close()
    deadline = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(0.02)  # first, for the requests of those just accepted to arrive
        for connection in list(connections.open):
            connection.finish()
        if not connections.open:
            break
