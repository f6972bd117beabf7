"""The settings of the image metrics and of the checks for copies. Needs no torch."""

from dataclasses import dataclass

from neverreal_training.engine.hub import DINOV2


@dataclass(frozen=True)
class ReplayRecipe:
    fakes: int = 256  # of each class, checked in pixels
    described: int = 96  # of those, checked in features too
    # A class replays if more than a share of its fakes are nearer to a photograph than a ratio
    # of that photograph's distance to the others. New photographs reach about a third of each.
    limits: tuple[tuple[float, float], ...] = ((0.3, 0.01), (0.55, 0.08), (0.75, 0.4))
    # Widening also blurs copies that the eye still knows, so a mended class has to do better.
    mended_limits: tuple[tuple[float, float], ...] = ((0.45, 0.0), (0.6, 0.02), (0.8, 0.15))
    widenings: tuple[float, ...] = (0.25, 0.5)  # tried in turn, as shares of the prior's spread


@dataclass(frozen=True)
class MetricsRecipe:
    network: str = DINOV2  # gives the features, and so must take no part in making fakes
    feature_size: int = 112  # images are resized to this for it
    most_checked: int = 600  # fakes in the copy check
    most_described: int = 300  # fakes in the image metrics
    replay: ReplayRecipe = ReplayRecipe()
