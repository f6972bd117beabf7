"""A process of the local pool. It answers its parent, and ends the moment the parent does."""

import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from queue import SimpleQueue

from neverreal.errors import NeverrealError
from neverreal_training.study.executors import Advanced, Finished

_PROGRESS_SECONDS = 0.25


def main() -> None:
    parent, images_descriptor = Connection(int(sys.argv[1])), int(sys.argv[2])
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(parent, requests), daemon=True).start()
    with suppress(ConnectionError):
        try:
            _serve(parent, requests, images_descriptor)
        except Exception as error:
            parent.send(portable(error))


def throttled(report: Callable[[float], None]) -> Callable[[float], None]:
    last = float("-inf")

    def progress(fraction: float) -> None:
        nonlocal last
        if time.monotonic() - last > _PROGRESS_SECONDS:
            last = time.monotonic()
            report(fraction)

    return progress


def portable(error: Exception) -> Exception:
    """The error in a form that the parent can read without importing the library that raised it."""
    if isinstance(error, NeverrealError):
        return NeverrealError(str(error))
    if isinstance(error, ModuleNotFoundError):
        return ModuleNotFoundError(str(error), name=error.name)
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror, error.filename)
    return RuntimeError(f"A worker failed:\n{''.join(traceback.format_exception(error))}")


def _listen(parent: Connection, requests: SimpleQueue[bytes]) -> None:
    try:
        while True:
            requests.put(parent.recv_bytes())
    finally:
        os._exit(0)


def _serve(parent: Connection, requests: SimpleQueue[bytes], images_descriptor: int) -> None:
    # This takes seconds, which pass while the parent is still reading the photographs.
    from neverreal_training.study import jobs

    def report(job: str, fraction: float) -> None:
        parent.send(Advanced(job, fraction))

    settings, device, root, handover = pickle.loads(requests.get())
    inputs = handover.read(images_descriptor)
    parent.send(jobs.inspect_machine(settings, device))
    while True:
        assignment = pickle.loads(requests.get())
        job = assignment.task.name
        receipt = jobs.run(assignment, inputs, root, throttled(partial(report, job)))
        parent.send(Finished(job, receipt))
