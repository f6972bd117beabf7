"""95% intervals that cover both the seed and the test sample, and the verdict on one.

`correct` is (seeds, images): whether each seed's classifier got each scored image right. The two
sources of error get a margin each, and the margins add in quadrature.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from neverreal_training.data.dataset import Indices
from neverreal_training.study.results import Verdict

TAIL = 0.025
FEWEST_GROUPS = 5

Values = NDArray[np.float64]


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def accuracy_interval(correct: ArrayLike, labels: Indices, groups: Indices) -> Interval:
    """For one classifier, `correct` may be (images,)."""
    scores = np.atleast_2d(np.asarray(correct, np.float64))
    accuracy, count = float(scores.mean()), len(labels)
    variance, freedom = _sample_variance(scores.mean(0), labels, groups)
    # Korn and Graubard: an exact binomial interval, on the number of independent images that
    # would be as noisy as this sample. A sample may lack the rare specimen that fails whole, so one
    # such lump of errors is added. Its size was set with benchmarks/intervals.py.
    lump = _group_size(labels, groups) ** 0.75
    noise = (variance * count**2 + lump**2) / (count * accuracy * (1 - accuracy) + lump)
    effective = count / max(noise * (stdtrit(freedom, TAIL) / ndtri(TAIL)) ** 2, 1.0)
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
    variance, freedom = _sample_variance(paired.mean(0), labels, groups)
    # Arms that agree on every group may differ on the next: add one group's noise each way.
    unseen = 2 * _group_size(labels, groups) / len(labels) ** 2
    sample = np.sqrt(stdtrit(freedom, TAIL) ** 2 * variance + ndtri(TAIL) ** 2 * unseen)
    difference, margin = float(paired.mean()), float(np.hypot(sample, _seed_margin(paired)))
    return Interval(difference, max(-1.0, difference - margin), min(1.0, difference + margin))


def verdict(difference: Interval, margin: float) -> Verdict:
    if -margin <= difference.low and difference.high <= margin:
        return "matches"
    if difference.low > 0:
        return "better"
    return "worse" if difference.high < 0 else "inconclusive"


def classes_with_few_groups(labels: Indices, groups: Indices) -> list[int]:
    """Classes whose images stand in for groups, although some of them show the same specimen."""
    return [
        int(label)
        for label in np.unique(labels)
        if len(np.unique(groups[labels == label])) < min(FEWEST_GROUPS, (labels == label).sum())
    ]


def _seed_margin(scores: Values) -> float:
    seeds = len(scores)
    if seeds == 1:
        return 0.0
    return float(-stdtrit(seeds - 1, TAIL) * scores.mean(1).std(ddof=1) / np.sqrt(seeds))


def _sample_variance(values: Values, labels: Indices, groups: Indices) -> tuple[float, float]:
    """Variance of the mean when each class's groups are redrawn, and its degrees of freedom.

    This is what resampling groups converges to, less that method's bias on few groups.
    """
    variances, freedoms = [], []
    for label in np.unique(labels):
        members = values[labels == label]
        units = np.unique(groups[labels == label], return_inverse=True)[1]
        if units.max() + 1 < FEWEST_GROUPS:
            units = np.arange(len(members))
        if len(members) == 1:
            variances.append((members[0] - values.mean()) ** 2)
            freedoms.append(1.0)
            continue
        shares = np.bincount(units) / len(members)
        residuals = np.bincount(units, members - members.mean())
        variances.append(np.sum(residuals**2 / (1 - shares)))
        # A few large groups among small ones count as fewer.
        freedoms.append(max(1 / np.sum(shares**2) - 1, 1.0))
    parts = np.array(variances) / len(values) ** 2
    if parts.sum() < 1e-18:
        return 0.0, sum(freedoms)
    return float(parts.sum()), float(parts.sum() ** 2 / np.sum(parts**2 / freedoms))


def _group_size(labels: Indices, groups: Indices) -> float:
    """The size of the average image's group."""
    if classes_with_few_groups(labels, groups):
        return 1.0  # the result is stated for these specimens only
    sizes = np.unique(groups, return_counts=True)[1]
    return float(np.sum(sizes**2) / np.sum(sizes))
