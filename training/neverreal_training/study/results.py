"""What a study found (`results.json`), and the records that its jobs hand in.

A record is a pydantic model: `model_dump_json()` stores it and `model_validate_json()` reads it.
Accuracies, differences and rates are fractions.
"""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from neverreal.errors import NeverrealError
from neverreal_training.metrics.intervals import Verdict
from neverreal_training.metrics.records import DataChecks, GeneratorScores
from neverreal_training.metrics.samples import ScoredSplit

FORMAT = 1
DEFAULT_MARGIN = 0.01

Protocol = Literal["matched", "shared", "audit"]


class Setup(BaseModel):
    """How the study was run."""

    recipe: dict[str, Any]  # with at least `name` and `method`
    protocol: Protocol
    seeds: list[int]
    split: ScoredSplit = "test"
    margin: float = DEFAULT_MARGIN
    network: str | None = None  # a timm name in place of the recipe's classifier
    pretrained: bool = False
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


class Difference(BaseModel):
    """An arm's accuracy less the real arm's."""

    arm: str
    difference: float
    low: float
    high: float
    verdict: Verdict


class Comparison(Difference):
    size: int


class Worth(BaseModel):
    """How many photographs per class the real arm needs to score what an arm scored."""

    size: int
    arm: str
    photographs: int
    bound: Literal["about", "at least", "fewer than"]


class DatasetSummary(BaseModel):
    name: str
    fingerprint: str
    credit: str
    classes: list[str]
    image_size: int
    train: list[int]  # photographs in each class
    scored: list[int]
    scored_groups: list[int]


class Results(Setup):
    format: int = FORMAT
    version: str
    answer: str  # can fakes replace the photographs?
    mixed_answer: str = ""  # does adding them help?
    dataset: DatasetSummary
    cells: list[Cell]
    comparisons: list[Comparison]
    mean_over_sizes: list[Difference]
    probe: list[Cell]
    worth: list[Worth]
    generators: list[GeneratorScores]
    data_checks: DataChecks
    missing_metrics: list[str]
    warnings: list[str]
    notes: list[str]  # what the protocol and the intervals do and do not cover

    def cell(self, size: int, arm: str) -> Cell:
        for cell in self.cells + self.probe:
            if (cell.size, cell.arm) == (size, arm):
                return cell
        raise NeverrealError(f"No {arm!r} cell at size {size!r}: the sizes are {self.sizes}.")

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
