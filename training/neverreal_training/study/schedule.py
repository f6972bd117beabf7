"""Handing jobs to an executor as their needs are met."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from neverreal.errors import NeverrealError
from neverreal_training.study.executors import Advanced, Executor, Finished, Lost
from neverreal_training.study.folder import RunFolder
from neverreal_training.study.plan import longest_first
from neverreal_training.study.progress import Progress
from neverreal_training.study.work import Assignment, Settings, Task

ATTEMPTS = 4
_MOST_THREADS = 16  # the batches are small: more threads would mostly wait for each other
_TICK_SECONDS = 0.5


def run_jobs(
    tasks: Sequence[Task],
    settings: Settings,
    device: str,
    folder: RunFolder,
    executor: Executor,
    progress: Progress,
    tick: Callable[[], None] = lambda: None,
) -> None:
    """Return when every task is done. `tick` is called about twice a second."""
    done = {task.name for task in tasks if folder.is_done(task.name)}
    order = longest_first(tasks)
    running: dict[str, tuple[int, float]] = {}  # threads, and when it was handed over
    losses: Counter[str] = Counter()

    while len(done) < len(order):
        for task in order:
            waits = any(need.name not in done for need in task.needs)
            if waits or task.name in done or task.name in running:
                continue
            threads = _threads(task, device, folder, executor)
            if running and not _fits(task, [threads, *(n for n, _ in running.values())], executor):
                break
            running[task.name] = (threads, time.monotonic())
            executor.submit(Assignment(task, settings, device, threads))

        match executor.wait(_TICK_SECONDS):
            case Advanced(job, fraction):
                progress.advance(job, fraction)
            case Finished(job, receipt):
                receipt.turnaround_seconds = time.monotonic() - running.pop(job)[1]
                folder.mark_done(job, receipt)
                done.add(job)
                progress.finish(job)
            case Lost(job, cause):
                del running[job]
                losses[job] += 1
                if losses[job] == ATTEMPTS:
                    raise NeverrealError(
                        f"{ATTEMPTS} workers died on {job} ({cause}), most likely for lack of "
                        "memory: run again with fewer --workers or more memory."
                    )
                progress.say(f"Lost the worker on {job} ({cause}); another goes on with it.")
        progress.refresh()
        tick()


def _fits(task: Task, threads: list[int], executor: Executor) -> bool:
    # On two cores, the three served classifiers end a quarter sooner side by side than in turns.
    crowds = task.kind == "served" and max(threads) == 1
    return sum(threads) <= executor.capacity + (executor.spare if crowds else 0)


def _threads(task: Task, device: str, folder: RunFolder, executor: Executor) -> int:
    """The thread count decides how sums are rounded, so a generator keeps its first one."""
    if task.kind != "generator" or device != "cpu":
        return 1
    if task.name not in folder.state.threads:
        folder.state.threads[task.name] = min(executor.cores, _MOST_THREADS) if task.threaded else 1
        folder.save()
    return folder.state.threads[task.name]
