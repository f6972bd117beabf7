"""What `manifest.json` says about a model folder.

The networks beside it have these signatures, on both runtimes, for N images and C classes:

    generator          noise float32 (N, noise_size), standard normal; label int64 (N,)
                       -> image uint8 (N, image_size, image_size, 3)
    classifier-<name>  image uint8 (N, its image_size, its image_size, 3)
                       -> probabilities float32 (N, C)

A classifier whose card has `familiar_below` gives one more column, which grows as the picture
looks less like any of the classes. The first C still add up to 1.

Every field that format 2 added has the default that describes a folder of format 1.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, PositiveInt, field_validator, model_validator

from neverreal.errors import InvalidRequest
from neverreal.levels import Levels

FORMAT = 2


class Accuracy(BaseModel):
    """A measured accuracy and its 95% interval, as fractions."""

    accuracy: float
    low: float
    high: float
    images: int
    balanced_accuracy: float | None = None
    balanced_low: float | None = None
    balanced_high: float | None = None
    majority: float | None = None  # the accuracy of always answering the commonest class


class Backbone(BaseModel):
    """A pretrained network."""

    name: str
    licence: str


class ClassifierCard(BaseModel):
    learned_from: str
    photographs: int
    fakes: int
    composed_scenes: bool
    familiar_below: float | None = None
    accuracies: dict[str, Accuracy]
    image_size: PositiveInt | None = None  # its input's side, if not the manifest's
    backbones: list[Backbone] = []
    method: str = ""
    cross_validated: float | None = None  # balanced accuracy, on training images


class GeneratorCard(BaseModel):
    family: str = "scratch"
    reason: str = ""  # why `auto` chose the family
    backbones: list[Backbone] = []  # those that guided its training; it holds none of them
    withheld: dict[str, str] = {}  # class -> why it is never drawn
    membership_auc: float | None = None


class DatasetCard(BaseModel):
    name: str
    fingerprint: str
    credit: str = ""


class Manifest(BaseModel):
    format: int = 1  # `bundle.pack_model` writes FORMAT
    classes: list[str]
    image_size: PositiveInt
    noise_size: int = 0
    levels: Levels | None = None  # the data set's intensity scale, for every image classified
    dataset: DatasetCard
    recipe: dict[str, Any]
    seed: int
    classifiers: dict[str, ClassifierCard]
    default_classifier: str = "synthetic"
    generator: GeneratorCard | None = GeneratorCard()  # None until it has been trained
    warnings: list[str] = []
    files: dict[str, str] = {}  # name -> SHA-256

    @field_validator("classes")
    @classmethod
    def _each_class_once(cls, classes: list[str]) -> list[str]:
        for name, count in Counter(classes).items():
            if count > 1:
                raise ValueError(f"it repeats {name!r}")
        return classes

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if self.format > 1 and self.default_classifier not in self.classifiers:
            raise ValueError(f"`default_classifier` {self.default_classifier!r} is no classifier")
        if self.generator and (unknown := self.generator.withheld.keys() - set(self.classes)):
            raise ValueError(f"`withheld` names {min(unknown)!r}, which is no class")
        return self

    @property
    def generated_classes(self) -> list[str]:
        """Those that can be drawn. With none, the folder holds no generator."""
        if self.generator is None:
            return []
        return [name for name in self.classes if name not in self.generator.withheld]

    def why_not_generated(self, labels: Iterable[str] | None = None) -> list[str]:
        """A sentence for each reason that any of these classes, or of all, cannot be drawn."""
        if self.generator is None:
            return [
                "This model has no generator: it was saved as soon as its classifiers were ready. "
                "Let `neverreal train` finish, then load or serve the model again."
            ]
        withheld = self.generator.withheld
        return [
            f"The generator withholds {label!r}: {withheld[label].rstrip('.')}."
            for label in (self.classes if labels is None else labels)
            if label in withheld
        ]

    def check_generated(self, labels: Iterable[str]) -> None:
        if reasons := self.why_not_generated(labels):
            raise InvalidRequest(reasons[0])

    def choose_classifier(self, name: str | None) -> str:
        """The classifier of that name, or the default one."""
        chosen = self.default_classifier if name is None else name
        if chosen not in self.classifiers:
            known = ", ".join(self.classifiers)
            raise InvalidRequest(f"Unknown classifier {str(chosen)[:80]!r}. Choose from: {known}.")
        return chosen

    def input_size(self, classifier: str) -> int:
        """The side, in pixels, of the images that a classifier takes."""
        return self.classifiers[classifier].image_size or self.image_size

    def as_file(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"
