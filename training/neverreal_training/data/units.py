"""What counts as one independent item of a test set, for `check` and the intervals alike."""

import numpy as np

from neverreal_training.data.dataset import Indices

MIN_GROUPS = 5


def classes_with_few_groups(labels: Indices, groups: Indices) -> list[int]:
    """Classes whose images stand in for groups, although some of them show the same specimen."""
    return [
        int(label)
        for label in np.unique(labels)
        if len(np.unique(groups[labels == label])) < min(MIN_GROUPS, (labels == label).sum())
    ]


def units_of(labels: Indices, groups: Indices) -> Indices:
    """Each image's unit, numbered from 0: its group, or itself in a class with few groups."""
    by_image = np.isin(labels, classes_with_few_groups(labels, groups))
    units = np.where(by_image, -1 - np.arange(len(labels)), groups)
    return np.unique(units, return_inverse=True)[1]
