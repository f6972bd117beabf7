"""The settings of the image metrics and the copy check. Needs no torch."""

from dataclasses import dataclass

from neverreal_training.engine.hub import RESNET


@dataclass(frozen=True)
class MetricsRecipe:
    network: str = RESNET  # gives the features
    feature_size: int = 128  # images are resized to this for it
    most_checked: int = 600  # fakes in the copy check
    most_described: int = 300  # fakes in the image metrics
