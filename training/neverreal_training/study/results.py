"""What a study found (`results.json`), and the records that its jobs hand in.

A record is a pydantic model: `model_dump_json()` stores it and `model_validate_json()` reads it.
Accuracies, differences and rates are fractions.
"""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from neverreal.errors import NeverrealError
from neverreal.manifest import Arm

FORMAT = 1
DEFAULT_MARGIN = 0.01
FEATURE_NETWORK = "resnet18.a1_in1k"
FEATURE_SIDE = 128
# What new photographs score as a copy rate and as a twin rate.
COPY_QUANTILE = 0.25
TWIN_QUANTILE = 0.02
SPLIT_NAMES = {"test": "test", "val": "validation"}

Protocol = Literal["matched", "shared", "audit"]
Split = Literal["test", "val"]
Learner = Literal["real", "synthetic", "mixed", "probe"]
Verdict = Literal["matches", "better", "worse", "inconclusive"]
Yardstick = Literal["test", "val", "unseen", "leave-one-out"]


class Setup(BaseModel):
    """How the study was run."""

    recipe: dict[str, Any]  # with at least `name` and `method`
    protocol: Protocol
    seeds: list[int]
    split: Split = "test"
    margin: float = DEFAULT_MARGIN
    network: str | None = None  # a timm name in place of the recipe's classifier
    pretrained: bool = False
    seconds: float = 0.0
    hardware: str = ""
    command: str = ""


class Run(BaseModel):
    """One classifier's answers on the scored split."""

    size: int
    arm: Learner
    seed: int
    photographs: int  # how many it learned from, over all classes
    fakes: int
    predictions: list[int]
    accuracy_on_fakes: float | None = None


class GeneratorScores(BaseModel):
    size: int
    seed: int
    photographs: int  # that the fakes were checked against
    copy_rate: float
    twin_rate: float  # the same at a far stricter distance, so that a few copies show
    duplicates: int = 0  # checked fakes that are the very same picture
    fakes_checked: int
    yardstick: Yardstick
    yardstick_images: int
    copy_distance: float
    test_copy_rate: float | None = None  # audits only
    test_twin_rate: float | None = None
    test_duplicates: int | None = None
    test_yardstick_images: int | None = None
    real_classifier_accuracy: float | None = None
    # These need the pretrained network.
    kid: float | None = None
    kid_photographs: float | None = None
    precision: float | None = None
    recall: float | None = None
    feature_side: int | None = None
    warnings: list[str] = []


class Pairs(BaseModel):
    """A PNG of fakes above their nearest photographs, closest pair first."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    picture: bytes
    distances: list[float]


class GeneratorRecord(BaseModel):
    """One generator's scores, with what the report shows of it. Pictures are PNG files."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    scores: GeneratorScores
    samples: bytes
    sample_labels: list[int]  # the class of each row of `samples`
    neighbours: Pairs
    test_neighbours: Pairs | None = None
    walk: bytes | None = None
    log: list[dict[str, Any]] = []


class Cell(BaseModel):
    size: int
    arm: Learner
    accuracy: float
    low: float
    high: float
    runs: list[float]
    photographs: int
    fakes: int
    confusion: list[list[int]]  # [true class][answer], summed over seeds


class Difference(BaseModel):
    """An arm's accuracy less the real arm's."""

    arm: Arm
    difference: float
    low: float
    high: float
    verdict: Verdict


class Comparison(Difference):
    size: int


class Worth(BaseModel):
    """How many photographs per class the real arm needs to score what an arm scored."""

    size: int
    arm: Arm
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


class DataChecks(BaseModel):
    """Signs that the data cannot support a conclusion."""

    shared_groups: float  # share of scored images whose group is also in training
    near_twins: float  # share of scored images with a near-twin in training
    mean_colour_accuracy: float
    nearest_pixel_accuracy: float
    warnings: list[str]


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

    def cell(self, size: int, arm: Learner) -> Cell:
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
