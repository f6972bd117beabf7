"""What `manifest.json` says about a model folder.

The networks beside it have these signatures, in both formats, for N images and C classes:

    generator         noise float32 (N, noise_size), standard normal; label int64 (N,)
                      -> image uint8 (N, image_size, image_size, 3)
    classifier-<arm>  image uint8 (N, image_size, image_size, 3) -> probabilities float32 (N, C)

A classifier whose card has `familiar_below` gives one more column: the chance that the picture
holds none of the classes. The first C still add up to 1.
"""

from typing import Any, Literal, get_args

from pydantic import BaseModel

FORMAT = 1

Arm = Literal["synthetic", "real", "mixed"]
ARMS: tuple[Arm, ...] = get_args(Arm)


class Accuracy(BaseModel):
    """A measured accuracy and its 95% interval, as fractions."""

    accuracy: float
    low: float
    high: float
    images: int


class ClassifierCard(BaseModel):
    learned_from: str
    photographs: int
    fakes: int
    composed_scenes: bool
    familiar_below: float | None = None
    accuracies: dict[str, Accuracy]


class DatasetCard(BaseModel):
    name: str
    fingerprint: str
    credit: str = ""


class Manifest(BaseModel):
    format: int = FORMAT
    classes: list[str]
    image_size: int
    noise_size: int
    dataset: DatasetCard
    recipe: dict[str, Any]
    seed: int
    classifiers: dict[Arm, ClassifierCard]
    warnings: list[str] = []
    files: dict[str, str]  # name -> SHA-256

    def as_file(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"
