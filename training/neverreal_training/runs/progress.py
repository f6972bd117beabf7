"""Progress and time left: a live bar on a terminal, a line now and then in a log."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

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
    def __init__(self, console: Console, done: Sequence[Job], pending: Sequence[Job]) -> None:
        self._console = console
        self._costs = {job.name: max(job.cost, 1e-3) for job in (*done, *pending)}
        self._done = {job.name for job in done}
        self._running: dict[str, float] = {}
        self._worked = 0.0  # cost got through since the start, without what checkpoints held
        self._started = time.monotonic()
        self._next_line = self._started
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
        if before := self._running.get(job, 0.0):
            self._worked += self._costs[job] * (fraction - before)
        self._running[job] = fraction

    def finish(self, job: str) -> None:
        self._worked += self._costs[job] * (1 - self._running.pop(job, 0.0))
        self._done.add(job)

    def seconds_left(self, elapsed: float) -> float | None:
        left = sum(self._costs.values()) * (1 - self.fraction)
        if self._worked <= 0 or elapsed < _FIRST_LINE_SECONDS:
            return None
        return left * elapsed / self._worked

    @property
    def fraction(self) -> float:
        shares = {**self._running, **dict.fromkeys(self._done, 1.0)}
        got = sum(self._costs[job] * share for job, share in shares.items())
        return min(1.0, got / sum(self._costs.values()))

    def refresh(self) -> None:
        now = time.monotonic()
        elapsed = now - self._started
        if self._live:
            bar = Table.grid(padding=(0, 1))
            bar.add_row(ProgressBar(1, self.fraction, width=24), self._summary(elapsed))
            jobs = Text(self._jobs(), "dim", no_wrap=True, overflow="ellipsis")
            self._live.update(Group(bar, jobs))
        elif now >= self._next_line:
            say(self._console, f"{self._summary(elapsed)}  {self._jobs()}".rstrip())
            pause = min(max(elapsed / 2, _FIRST_LINE_SECONDS), _LONGEST_SILENCE_SECONDS)
            self._next_line = now + pause

    def _summary(self, elapsed: float) -> str:
        left = self.seconds_left(elapsed)
        estimate = "time left not known yet" if left is None else f"about {duration(left)} left"
        return (
            f"{self.fraction:4.0%}  {len(self._done)}/{len(self._costs)} jobs  "
            f"{duration(elapsed)} gone, {estimate}"
        )

    def _jobs(self) -> str:
        jobs = [f"{job} {fraction:.0%}" for job, fraction in self._running.items()]
        more = [f"{len(jobs) - _JOBS_NAMED} more"] if len(jobs) > _JOBS_NAMED else []
        return ", ".join(jobs[:_JOBS_NAMED] + more)
