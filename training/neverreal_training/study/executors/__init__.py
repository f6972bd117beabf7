"""Where jobs run. The scheduler sees only this interface; `pool` and `cluster` provide it."""

from dataclasses import dataclass
from typing import Protocol

from neverreal_training.study.work import Assignment, Inputs, Machine, Receipt, Settings

# The networks are too small for one job to fill a card.
JOBS_PER_CARD = 6


@dataclass(frozen=True)
class Advanced:
    job: str
    fraction: float


@dataclass(frozen=True)
class Finished:
    """The job's files are all in the run folder."""

    job: str
    receipt: Receipt


@dataclass(frozen=True)
class Lost:
    """The job's worker died. Another can go on from the last checkpoint."""

    job: str
    cause: str


Event = Advanced | Finished | Lost


class Executor(Protocol):
    capacity: int  # how many jobs to hand over at once
    spare: int  # how many more when that saves a last round with idle cores
    cores: int  # the most threads that one job can have

    def prepare(self, settings: Settings, inputs: Inputs) -> Machine:
        """Hand the images over, and check on a worker that the settings can run there."""

    def describe(self) -> str:
        """The workers, in a few words."""

    def submit(self, assignment: Assignment) -> None: ...

    def wait(self, seconds: float) -> Event | None:
        """The next event, if one comes in time. A job's own error is raised here."""

    def close(self) -> None:
        """Stop at once whatever is still running."""
