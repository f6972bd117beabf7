"""Turning held-out logits into probabilities that mean what they say."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from neverreal_training.data.dataset import Indices

Values = NDArray[np.floating]


def class_weights(labels: Indices) -> Values:
    """For each image, so that every class weighs the same and the mean is 1."""
    weights = 1 / np.bincount(labels)[labels]
    return weights / weights.mean()


def balanced_accuracy(logits: Values, labels: Indices) -> float:
    return float(np.average(logits.argmax(1) == labels, weights=class_weights(labels)))


def stack(
    members: Sequence[Values], labels: Indices, balanced: bool = True
) -> tuple[Values, float]:
    """The weights, none negative, that give the sum of logits the least log loss; and that loss."""
    logits = np.stack(members).astype(np.float64)
    _, count, class_count = logits.shape
    # Platt's targets: a sample with no mistakes does not prove that there are none.
    doubt = 1 / (count + 2)
    targets = np.eye(class_count)[labels] * (1 - doubt) + doubt / class_count
    shares = (class_weights(labels) if balanced else np.ones(count))[:, None] / count

    def loss(weights: Values) -> tuple[float, Values]:
        logs = log_softmax(np.tensordot(weights, logits, 1), 1)
        slope = np.tensordot(logits, shares * (np.exp(logs) - targets), 2)
        return -(shares * targets * logs).sum(), slope

    found = minimize(loss, np.ones(len(logits)), jac=True, bounds=[(0, None)] * len(logits))
    return found.x, float(found.fun)


def temperature(logits: Values, labels: Indices) -> float:
    """What to divide the logits by. It is finite, so that even a poor network keeps its answers."""
    (scale,), _ = stack([logits], labels, balanced=False)
    return 1 / max(float(scale), 0.05)


def calibration_error(probabilities: Values, labels: Indices, bins: int = 10) -> float:
    """The mean gap between an answer's probability and how often such answers are right."""
    confidence = probabilities.max(1)
    gaps = confidence - (probabilities.argmax(1) == labels)
    binned = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(binned, gaps)).sum() / len(labels))
