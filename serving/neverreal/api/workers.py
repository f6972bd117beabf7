"""One serving process a core, since a process can parse only so many requests a second."""

import contextlib
import logging
import os
import signal
import socket
import time
import traceback
from collections.abc import Callable

from neverreal.api.tally import Tally

# Takes its number, whether it replaces a dead worker, and a pipe that closes when it must stop.
Work = Callable[[int, bool, int], None]

_SHORTEST_LIFE_SECONDS = 1  # so that workers which die at once are not forked in a tight loop

logger = logging.getLogger(__name__)


def supervise(listeners: list[socket.socket], work: Work, forget: Callable[[int], None]) -> None:
    """Keeps a worker on each listener, until a signal's handler raises; then waits for them.

    This process serves nothing and starts no thread, so it is always safe to fork, and the forks
    share its loaded model. It keeps each listener open, so callers wait for a replacement.
    """
    lifeline, held_end = os.pipe()  # closes however this process ends, even by SIGKILL
    workers: dict[int, tuple[int, float]] = {}

    def start(number: int, replaces: bool) -> None:
        if (pid := os.fork()) == 0:
            try:
                os.close(held_end)
                for other in listeners[:number] + listeners[number + 1 :]:
                    other.close()
                Tally.row = number
                work(number, replaces, lifeline)
            except Exception:
                traceback.print_exc()
                os._exit(1)
            finally:
                os._exit(0)  # never back into the supervisor's code
        workers[pid] = number, time.monotonic()

    try:
        for number in range(len(listeners)):
            start(number, False)
        while True:
            pid, status = os.wait()
            if pid not in workers:  # as a container's first process, this one adopts orphans
                continue
            number, started = workers.pop(pid)
            forget(number)
            code = os.waitstatus_to_exitcode(status)
            cause = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
            logger.warning("A worker process %s; starting another.", cause)
            time.sleep(max(0, started + _SHORTEST_LIFE_SECONDS - time.monotonic()))
            start(number, True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.close(held_end)
        for listener in listeners:
            listener.close()
        _wait_for(list(workers))


def _wait_for(pids: list[int]) -> None:
    """A second Ctrl-C ends the wait, and the workers."""
    try:
        while pids:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pids[-1], 0)
            pids.pop()
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
