"""95% intervals that cover both the seed and the test sample, and the verdict on one.

`correct` is (seeds, images): whether each seed's classifier got each scored image right. The two
sources of error get a margin each, and the margins add in quadrature. Under cross-validation a row
is one round, and `folds`, of the same shape, says which of its classifiers answered each image.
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


class _Sample(NamedTuple):
    labels: Indices
    units: Indices
    weights: Values  # of the images; their mean is 1

    @classmethod
    def of(cls, labels: Indices, groups: Indices, balanced: bool) -> "_Sample":
        weights = 1 / np.bincount(labels)[labels] if balanced else np.ones(len(labels))
        return cls(labels, units_of(labels, groups), weights / weights.mean())

    def unit_weights(self) -> Values:
        return np.bincount(self.units, self.weights).astype(np.float64)


def accuracy_interval(
    correct: ArrayLike,
    labels: Indices,
    groups: Indices,
    balanced: bool = False,
    folds: Indices | None = None,
) -> Interval:
    """For one classifier, `correct` may be (images,). `balanced` is the mean of the recalls."""
    scores = np.atleast_2d(np.asarray(correct, np.float64))
    sample = _Sample.of(labels, groups, balanced)
    accuracy = min(1.0, float((scores * sample.weights).mean()))
    squares = np.square(sample.weights).sum()
    count = len(labels) ** 2 / squares  # Kish's: unequal weights count as fewer images
    variance, freedom = _sample_variance(scores.mean(0), sample)
    # Korn and Graubard: an exact binomial interval, on the number of independent images that
    # would be as noisy as this sample. A sample may lack the rare specimen that fails whole, so one
    # such lump of errors is added. Its size was set with benchmarks/intervals.py.
    lump = (np.square(sample.unit_weights()).sum() / squares) ** 0.75
    noise = (variance * count**2 + lump**2) / (count * accuracy * (1 - accuracy) + lump)
    inflation = noise * (stdtrit(freedom, TAIL) / ndtri(TAIL)) ** 2
    binomial = np.allclose([lump, count], [1, len(labels)])
    effective = count if binomial else count / max(inflation, 1.0)
    right, wrong = effective * accuracy, effective * (1 - accuracy)
    low = betaincinv(right, wrong + 1, TAIL) if right else 0.0
    high = betaincinv(right + 1, wrong, 1 - TAIL) if wrong > 1e-9 else 1.0
    return Interval(
        accuracy,
        max(0.0, accuracy - _margin(accuracy - low, scores, sample, folds)),
        min(1.0, accuracy + _margin(high - accuracy, scores, sample, folds)),
    )


def recall_intervals(
    correct: ArrayLike, labels: Indices, groups: Indices, folds: Indices | None = None
) -> dict[int, Interval]:
    """For each class among `labels`."""
    scores = np.atleast_2d(np.asarray(correct))
    found = {}
    for label in np.unique(labels).tolist():
        own = labels == label
        own_folds = None if folds is None else folds[:, own]
        found[label] = accuracy_interval(scores[:, own], labels[own], groups[own], folds=own_folds)
    return found


def difference_interval(
    correct: ArrayLike,
    baseline: ArrayLike,
    labels: Indices,
    groups: Indices,
    folds: Indices | None = None,
) -> Interval:
    """Balanced accuracy less the baseline's, paired by seed and by image.

    Arrays of (sizes, seeds, images) give the mean over sizes. The sizes of one seed share
    photographs and all share the test images, so they are averaged first, not counted as repeats.
    """
    paired = np.asarray(correct, np.float64) - np.asarray(baseline, np.float64)
    paired = paired.mean(0) if paired.ndim == 3 else np.atleast_2d(paired)
    sample = _Sample.of(labels, groups, balanced=True)
    variance, freedom = _sample_variance(paired.mean(0), sample)
    sampling = max(
        np.sqrt(stdtrit(freedom, TAIL) ** 2 * variance + ndtri(TAIL) ** 2 * _unseen(sample)),
        _sign_test_margin(paired.mean(0), sample),
    )
    difference = float((paired * sample.weights).mean())
    margin = _margin(sampling, paired, sample, folds)
    return Interval(difference, max(-1.0, difference - margin), min(1.0, difference + margin))


def verdict(difference: Interval, margin: float, seeds: int) -> Verdict:
    """One seed says nothing of the luck of training, which can outweigh any difference."""
    if seeds < 2:
        return "inconclusive"
    if -margin <= difference.low and difference.high <= margin:
        return "matches"
    if difference.low > 0:
        return "better"
    return "worse" if difference.high < 0 else "inconclusive"


def narrowest_margin(labels: Indices, groups: Indices) -> float:
    """Half the width of the interval between two arms that agree on every image."""
    return _sign_test_margin(np.zeros(len(labels)), _Sample.of(labels, groups, balanced=True))


def _sign_test_margin(differences: Values, sample: _Sample) -> float:
    """What chance alone would give if each unit's difference were as likely to go the other way.

    Few units can vary little within their classes by luck; this does not depend on that.
    """
    swings = np.square(np.bincount(sample.units, differences * sample.weights)).sum()
    return float(-ndtri(TAIL) * np.sqrt(swings / len(differences) ** 2 + _unseen(sample)))


def _unseen(sample: _Sample) -> float:
    """Arms that agree on every unit may differ on the next: one unit's noise each way."""
    noise = np.mean(np.square(sample.weights) * sample.unit_weights()[sample.units])
    return float(2 * noise / len(sample.units) ** 2)


