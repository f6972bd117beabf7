"""Turning a trained classifier into the record that the statistics need."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neverreal_training.data.dataset import Dataset, Images, Indices, Pixels
from neverreal_training.study.results import Learner, Run, Split

FAKES_JUDGED = 1000


def scored_images(dataset: Dataset, split: Split) -> Images:
    return dataset.test if split == "test" else dataset.val


def balanced_sample(labels: Indices, most: int, seed: int = 0) -> Indices:
    """At most `most` positions, drawn at random and from the classes in turn."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    turn = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        members = labels[shuffled] == label
        turn[members] = np.arange(members.sum())
    return shuffled[np.argsort(turn, kind="stable")[:most]]


def record_run(
    probabilities: Callable[[Pixels], NDArray[np.float32]],
    scored: Images,
    *,
    size: int,
    arm: Learner,
    seed: int,
    photographs: int,
    fakes: int,
    judge: Images | None = None,
) -> Run:
    """`judge` is a set of fakes for the classifier to label as well."""
    on_fakes = None
    if judge is not None:
        sample = judge.take(balanced_sample(judge.labels, FAKES_JUDGED))
        on_fakes = float(np.mean(probabilities(sample.pixels).argmax(1) == sample.labels))
    return Run(
        size=size,
        arm=arm,
        seed=seed,
        photographs=photographs,
        fakes=fakes,
        predictions=probabilities(scored.pixels).argmax(1).tolist(),
        accuracy_on_fakes=on_fakes,
    )
