"""Handing jobs to an executor as their needs are met."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from neverreal.errors import NeverrealError
from neverreal_training.runs.executors import Advanced, Executor, Finished, Lost
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Job, Placement
from neverreal_training.runs.progress import Progress

ATTEMPTS = 4
_MOST_THREADS = 16  # the batches are small: more threads would mostly wait for each other
_TICK_SECONDS = 0.5


def longest_first(jobs: Iterable[Job]) -> list[Job]:
    """Ordered by the longest chain of work that starts at each. Needs must precede their users."""
    jobs = list(jobs)
    chain = {job.name: job.cost for job in jobs}
    for job in reversed(jobs):
        for need in job.needs:
            chain[need.name] = max(chain.get(need.name, 0), need.cost + chain[job.name])
    return sorted(jobs, key=lambda job: -chain[job.name])


def run_jobs(
    stages: Sequence[Sequence[Job]],
    device: str,
    folder: RunFolder,
    executor: Executor,
    progress: Progress,
    on_stage: Callable[[int], None] = lambda stage: None,
    tick: Callable[[], None] = lambda: None,
) -> None:
    """Return when every job is done. A later stage's jobs get only the cores that are left over.

    `on_stage` is called as each stage, and all before it, is done; `tick` about twice a second.
    """
    order: dict[str, Job] = {}
    for stage in stages:
        order |= {job.name: job for job in longest_first(stage) if job.name not in order}
    done = set(filter(folder.is_done, order))
    running: dict[str, tuple[int, float]] = {}  # threads, and when it was handed over
    losses: Counter[str] = Counter()

    def hand_over() -> None:
        for job in order.values():
            waits = any(need.name not in done for need in job.needs)
            if waits or job.name in done or job.name in running:
                continue
            threads = _threads(job, device, folder, executor)
            busy = sum(count for count, _ in running.values())
            if running and busy + threads > executor.capacity:
                break
            running[job.name] = (threads, time.monotonic())
            executor.submit(job, Placement(device, threads))

    def listen() -> None:
        match executor.wait(_TICK_SECONDS):
            case Advanced(name, fraction):
                progress.advance(name, fraction)
            case Finished(name, receipt):
                receipt.turnaround_seconds = time.monotonic() - running.pop(name)[1]
                folder.mark_done(name, receipt)
                done.add(name)
                progress.finish(name)
            case Lost(name, cause):
                del running[name]
                losses[name] += 1
                if losses[name] == ATTEMPTS:
                    raise NeverrealError(
                        f"{ATTEMPTS} workers died on {name} ({cause}), most likely for lack of "
                        "memory: run again with fewer --workers or more memory."
                    )
                progress.say(f"Lost the worker on {name} ({cause}); another goes on with it.")

    hand_over()
    for number, stage in enumerate(stages):
        while any(job.name not in done for job in stage):
            listen()
            hand_over()
            progress.refresh()
            tick()
        on_stage(number)


def _threads(job: Job, device: str, folder: RunFolder, executor: Executor) -> int:
    """The thread count decides how sums are rounded, so a job keeps the one that it began with."""
    if device != "cpu":
        return 1
    if job.name not in folder.state.threads and job.threaded:
        begun = (folder.jobs / job.name).exists()
        folder.state.threads[job.name] = 1 if begun else min(executor.cores, _MOST_THREADS)
        folder.save()
    return folder.state.threads.get(job.name, 1)
