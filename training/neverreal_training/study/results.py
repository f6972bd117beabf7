"""What a study found (`results.json`), and the records that its jobs hand in.

A record is a pydantic model: `model_dump_json()` stores it and `model_validate_json()` reads it.
Accuracies, differences and rates are fractions. A field that format 1 lacks has a default.
"""

from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, model_validator

from neverreal.errors import NeverrealError
from neverreal.manifest import ClassifierCard
from neverreal_training.metrics.intervals import Verdict
from neverreal_training.metrics.records import DataChecks, GeneratorScores
from neverreal_training.metrics.samples import ScoredSplit

FORMAT = 2
DEFAULT_MARGIN = 0.01

Protocol = Literal["matched", "shared", "audit"]


class Setup(BaseModel):
    """How the study was run."""

    recipe: dict[str, Any]  # with at least `name` and `method`
    protocol: Protocol
    seeds: list[int]
    folds: int = 0  # of cross-validation, which take one seed each
    split: ScoredSplit = "test"
    margin: float = DEFAULT_MARGIN
    network: str | None = None  # a timm name in place of the recipe's classifier
    pretrained: bool = False
    generator_reason: str = ""  # why the recipe's generator family was chosen
    seconds: float = 0.0
    hardware: str = ""
    command: str = ""


class Answers(BaseModel):
    """One classifier's answers on the scored split."""

    size: int
    arm: str
    seed: int
    photographs: int  # how many it learned from, over all classes
    fakes: int
    predictions: list[int]
    accuracy_on_fakes: float | None = None
    fake_classes: list[int] = []  # where only some had fakes
    fake_share: float | None = None  # of its later batches, where it chose that


class ClassScore(BaseModel):
    label: str
    recall: float
    low: float
    high: float
    photographs: int  # that the class has at this size
    scored: int


class Cell(BaseModel):
    size: int
    arm: str
    accuracy: float
    low: float
    high: float
    runs: list[float]
    photographs: int
    fakes: int
    confusion: list[list[int]]  # [true class][answer], summed over seeds
    balanced_accuracy: float  # the mean of the classes' recalls
    balanced_low: float | None = None
    balanced_high: float | None = None
    balanced_runs: list[float] = []
    per_class: list[ClassScore] = []
    fake_shares: list[float] = []  # that each seed chose
    failed: bool = False  # no better than always answering the largest class

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "balanced_accuracy" not in fields:
            rows = enumerate(fields.get("confusion", []))
            recalls = [row[label] / sum(row) for label, row in rows if sum(row)]
            return {**fields, "balanced_accuracy": fmean(recalls or [0])}
        return fields

    def balanced(self) -> tuple[float, float, float]:
        """With its interval; results of format 1 have none."""
        low, high = self.balanced_low, self.balanced_high
        return self.balanced_accuracy, 0 if low is None else low, 1 if high is None else high


class Difference(BaseModel):
    """An arm's score less its baseline's, by the results' `metric`."""

    arm: str
    baseline: str = "real"
    difference: float
    low: float
    high: float
    verdict: Verdict


class Comparison(Difference):
    size: int


class RecallComparison(Comparison):
    """The same for the recall of one small class."""

    label: str


class Worth(BaseModel):
    """How many photographs per class the real arm needs to score what an arm scored."""

    size: int
    arm: str
    photographs: int
    bound: Literal["about", "at least", "fewer than"]


class Teaching(BaseModel):
    """Balanced accuracies of two students with one teacher, and their gap's interval."""

    with_fakes: float
    without_fakes: float
    low: float
    high: float


class DatasetSummary(BaseModel):
    name: str
    fingerprint: str
    credit: str
    classes: list[str]
    image_size: int
    train: list[int]  # photographs in each class
    scored: list[int]
    scored_groups: list[int]

    @property
    def majority_accuracy(self) -> float:
        """What always answering the largest class scores."""
        return max(self.scored) / sum(self.scored)


class Results(Setup):
    format: int = FORMAT
    version: str
    metric: Literal["accuracy", "balanced_accuracy"] = "accuracy"  # of verdicts and `worth`
    recommendation: str = ""
    answer: str  # can fakes replace the photographs?
    mixed_answer: str = ""  # does adding them help?
    dataset: DatasetSummary
    cells: list[Cell]
    comparisons: list[Comparison]
    mean_over_sizes: list[Difference]
    rare_classes: list[RecallComparison] = []
    probe: list[Cell]  # on photographs
    probe_with_fakes: list[Cell] = []
    probe_comparisons: list[Comparison] = []
    classifiers: dict[str, ClassifierCard] = {}  # of the exported model
    default_classifier: str | None = None
    withheld: list[str] = []  # classes that its generator does not draw
    teaching: Teaching | None = None  # what the fakes add to its distilled classifier
    worth: list[Worth]
    generators: list[GeneratorScores]
    data_checks: DataChecks
    missing_metrics: list[str]
    warnings: list[str]
    notes: list[str]  # what the protocol and the intervals do and do not cover

    def cell(self, size: int, arm: str) -> Cell:
        for cell in self.all_cells:
            if (cell.size, cell.arm) == (size, arm):
                return cell
        raise NeverrealError(f"No {arm!r} cell at size {size!r}: the sizes are {self.sizes}.")

    @property
    def all_cells(self) -> list[Cell]:
        return self.cells + self.probe + self.probe_with_fakes

    @property
    def sizes(self) -> list[int]:
        return sorted({cell.size for cell in self.cells})


class _Stamp(BaseModel):
    format: int


def read_results(path: str | PathLike[str]) -> Results:
    try:
        content = Path(path).read_bytes()
        found = _Stamp.model_validate_json(content).format
        if found > FORMAT:
            raise NeverrealError(
                f"{path} has format {found} and this neverreal reads up to {FORMAT}: "
                "upgrade neverreal."
            )
        return Results.model_validate_json(content)
    except OSError as error:
        raise NeverrealError(
            f"Cannot read {path} ({error.strerror}): name a results.json."
        ) from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise NeverrealError(
            f"{path} is not a study's results ({cause}): run the study again to rewrite it."
        ) from error
