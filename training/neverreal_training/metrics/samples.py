"""Which images a measurement reads."""

from typing import Literal

import numpy as np

from neverreal_training.data.dataset import Dataset, Images, Indices

ScoredSplit = Literal["test", "val"]
SPLIT_NAMES = {"test": "test", "val": "validation"}


def scored_images(dataset: Dataset, split: ScoredSplit) -> Images:
    return dataset.test if split == "test" else dataset.val


def balanced_sample(labels: Indices, most: int, seed: int = 0) -> Indices:
    """At most `most` positions, drawn at random and from the classes in turn."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    turn = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        members = labels[shuffled] == label
        turn[members] = np.arange(members.sum())
    return shuffled[np.argsort(turn, kind="stable")[:most]]
