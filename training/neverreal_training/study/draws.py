"""Which images an arm gets at each size."""

import numpy as np

from neverreal_training.data.dataset import Indices


def draw(labels: Indices, per_class: int | None, seed: int) -> Indices:
    """`per_class` images of each class, or all that it has. `None` takes every image.

    A seed fixes one order, and a size takes its start, so a smaller draw is part of a larger one.
    """
    if per_class is None:
        return np.arange(len(labels))
    order = np.random.default_rng(seed).permutation(len(labels))
    chosen = [order[labels[order] == label][:per_class] for label in np.unique(labels)]
    return np.sort(np.concatenate(chosen))


def first_of_each(labels: Indices, counts: Indices) -> Indices:
    """The first `counts[label]` images of each class."""
    chosen = [np.flatnonzero(labels == label)[:count] for label, count in enumerate(counts)]
    return np.sort(np.concatenate(chosen))
