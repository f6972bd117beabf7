"""Linear probes on frozen features, each with its answers on held-out folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from neverreal_training.classifiers.calibration import Values, class_weights
from neverreal_training.data.dataset import Indices


@dataclass(frozen=True)
class Rows:
    """Features of every photograph, and then of each one's mirror image, if that was described."""

    features: Values  # centred
    labels: Indices
    folds: Indices
    photographs: int
    class_count: int


@dataclass(frozen=True)
class Probe:
    weights: Values  # (features, classes); they may cover only the first features
    bias: Values
    held_out: Values  # logits of each photograph, from a probe that saw none of its fold


# Takes the rows to learn from; returns weights and bias.
Fit = Callable[[Indices], tuple[Values, Values]]


def ridge_probes(rows: Rows, widths: Sequence[int], penalties: Sequence[float]) -> list[Probe]:
    """On all the features, which outnumber the photographs: so it is solved in the dual."""
    blocks = np.split(rows.features.var(0), np.cumsum(widths)[:-1])
    variances = np.concatenate([block + 0.1 * block.mean() for block in blocks]) + 1e-8
    scale = 1 / np.sqrt(variances * len(variances))
    scaled = rows.features * scale
    gram = scaled @ scaled.T + 1  # the 1 gives it a bias

    def fitting(penalty: float) -> Fit:
        def fit(kept: Indices) -> tuple[Values, Values]:
            labels, system = rows.labels[kept], gram[np.ix_(kept, kept)].astype(np.float64)
            system[np.diag_indices(len(kept))] += penalty / class_weights(labels)
            duals = np.zeros((len(gram), rows.class_count), np.float32)
            targets = np.eye(rows.class_count)[labels]
            duals[kept] = solve(system, targets, assume_a="pos", overwrite_a=True)
            return scale[:, None] * (scaled.T @ duals), duals.sum(0)

        return fit

    return [_cross_validated(fitting(penalty), rows) for penalty in penalties]


def logistic_probe(rows: Rows, width: int, c: float) -> Probe:
    """On the first `width` features."""
    from sklearn.linear_model import LogisticRegression

    # One scale for all: a few photographs say little about each feature's own spread.
    scale = 1 / (rows.features[:, :width].std() or 1.0)
    views = len(rows.labels) // rows.photographs

    def fit(kept: Indices) -> tuple[Values, Values]:
        weights, bias = np.zeros((width, rows.class_count)), np.zeros(rows.class_count)
        present = np.unique(rows.labels[kept])
        if len(present) > 1:
            model = LogisticRegression(C=c / views, max_iter=1000, class_weight="balanced")
            model.fit(rows.features[kept, :width] * scale, rows.labels[kept])
            columns = present[-len(model.coef_) :]  # of two classes, only the second has weights
            weights[:, columns], bias[columns] = model.coef_.T * scale, model.intercept_
        return weights, bias

    return _cross_validated(fit, rows)


def _cross_validated(fit: Fit, rows: Rows) -> Probe:
    held_out = np.zeros((rows.photographs, rows.class_count))
    for fold in np.unique(rows.folds):
        weights, bias = fit(np.flatnonzero(rows.folds != fold))
        own = np.flatnonzero(rows.folds[: rows.photographs] == fold)
        held_out[own] = rows.features[own, : len(weights)] @ weights + bias
    return Probe(*fit(np.arange(len(rows.labels))), held_out)