def _margin(sampling: float, scores: Values, sample: _Sample, folds: Indices | None) -> float:
    """The margin for `sampling`, widened by Student's t over the classifiers that were trained."""
    classifiers = np.arange(len(scores))[:, None]
    if folds is not None:
        classifiers = classifiers * (folds.max() + 1) + folds
    which = np.unique(np.broadcast_to(classifiers, scores.shape), return_inverse=True)[1].ravel()
    count = int(which.max()) + 1
    if count == 1:
        return float(sampling)
    # Against each class's own mean, so that a fold's mix of classes is not taken for luck.
    means = np.bincount(sample.labels, scores.mean(0)) / np.bincount(sample.labels).clip(min=1)
    residuals = (scores - means[sample.labels]) * sample.weights
    offsets = np.bincount(which, residuals.ravel()) * count / scores.size
    spread = -stdtrit(count - 1, TAIL) * offsets.std(ddof=1)
    # Folds share most of their training images, and so their luck: Nadeau and Bengio's correction.
    overlap = 0 if folds is None else 1 / max(1, folds.max())
    return float(
        max(np.hypot(sampling, spread / count**0.5), spread * (1 / count + overlap) ** 0.5)
    )


def _sample_variance(values: Values, sample: _Sample) -> tuple[float, float]:
    """Variance of the mean when each class's units are redrawn, and its degrees of freedom.

    This is what resampling groups converges to, less that method's bias on few groups.
    """
    parts, freedoms, by_unit = [], [], np.zeros(sample.units.max() + 1)
    for label in np.unique(sample.labels):
        members = sample.labels == label
        units, own = np.unique(sample.units[members], return_inverse=True)
        if len(units) == 1:
            residuals, freedom = np.array([np.sum(values[members] - values.mean())]), 1.0
        else:
            shares = np.bincount(own) / len(own)
            residuals = np.bincount(own, values[members] - values[members].mean())
            residuals = residuals / np.sqrt(1 - shares)
            # A few large groups among small ones count as fewer.
            freedom = max(1 / np.sum(shares**2) - 1, 1.0)
        residuals = residuals * sample.weights[members][0] / len(values)
        by_unit[units] += residuals
        parts.append(np.square(residuals).sum())
        freedoms.append(freedom)
    if sum(parts) < 1e-18:
        return 0.0, sum(freedoms)
    freedom = sum(parts) ** 2 / np.sum(np.square(parts) / freedoms)
    # A patient with images in several classes may fail in all of them at once.
    variance = max(sum(parts), np.square(by_unit).sum())
    return float(variance), float(min(freedom, max(1, len(by_unit) - 1)))
