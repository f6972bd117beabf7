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
from importlib import import_module
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import cast

from neverreal.errors import NeverrealError
from neverreal_training.runs.executors import Advanced, Finished
from neverreal_training.runs.job import Program

INSPECT = "inspect"
_PROGRESS_SECONDS = 0.25


def main() -> None:
    program, parent, inputs_descriptor = sys.argv[1], Connection(int(sys.argv[2])), int(sys.argv[3])
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(parent, requests), daemon=True).start()
    with suppress(ConnectionError):
        try:
            _serve(program, parent, requests, inputs_descriptor)
        except Exception as error:
            parent.send(portable(error))


def load_program(name: str) -> Program:
    return cast(Program, import_module(name))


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


def _serve(name: str, parent: Connection, requests: SimpleQueue[bytes], descriptor: int) -> None:
    program = load_program(name)  # takes seconds, which pass while the parent reads its inputs

    def report(job: str, fraction: float) -> None:
        parent.send(Advanced(job, fraction))

    device, root, handover = pickle.loads(requests.get())
    inputs = handover.read(descriptor)
    while True:
        if (request := pickle.loads(requests.get())) == INSPECT:
            parent.send(program.inspect_machine(inputs, device))
            continue
        job, placement = request
        receipt = program.run(job, placement, inputs, root, throttled(partial(report, job.name)))
        parent.send(Finished(job.name, receipt))
