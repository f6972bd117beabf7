"""Jobs on this machine, in worker processes that last the whole run.

The workers are fresh interpreters. Those of `multiprocessing` import the caller's main script
again, which breaks a script without a `__main__` guard, and outlive a parent that is killed.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any

from neverreal.cores import ONE_THREAD, available_cores
from neverreal.errors import NeverrealError
from neverreal_training.runs.executors import JOBS_PER_GPU, Event, Finished, Lost
from neverreal_training.runs.executors.handover import Handover
from neverreal_training.runs.executors.worker import INSPECT
from neverreal_training.runs.job import Job, Machine, Placement

# Ctrl-C reaches the whole process group; only the parent acts on it.
_MAIN = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "from neverreal_training.runs.executors.worker import main; main()"
)
# A generator's threads otherwise spin for each other, which is ruinous when a core is shared.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "10000"}
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # steps are about 4% quicker on them


class _Worker:
    def __init__(self, program: str, inputs_descriptor: int) -> None:
        self.job: str | None = None
        self.connection, theirs = Pipe()
        environment = {**_SHORT_SPINS, **_HUGE_PAGES, **os.environ, **ONE_THREAD}
        descriptors = (theirs.fileno(), inputs_descriptor)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _MAIN, program, *map(str, descriptors)],
                env={**environment, "PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
            )

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # a death is noticed at the next read
            self.connection.send(message)

    def receive(self) -> Any:
        """The next message, or `None` from a dead worker."""
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            return None
        if isinstance(message, Exception):
            raise message
        return message

    def stop(self) -> str:
        """End the process, and say how it ended."""
        self.process.kill()
        status = self.process.wait()
        self.connection.close()
        return f"exit status {status}" if status >= 0 else str(signal.strsignal(-status)).lower()


class Pool:
    def __init__(self, program: str, root: Path, device: str, workers: int | None) -> None:
        self.cores = self.capacity = workers or available_cores()
        self._program, self._root, self._device = program, root, device
        self._on_a_gpu = workers or min(self.cores, JOBS_PER_GPU)
        self._inputs = tempfile.TemporaryFile(dir=root.parent)  # noqa: SIM115
        self._workers: list[_Worker] = []
        self._briefing: tuple[str, Path, Handover] | None = None

    def warm_up(self, most: int) -> None:
        """Start, ahead of the first job, as many workers as any device would need."""
        while len(self._workers) < min(most, self._on_a_gpu):
            self._start()

    def prepare(self, inputs: object) -> Machine:
        self.warm_up(1)
        self._briefing = (self._device, self._root, Handover.write(inputs, self._inputs))
        for worker in self._workers:
            worker.send(self._briefing)
        self._workers[0].send(INSPECT)
        machine: Machine | None = self._workers[0].receive()
        if machine is None:
            raise NeverrealError(
                f"A worker died as it started ({self._workers[0].stop()}): check that "
                '`python -c "import torch"` works and that there is free memory.'
            )
        if machine.device != "cpu":
            self.capacity = self._on_a_gpu
        return machine

    def describe(self) -> str:
        return "1 worker" if self.capacity == 1 else f"{self.capacity} workers"

    def submit(self, job: Job, placement: Placement) -> None:
        worker = next((w for w in self._workers if w.job is None), None) or self._start()
        worker.job = job.name
        worker.send((job, placement))

    def wait(self, seconds: float) -> Event | None:
        ready = wait([worker.connection for worker in self._workers], seconds)
        worker = next((w for w in self._workers if w.connection in ready), None)
        if worker is None:
            return None
        message = worker.receive()
        if message is None:
            self._workers.remove(worker)
            cause = worker.stop()
            return Lost(worker.job, cause) if worker.job else None
        if isinstance(message, Finished):
            worker.job = None
        return message

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()  # all first, so that they wind down side by side
        while self._workers:
            self._workers.pop().stop()
        with suppress(OSError):  # bytes that a full disk refused
            self._inputs.close()

    def _start(self) -> _Worker:
        worker = _Worker(self._program, self._inputs.fileno())
        self._workers.append(worker)
        if self._briefing:
            worker.send(self._briefing)
        return worker
