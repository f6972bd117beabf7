"""Where jobs run. The scheduler sees only this interface; `pool` and `cluster` provide it."""

from dataclasses import dataclass
from typing import Protocol

from neverreal_training.runs.job import Job, Machine, Placement, Receipt

# The networks are too small for one job to fill a GPU.
JOBS_PER_GPU = 6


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
    cores: int  # the most threads that one job can have

    def prepare(self, inputs: object) -> Machine:
        """Hand over what the jobs share, and check on a worker that they can run there."""

    def describe(self) -> str:
        """The workers, in a few words."""

    def submit(self, job: Job, placement: Placement) -> None: ...

    def wait(self, seconds: float) -> Event | None:
        """The next event, if one comes in time. A job's own error is raised here."""

    def close(self) -> None:
        """Stop at once whatever is still running."""
