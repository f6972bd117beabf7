"""Jobs on a Ray cluster that shares no file system with this machine.

A job is sent the files that it needs, and sends its own back as it writes them. The run folder
here stays the only record: any worker can be lost, and the local pool can take the run over.
"""

import queue
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from neverreal.errors import NeverrealError
from neverreal.files import write_atomically
from neverreal_training.runs.executors import JOBS_PER_GPU, Advanced, Event, Finished, Lost
from neverreal_training.runs.executors.connect import connected
from neverreal_training.runs.executors.worker import load_program, portable, throttled
from neverreal_training.runs.job import Job, Machine, Placement

Files = dict[str, bytes | None]  # by path below the jobs folder; None for one that was removed

_GPU_SHARE = (100 // JOBS_PER_GPU) / 100
# Ray queues what does not fit, and an autoscaler adds machines for what is queued.
_UNLIMITED = 1_000_000
_PATIENCE_SECONDS = 30


class Cluster:
    def __init__(
        self,
        program: str,
        address: str,
        root: Path,
        device: str,
        workers: int | None,
        say: Callable[[str], None],
    ) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise NeverrealError(
                f"Ray picks the GPU: give --device auto, cpu or cuda, not {device}."
            )
        self.capacity = workers or _UNLIMITED
        self.cores = 1
        self._address, self._root, self._device, self._workers = address, root, device, workers
        self._program = program
        self._streams: dict[Any, str] = {}
        self._connection, self._say = ExitStack(), say

    def prepare(self, inputs: object) -> Machine:
        self._ray = ray = self._connection.enter_context(connected(self._address, self._workers))
        has_gpus = ray.cluster_resources().get("GPU", 0) > 0
        if self._device == "cuda" and not has_gpus:
            raise NeverrealError("The Ray cluster has no GPU: add one, or give --device cpu.")
        device = "cuda" if has_gpus and self._device != "cpu" else "cpu"
        # Left to itself, Ray ends a worker after each job that used a GPU.
        self._remote = ray.remote(max_calls=0, max_retries=0)(_run_elsewhere)
        self._inputs = ray.put(inputs)
        inspect = ray.remote(max_calls=0)(_inspect_elsewhere).options(**_resources(device, 1))
        inspection = inspect.remote(self._program, self._inputs, device)
        if not ray.wait([inspection], timeout=_PATIENCE_SECONDS)[0]:
            self._say(f"Waiting for a free worker on {self.describe()}.")
        machine = ray.get(inspection)
        if isinstance(machine, Exception):
            raise machine
        largest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
        self.cores = min(self.capacity, max(1, int(largest)))
        return machine

    def describe(self) -> str:
        resources = self._ray.cluster_resources()
        gpus = f" and {resources['GPU']:g} GPUs" if resources.get("GPU") else ""
        return f"Ray with {resources.get('CPU', 0):g} CPUs{gpus}"

    def submit(self, job: Job, placement: Placement) -> None:
        files = {
            str(path.relative_to(self._root)): path.read_bytes()
            for each in (job, *job.needs)
            for path in _listing(self._root / each.name)
        }
        # A job resumed on smaller machines keeps its threads, but must still fit on one.
        resources = _resources(placement.device, min(placement.threads, self.cores))
        call = self._remote.options(name=job.name, **resources)
        self._streams[call.remote(self._program, job, placement, self._inputs, files)] = job.name

    def wait(self, seconds: float) -> Event | None:
        errors = self._ray.exceptions
        ready, _ = self._ray.wait(list(self._streams), timeout=seconds)
        if not ready:
            return None
        stream = ready[0]
        job = self._streams.pop(stream)
        try:
            event, files = self._ray.get(next(stream))
        except errors.RayTaskError:
            raise
        except errors.RayError as error:
            return Lost(job, type(error).__name__)
        _write(self._root, files)
        if isinstance(event, Exception):
            raise event
        if isinstance(event, Advanced):
            self._streams[stream] = job  # at the back, so that every job gets its turn
        return event

    def close(self) -> None:
        self._streams.clear()
        self._connection.close()  # Ray ends the jobs of a driver that has left


def _resources(device: str, cpus: int) -> dict[str, float]:
    return {"num_cpus": cpus, "num_gpus": 0 if device == "cpu" else _GPU_SHARE}


def _inspect_elsewhere(program: str, inputs: object, device: str) -> Machine | Exception:
    try:
        return load_program(program).inspect_machine(inputs, device)
    except Exception as error:
        return portable(error)


def _run_elsewhere(
    program: str, job: Job, placement: Placement, inputs: object, files: Files
) -> Iterator[tuple[Event | Exception, Files]]:
    name = job.name
    news: queue.SimpleQueue[tuple[Event | Exception, Files]] = queue.SimpleQueue()

    def work(root: Path) -> None:
        try:
            _write(root, files)
            changes = _Changes(root, name)
            # Files are read while the job waits in this call, so they belong together.
            progress = throttled(lambda part: news.put((Advanced(name, part), changes.collect())))
            receipt = load_program(program).run(job, placement, inputs, root, progress)
            news.put((Finished(name, receipt), changes.collect()))
        except Exception as error:
            news.put((portable(error), {}))

    with tempfile.TemporaryDirectory(prefix="neverreal-") as scratch:
        threading.Thread(target=work, args=(Path(scratch),), daemon=True).start()
        while isinstance((item := news.get())[0], Advanced):
            yield item
    yield item


class _Changes:
    """What a job has written or removed since the last look."""

    def __init__(self, root: Path, job: str) -> None:
        self._root, self._folder = root, root / job
        self._seen = self._stamps()

    def collect(self) -> Files:
        before, now = self._seen, self._stamps()
        self._seen = now
        written = [
            path for path in sorted(now, key=now.__getitem__) if now[path] != before.get(path)
        ]
        return {
            str(path.relative_to(self._root)): path.read_bytes() if path in now else None
            for path in (*written, *(before.keys() - now.keys()))
        }

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stats = {path: path.stat() for path in _listing(self._folder)}
        return {path: (s.st_mtime_ns, s.st_size, s.st_ino) for path, s in stats.items()}


def _listing(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".partial"]


def _write(root: Path, files: Files) -> None:
    for name, content in files.items():
        path = root / name
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
