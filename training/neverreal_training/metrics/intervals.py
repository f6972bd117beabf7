"""95% intervals that cover both the seed and the test sample, and the verdict on one.

`correct` is (seeds, images): whether each seed's classifier got each scored image right. The two
sources of error get a margin each, and the margins add in quadrature.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from neverreal_training.data.dataset import Indices
from neverreal_training.data.units import units_of

TAIL = 0.025

Values = NDArray[np.float64]
Verdict = Literal["matches", "better", "worse", "inconclusive"]


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def accuracy_interval(correct: ArrayLike, labels: Indices, groups: Indices) -> Interval:
    """For one classifier, `correct` may be (images,)."""
    scores = np.atleast_2d(np.asarray(correct, np.float64))
    accuracy, count = float(scores.mean()), len(labels)
    units = units_of(labels, groups)
    variance, freedom = _sample_variance(scores.mean(0), labels, units)
    # Korn and Graubard: an exact binomial interval, on the number of independent images that
    # would be as noisy as this sample. A sample may lack the rare specimen that fails whole, so one
    # such lump of errors is added. Its size was set with benchmarks/intervals.py.
    lump = _unit_size(units) ** 0.75
    noise = (variance * count**2 + lump**2) / (count * accuracy * (1 - accuracy) + lump)
    inflation = noise * (stdtrit(freedom, TAIL) / ndtri(TAIL)) ** 2
    effective = count / max(inflation, 1.0) if lump > 1 else count
    right, wrong = effective * accuracy, effective * (1 - accuracy)
    low = betaincinv(right, wrong + 1, TAIL) if right else 0.0
    high = betaincinv(right + 1, wrong, 1 - TAIL) if wrong else 1.0
    seeds = _seed_margin(scores)
    return Interval(
        accuracy,
        max(0.0, accuracy - float(np.hypot(accuracy - low, seeds))),
        min(1.0, accuracy + float(np.hypot(high - accuracy, seeds))),
    )


def difference_interval(
    correct: ArrayLike, baseline: ArrayLike, labels: Indices, groups: Indices
) -> Interval:
    """Accuracy less the baseline's, paired by seed and by image.

    Arrays of (sizes, seeds, images) give the mean over sizes. The sizes of one seed share
    photographs and all share the test images, so they are averaged first, not counted as repeats.
    """
    paired = np.asarray(correct, np.float64) - np.asarray(baseline, np.float64)
    paired = paired.mean(0) if paired.ndim == 3 else np.atleast_2d(paired)
    units = units_of(labels, groups)
    variance, freedom = _sample_variance(paired.mean(0), labels, units)
    sample = max(
        np.sqrt(stdtrit(freedom, TAIL) ** 2 * variance + ndtri(TAIL) ** 2 * _unseen(units)),
        _sign_test_margin(paired.mean(0), units),
    )
    difference, margin = float(paired.mean()), float(np.hypot(sample, _seed_margin(paired)))
    return Interval(difference, max(-1.0, difference - margin), min(1.0, difference + margin))


def verdict(difference: Interval, margin: float) -> Verdict:
    if -margin <= difference.low and difference.high <= margin:
        return "matches"
    if difference.low > 0:
        return "better"
    return "worse" if difference.high < 0 else "inconclusive"


def narrowest_margin(labels: Indices, groups: Indices) -> float:
    """Half the width of the interval between two arms that agree on every image."""
    return _sign_test_margin(np.zeros(len(labels)), units_of(labels, groups))


def _sign_test_margin(differences: Values, units: Indices) -> float:
    """What chance alone would give if each unit's difference were as likely to go the other way.

    Few units can vary little within their classes by luck; this does not depend on that.
    """
    swings = np.square(np.bincount(units, differences)).sum() / len(units) ** 2
    return float(-ndtri(TAIL) * np.sqrt(swings + _unseen(units)))


def _unseen(units: Indices) -> float:
    """Arms that agree on every unit may differ on the next: one unit's noise each way."""
    return 2 * _unit_size(units) / len(units) ** 2


def _seed_margin(scores: Values) -> float:
    seeds = len(scores)
    if seeds == 1:
        return 0.0
    return float(-stdtrit(seeds - 1, TAIL) * scores.mean(1).std(ddof=1) / np.sqrt(seeds))


def _sample_variance(values: Values, labels: Indices, units: Indices) -> tuple[float, float]:
    """Variance of the mean when each class's units are redrawn, and its degrees of freedom.

    This is what resampling groups converges to, less that method's bias on few groups.
    """
    variances, freedoms = [], []
    for label in np.unique(labels):
        members = values[labels == label]
        own = np.unique(units[labels == label], return_inverse=True)[1]
        if len(members) == 1:
            variances.append((members[0] - values.mean()) ** 2)
            freedoms.append(1.0)
            continue
        shares = np.bincount(own) / len(members)
        residuals = np.bincount(own, members - members.mean())
        variances.append(np.sum(residuals**2 / (1 - shares)))
        # A few large groups among small ones count as fewer.
        freedoms.append(max(1 / np.sum(shares**2) - 1, 1.0))
    parts = np.array(variances) / len(values) ** 2
    if parts.sum() < 1e-18:
        return 0.0, sum(freedoms)
    return float(parts.sum()), float(parts.sum() ** 2 / np.sum(parts**2 / freedoms))


def _unit_size(units: Indices) -> float:
    """The size of the average image's unit."""
    return float(np.square(np.bincount(units)).sum() / len(units))
