"""What passes between the parent and its workers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel


@dataclass(frozen=True, kw_only=True)
class Job:
    """One piece of a plan. Its name says what it computes, so plans that overlap share work."""

    kind: str
    cost: float = field(compare=False)  # rough core-seconds
    # What decides its result, besides its needs and what is fixed for the whole folder.
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    needs: tuple["Job", ...] = ()
    threaded: bool = False  # long, and alone: it may take every core

    @property
    def name(self) -> str:
        return self.kind


@dataclass(frozen=True)
class Placement:
    device: str
    threads: int


@dataclass(frozen=True)
class Machine:
    device: str  # resolved: never "auto"
    hardware: str
    # By kind of job: how many times its `cost` a trial there suggests that it takes.
    slowdowns: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Receipt(BaseModel):
    """Left in a job's folder once everything else is there."""

    kind: str
    needs: list[str]
    hardware: str
    threads: int
    seconds: float
    cpu_seconds: float
    resumed: bool  # the seconds then leave out the work done before
    turnaround_seconds: float = 0.0  # from handing the job over to having its files


class Program(Protocol):
    """The module that workers import to do jobs. `inputs` is what all jobs of a run share."""

    def inspect_machine(self, inputs: Any, device: str) -> Machine:
        """Fail now on what would otherwise fail after hours."""

    def run(
        self,
        job: Any,
        placement: Placement,
        inputs: Any,
        root: Path,
        progress: Callable[[float], None],
    ) -> Receipt:
        """Do `job` in `root/NAME`, where the jobs that it needs have their folders too."""
