"""The settings of the image metrics and of the checks for copies. Needs no torch."""

from dataclasses import dataclass

from neverreal_training.engine.hub import DINOV2

Limits = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class ReplayRecipe:
    fakes: int = 256  # of each class, checked in pixels
    described: int = 96  # of those, checked in features too
    # Pairs of a ratio (see metrics/replay.py) and the share of a class's fakes allowed under it.
    limits: Limits = ((0.3, 0.01), (0.45, 0.02), (0.6, 0.04), (0.7, 0.1), (0.8, 0.3))
    # In pixels: for a small class, where a near match is seldom chance; and for a mended one, since
    # widening also blurs copies that the eye still knows.
    strict_limits: Limits = ((0.4, 0.0), (0.55, 0.005), (0.7, 0.02), (0.8, 0.08))
    small_class: int = 25  # photographs, at most
    # Photographs' worth. A component of the prior with fewer redraws them, too loosely for the
    # limits to catch and too closely for the eye to miss.
    least_component: float = 3.75
    widenings: tuple[float, ...] = (0.25, 0.5)  # tried in turn, as shares of the prior's spread

    def limits_for(self, photographs: int) -> Limits:
        return self.strict_limits if photographs <= self.small_class else self.limits


@dataclass(frozen=True)
class MetricsRecipe:
    network: str = DINOV2  # gives the features, and so must take no part in making fakes
    feature_size: int = 112  # images are resized to this for it
    most_checked: int = 600  # fakes in the copy check
    most_described: int = 300  # fakes in the image metrics
    replay: ReplayRecipe = ReplayRecipe()
