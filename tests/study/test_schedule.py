import io
from collections import deque

import numpy as np
import pytest
from rich.console import Console

from neverreal.errors import NeverrealError
from neverreal_training.runs.executors import Finished, Lost
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Receipt
from neverreal_training.runs.progress import Progress, say
from neverreal_training.runs.schedule import ATTEMPTS, run_jobs
from neverreal_training.study.inputs import StudyJob
from neverreal_training.study.model_plan import plan_model
from neverreal_training.study.plan import plan_study
from tests.study.planning import inputs_of

LABELS = np.repeat(np.arange(3), 400)
STUDY = plan_study(inputs_of(LABELS), [100, 400], [0, 1])
MODEL = plan_model(inputs_of(LABELS, "matched", "best"), 400, 0)


class Queue:
    """An executor that finishes jobs in the order given, after losing the first `losses`."""

    def __init__(self, folder, cores, losses=0):
        self.folder, self.losses = folder, losses
        self.cores = self.capacity = cores
        self.running, self.history = deque(), []

    def submit(self, job, placement):
        assert all(self.folder.is_done(need.name) for need in job.needs)
        self.running.append((job, placement))

    def wait(self, seconds):
        self.history.append({job.name: placement.threads for job, placement in self.running})
        job, _ = self.running.popleft()
        if self.losses:
            self.losses -= 1
            return Lost(job.name, "killed")
        fields = {"hardware": "", "threads": 1, "seconds": 1, "cpu_seconds": 1, "resumed": False}
        return Finished(job.name, Receipt(kind=job.kind, needs=[], **fields))


def schedule(path, jobs, cores, **options):
    with RunFolder.open(path) as folder:
        folder.save()
        executor = Queue(folder, cores, **options)
        progress = Progress(Console(quiet=True), [], jobs)
        run_jobs([jobs], "cpu", folder, executor, progress)
        assert set(folder.receipts()) >= {job.name for job in jobs}
        return executor.history


def test_every_core_is_busy_with_one_thread_until_the_last_job(tmp_path):
    history = schedule(tmp_path, STUDY, cores=2)
    assert history[0] == {"generator-n400-s0": 1, "generator-n400-s1": 1}
    assert [list(running.values()) for running in history] == [[1, 1]] * (len(STUDY) - 1) + [[1]]
    assert schedule(tmp_path, STUDY, cores=2) == []


def test_a_lost_job_is_run_again(tmp_path):
    assert len(schedule(tmp_path, STUDY, cores=1, losses=2)) == len(STUDY) + 2


def test_a_job_that_keeps_killing_its_worker_ends_the_run(tmp_path):
    with pytest.raises(NeverrealError, match=r"generator-n400-s0 \(killed\).*--workers"):
        schedule(tmp_path, STUDY, cores=1, losses=ATTEMPTS)


def test_a_lone_generator_has_the_cores_to_itself_and_keeps_its_thread_count(tmp_path):
    with pytest.raises(NeverrealError):
        schedule(tmp_path, MODEL, cores=4, losses=ATTEMPTS)
    history = schedule(tmp_path, MODEL, cores=2)
    assert history[0] == {"generator-n400-s0": 4}
    assert max(map(len, history)) == 2  # a third worker would take the run past 4 GB


def test_the_model_is_replaced_only_by_that_of_another_job(tmp_path):
    with RunFolder.open(tmp_path) as folder:
        for job in ("small", "large"):
            (folder.jobs / job / "model").mkdir(parents=True)
            (folder.jobs / job / "model" / job).touch()
        (folder.publish_model("small") / "notes").touch()
        assert {path.name for path in folder.publish_model("small").iterdir()} == {"small", "notes"}
        assert {path.name for path in folder.publish_model("large").iterdir()} == {"large"}


def test_time_left_leaves_out_what_checkpoints_held():
    done, resumed, waiting = (StudyJob(kind="generator", cost=100, seed=seed) for seed in range(3))
    now = 0
    progress = Progress(Console(quiet=True), [done], [resumed, waiting], clock=lambda: now)
    assert progress.seconds_left() is None
    for now, fraction in ((0, 0.0), (1, 0.5), (51, 0.6), (101, 0.7)):  # noqa: B007
        progress.advance(resumed.name, fraction)  # 0.5 is where its checkpoint was
    assert progress.seconds_left() == pytest.approx(130 * 5, rel=0.05)


def test_time_left_follows_each_kinds_own_rate():
    kinds = ("generator", "classifier")
    jobs = [StudyJob(kind=kind, cost=10, seed=seed) for kind in kinds for seed in range(4)]
    now = 0
    progress = Progress(Console(quiet=True), [], jobs, {"classifier": 30}, clock=lambda: now)

    def do(job, seconds):
        nonlocal now
        progress.advance(job.name, 0.0)
        now += seconds
        progress.finish(job.name)

    do(jobs[0], 10)
    assert progress.seconds_left() == pytest.approx(3 * 10 + 4 * 300)
    do(jobs[4], 100)
    assert progress.seconds_left() == pytest.approx(3 * 10 + 3 * 100, rel=0.05)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_reads_well_in_a_log_and_on_a_terminal(terminal):
    console = Console(file=io.StringIO(), force_terminal=terminal, _environ={"TERM": "xterm"})
    progress = Progress(console, STUDY[:2], STUDY[2:])
    with progress.shown():
        progress.advance("generator-n100-s0", 0.25)
        progress.refresh()
        progress.refresh()
    shown = console.file.getvalue()
    assert f"2/{len(STUDY)} jobs" in shown
    assert "generator-n100-s0 25%" in shown
    assert terminal or ("\x1b" not in shown and shown.count("\n") == 1)


def test_names_are_printed_as_text():
    console = Console(file=io.StringIO(), force_terminal=True, width=10)
    say(console, "[red]a[/] :smile: \x1b[2J")
    assert console.file.getvalue() == "[red]a[/] :smile: \\x1b[2J\n"
