"""One serving process a core, since a process can parse only so many requests a second."""

import os
import socket
import traceback
from collections.abc import Callable

from neverreal.api.tally import Tally
from neverreal.errors import NeverrealError

# Takes the process's number and its lifelines, and serves until a signal comes or one closes.
Serve = Callable[[int, list[socket.socket]], None]


def run_processes(count: int, serve: Serve) -> None:
    """Serves here and in `count - 1` forks, which share the loaded model. They end together."""
    lifelines: list[socket.socket] = []
    children = []
    try:
        for number in range(1, count):
            ours, theirs = socket.socketpair()
            lifelines.append(ours)
            with theirs:
                if (child := os.fork()) == 0:
                    _work(number, serve, theirs, lifelines)
            children.append(child)
        serve(0, lifelines)
    finally:
        for lifeline in lifelines:
            lifeline.close()
        codes = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]
    if code := next(filter(None, codes), 0):
        cause = f"was killed by signal {-code}" if code < 0 else "failed"
        raise NeverrealError(f"A worker process {cause}, so the service stopped. Start it again.")


def _work(
    number: int, serve: Serve, lifeline: socket.socket, inherited: list[socket.socket]
) -> None:
    code = 0
    try:
        for other in inherited:
            other.close()
        Tally.row = number
        serve(number, [lifeline])
    except Exception:
        traceback.print_exc()
        code = 1
    finally:
        os._exit(code)  # never back into the parent's code
