"""What every job of a run shares, and what tells one job from another."""

from dataclasses import dataclass, replace

from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.metrics.samples import ScoredSplit
from neverreal_training.recipes import Recipe
from neverreal_training.runs.job import Job
from neverreal_training.study.results import Protocol
from neverreal_training.study.trials import Trials

RECORD = "record.json"  # in a job's folder


@dataclass(frozen=True)
class Settings:
    recipe: Recipe
    protocol: Protocol
    mirror: bool = True
    split: ScoredSplit = "test"
    allow_copies: bool = False
    generator_reason: str = ""  # why the recipe's family was chosen
    has_weights: bool = False  # whether DINOv2 could be had, now or earlier in this run
    served_network: str | None = None  # picked by hand, with `train --network`


@dataclass(frozen=True)
class Inputs:
    settings: Settings
    dataset: Dataset
    synthetic: Images | None = None  # the images under audit
    trials: Trials | None = None  # of a study

    def in_fold(self, seed: int) -> "Inputs":
        return replace(self, dataset=self.trials.dataset_of(seed)) if self.trials else self


@dataclass(frozen=True, kw_only=True)
class StudyJob(Job):
    per_class: int | None = None  # photographs; None is all of them
    seed: int | None = None
    arm: str | None = None
    folded: bool = False  # it sees its seed's fold in place of the data set's own splits

    @property
    def name(self) -> str:
        arm = self.arm and self.arm.removeprefix(self.kind).lstrip("_")
        size = self.per_class and f"n{self.per_class}"
        seed = self.seed is not None and f"s{self.seed}"
        return "-".join(
            part for part in (self.kind, arm, size, seed, self.folded and "fold") if part
        )
