"""Progress and time left: a live bar on a terminal, a line now and then in a log."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from neverreal.terminal import printable
from neverreal_training.runs.job import Job

_FIRST_LINE_SECONDS = 2.0
_LONGEST_SILENCE_SECONDS = 30.0
_JOBS_NAMED = 3
_PRIOR_COST = 2.0  # a guess counts for as much as this many seconds of measurement


def say(console: Console, text: str, style: str | None = None) -> None:
    """Print names and paths as they are: no markup, no wrapping, no control codes."""
    console.print(Text(printable(text), style or ""), soft_wrap=True)


def print_settings(console: Console, settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        say(console, f"{name:<10} {value}")


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"


class Progress:
    """Each kind of job is timed apart: their costs are guesses, and wrong by different factors."""

    def __init__(
        self,
        console: Console,
        done: Sequence[Job],
        pending: Sequence[Job],
        slowdowns: Mapping[str, float] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._console, self._slowdowns, self._clock = console, slowdowns or {}, clock
        self._jobs = {job.name: job for job in (*done, *pending)}
        self._done = {job.name for job in done}
        self._running: dict[str, tuple[float, float]] = {}  # the fraction, and when it was heard
        # By kind: the cost got through, and the seconds that it took.
        self._worked: defaultdict[str, float] = defaultdict(float)
        self._busy: defaultdict[str, float] = defaultdict(float)
        self._most_at_once = 1
        self._started = self._next_line = clock()
        self._live: Live | None = None

    @contextmanager
    def shown(self) -> Iterator[None]:
        if not self._console.is_interactive:
            yield
            return
        with Live(console=self._console, transient=True, refresh_per_second=4) as self._live:
            yield

    def say(self, text: str) -> None:
        say(self._console, text, "yellow")

    def advance(self, job: str, fraction: float) -> None:
        # A job's first step forward may be the leap to its checkpoint, which took no time.
        if self._running.get(job, (0.0,))[0]:
            self._count(job, fraction)
        self._running[job] = (fraction, self._clock())
        self._most_at_once = max(self._most_at_once, len(self._running))

    def finish(self, job: str) -> None:
        if job in self._running:
            self._count(job, 1.0)
            del self._running[job]
        self._done.add(job)

    def _count(self, name: str, fraction: float) -> None:
        job, (before, since) = self._jobs[name], self._running[name]
        self._worked[job.kind] += job.cost * (fraction - before)
        self._busy[job.kind] += self._clock() - since

    def _seconds(self) -> tuple[float, dict[str, float]]:
        """Of one worker: for the whole plan, and what is left of each unfinished job."""
        guessed = [kind for kind in self._worked if kind not in self._slowdowns]
        usual = (sum(self._busy[kind] for kind in guessed) + _PRIOR_COST) / (
            sum(self._worked[kind] for kind in guessed) + _PRIOR_COST
        )
        whole, left = 0.0, {}
        for name, job in self._jobs.items():
            prior = self._slowdowns.get(job.kind, usual)
            weight = _PRIOR_COST / prior
            busy, worked = self._busy.get(job.kind, 0), self._worked.get(job.kind, 0)
            seconds = job.cost * (busy + prior * weight) / (worked + weight)
            whole += seconds
            if name not in self._done:
                left[name] = seconds * (1 - self._running.get(name, (0.0,))[0])
        return whole, left

    def seconds_left(self) -> float | None:
        if sum(self._busy.values()) < _FIRST_LINE_SECONDS:
            return None
        left = self._seconds()[1]

        @cache
        def chain(name: str) -> float:
            needs = (need.name for need in self._jobs[name].needs if need.name in left)
            return left[name] + max(map(chain, needs), default=0.0)

        return max([sum(left.values()) / self._most_at_once, *map(chain, left)])

    @property
    def fraction(self) -> float:
        whole, left = self._seconds()
        return 1 - sum(left.values()) / whole if whole else 1.0

    def refresh(self) -> None:
        now = self._clock()
        elapsed = now - self._started
        if self._live:
            bar = Table.grid(padding=(0, 1))
            bar.add_row(ProgressBar(1, self.fraction, width=24), self._summary(elapsed))
            jobs = Text(self._names(), "dim", no_wrap=True, overflow="ellipsis")
            self._live.update(Group(bar, jobs))
        elif now >= self._next_line:
            say(self._console, f"{self._summary(elapsed)}  {self._names()}".rstrip())
            pause = min(max(elapsed / 2, _FIRST_LINE_SECONDS), _LONGEST_SILENCE_SECONDS)
            self._next_line = now + pause

    def _summary(self, elapsed: float) -> str:
        left = self.seconds_left()
        estimate = "time left not known yet" if left is None else f"about {duration(left)} left"
        return (
            f"{self.fraction:4.0%}  {len(self._done)}/{len(self._jobs)} jobs  "
            f"{duration(elapsed)} gone, {estimate}"
        )

    def _names(self) -> str:
        jobs = [f"{job} {fraction:.0%}" for job, (fraction, _) in self._running.items()]
        more = [f"{len(jobs) - _JOBS_NAMED} more"] if len(jobs) > _JOBS_NAMED else []
        return ", ".join(jobs[:_JOBS_NAMED] + more)
