"""When a copy rate is too high to be chance, and when a generator has failed."""

import math

from scipy.stats import betabinom

from neverreal_training.metrics.records import COPY_QUANTILE, TWIN_QUANTILE, GeneratorScores

HIGH_COPY_RATE = 0.4
HIGH_TWIN_RATE = 0.08
MEMORISED = 0.5
# Fakes that show their subject measured 0.05 to 0.83; coloured noise and blurs, 1.8 and more.
FAILED_SHIFT = 1.3


def has_failed(shift: float | None) -> bool:
    return shift is not None and shift >= FAILED_SHIFT


def failure_warnings(shift: float | None) -> list[str]:
    if not has_failed(shift):
        return []
    return [
        f"The generator has failed: its fakes do not look like its photographs (a feature shift of "
        f"{shift:.2f}, where lifelike fakes stay under 1). Look at them before you use them."
    ]


def copies_training(scores: GeneratorScores) -> bool:
    return scores.duplicates > 0 or _too_near(
        scores.copy_rate, scores.twin_rate, scores.fakes_checked, scores.yardstick_images
    )


def memorises(scores: GeneratorScores) -> bool:
    return scores.copy_rate > MEMORISED and copies_training(scores)


def copies_test(scores: GeneratorScores) -> bool:
    if scores.test_copy_rate is None or scores.test_twin_rate is None:
        return False
    if scores.test_duplicates:
        return True
    yardstick = scores.test_yardstick_images or 0
    return _too_near(scores.test_copy_rate, scores.test_twin_rate, scores.fakes_checked, yardstick)


def _too_near(copy_rate: float, twin_rate: float, fakes: int, yardstick: int) -> bool:
    def beyond_chance(rate: float, quantile: float) -> bool:
        # Among new photographs, the count below the yardstick's k-th nearest is beta-binomial.
        rank = max(1, math.ceil(quantile * yardstick))
        chance = betabinom.sf(round(rate * fakes) - 1, fakes, rank, max(1, yardstick + 1 - rank))
        return bool(chance < 0.005)

    return (
        copy_rate >= 0.9  # however few photographs there are to compare with
        or (copy_rate >= HIGH_COPY_RATE and beyond_chance(copy_rate, COPY_QUANTILE))
        or (twin_rate >= HIGH_TWIN_RATE and beyond_chance(twin_rate, TWIN_QUANTILE))
    )
