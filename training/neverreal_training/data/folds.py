"""Dealing images into folds for cross-validation."""

from collections.abc import Sequence

import numpy as np

from neverreal_training.data.dataset import Indices
from neverreal_training.data.units import MIN_GROUPS


def deal_folds(
    labels: Indices,
    groups: Indices,
    folds: int,
    seed: int | Sequence[int],
    fewest_groups: int = MIN_GROUPS,
) -> Indices:
    """Each image's fold, with every class spread as evenly as its groups allow.

    Groups stay whole, except in a class with fewer than `fewest_groups`.
    """
    classes = int(labels.max()) + 1
    group_counts = np.bincount(np.unique(np.stack([labels, groups]), axis=1)[0])
    by_image = (group_counts < min(folds, fewest_groups))[labels]
    units = np.unique(np.where(by_image, -1 - np.arange(len(labels)), groups), return_inverse=True)[
        1
    ]
    shares = np.zeros((units.max() + 1, classes), np.float32)
    np.add.at(shares, (units, labels), 1 / np.bincount(labels)[labels])
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    filled, fold_of = np.zeros((folds, classes)), np.empty(len(shares), np.int64)
    for unit in shuffled[np.argsort(-shares[shuffled].sum(1), kind="stable")]:
        fold_of[unit] = np.lexsort((filled.sum(1), (filled @ shares[unit]).round(12)))[0]
        filled[fold_of[unit]] += shares[unit]
    return fold_of[units]
