"""What passes between the parent and its workers."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from neverreal.manifest import Arm
from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.recipes import Recipe
from neverreal_training.study.results import Protocol, Split

Kind = Literal[
    "features", "checks", "generator", "scores", "classifier", "probe", "served", "export"
]

# In a job's folder.
RECORD = "record.json"
MODEL = "model"


@dataclass(frozen=True)
class Settings:
    """The choices that every job of a run shares."""

    recipe: Recipe
    protocol: Protocol
    mirror: bool = True
    split: Split = "test"
    network: str | None = None
    pretrained: bool = False

    @property
    def quick(self) -> bool:
        """Whether the image metrics may be coarse."""
        return self.recipe.name == "smoke"


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    synthetic: Images | None = None  # the images under audit


@dataclass(frozen=True)
class Task:
    """One job of a plan. Its name says what it computes, so plans that overlap share work."""

    kind: Kind
    cost: float  # rough core-seconds
    size: int | None = None  # photographs per class; None is all of them
    seed: int | None = None
    arm: Arm | None = None
    needs: tuple["Task", ...] = ()
    threaded: bool = False  # long, and alone: it may take every core

    @property
    def name(self) -> str:
        size = self.size and f"n{self.size}"
        seed = self.seed is not None and f"s{self.seed}"
        return "-".join(part for part in (self.kind, self.arm, size, seed) if part)


@dataclass(frozen=True)
class Machine:
    device: str  # resolved: never "auto"
    hardware: str


@dataclass(frozen=True)
class Assignment:
    task: Task
    settings: Settings
    device: str
    threads: int


class Receipt(BaseModel):
    """Left in a job's folder once everything else is there."""

    kind: Kind
    needs: list[str]
    hardware: str
    threads: int
    seconds: float
    cpu_seconds: float
    resumed: bool  # the seconds then leave out the work done before
    turnaround_seconds: float = 0.0  # from handing the job over to having its files
