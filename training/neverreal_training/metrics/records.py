"""What the metrics find, as it is stored. Rates are fractions."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from neverreal_training.engine.hub import RESNET

# What new photographs score as a copy rate and as a twin rate.
COPY_QUANTILE = 0.25
TWIN_QUANTILE = 0.02

Yardstick = Literal["test", "val", "unseen", "leave-one-out"]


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
    feature_shift: float | None = None
    feature_side: int | None = None
    feature_network: str = RESNET  # what results that name none were measured with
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


class ReplayCheck(BaseModel):
    """What the check before export found. Classes are given by their labels."""

    withheld: dict[int, str] = {}  # each with the reason, as a clause
    mended: list[int] = []
    membership_auc: float | None = None  # of the exported classes; 0.5 is chance
    warnings: list[str] = []


class DataChecks(BaseModel):
    """Signs that the data cannot support a conclusion."""

    shared_groups: float  # share of scored images whose group is also in training
    near_twins: float  # share of scored images with a near-twin in training
    mean_colour_accuracy: float
    nearest_pixel_accuracy: float
    warnings: list[str]
