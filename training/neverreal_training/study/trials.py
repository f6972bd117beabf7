"""Which images each seed trains on and is scored on: one split for all, or a fold each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Dataset, Images, Indices
from neverreal_training.data.folds import deal_folds
from neverreal_training.data.sizes import class_counts
from neverreal_training.data.units import classes_with_few_groups
from neverreal_training.data.wording import some
from neverreal_training.metrics.samples import ScoredSplit, scored_images

DEFAULT_FOLDS = 5
FEWEST_TEST_IMAGES = 20


@dataclass(frozen=True)
class Trials:
    dataset: Dataset
    seeds: tuple[int, ...]
    scored: Images  # by one seed or another
    folds: Indices | None = None  # (rounds, scored images); each seed takes the next fold

    @classmethod
    def of(
        cls, dataset: Dataset, split: ScoredSplit, seed: int, rounds: int, folds: int = 0
    ) -> "Trials":
        """With `folds`, the training images and those of `split` all take a turn to be scored."""
        scored = scored_images(dataset, split)
        if not folds:
            return cls(dataset, tuple(range(seed, seed + rounds)), scored)
        pool = joined(dataset.train, scored)
        dealt = np.stack(
            [
                deal_folds(pool.labels, pool.groups, folds, (seed, number))
                for number in range(rounds)
            ]
        )
        _require_usable(dealt, folds, pool, dataset.classes)
        return cls(dataset, tuple(range(seed, seed + rounds * folds)), pool, dealt)

    @property
    def fold_count(self) -> int:
        return 0 if self.folds is None else len(self.seeds) // len(self.folds)

    def rows_of(self, seed: int) -> Indices:
        """The places among `scored` that this seed's classifiers answer."""
        if self.folds is None:
            return np.arange(len(self.scored))
        number, fold = divmod(self.seeds.index(seed), self.fold_count)
        return np.flatnonzero(self.folds[number] == fold)

    def dataset_of(self, seed: int) -> Dataset:
        if self.folds is None:
            return self.dataset
        rows = self.rows_of(seed)
        held_out = self.scored.take(rows)
        train = self.scored.take(np.delete(np.arange(len(self.scored)), rows))
        return replace(self.dataset, train=train, val=held_out, test=held_out)

    def training_counts(self) -> Indices:
        """Photographs in each class; under folds, the most that any fold trains on."""
        classes = len(self.dataset.classes)
        if self.folds is None:
            return class_counts(self.dataset.train, classes)
        labels, first_round = self.scored.labels, self.seeds[: self.fold_count]
        held = [np.bincount(labels[self.rows_of(seed)], minlength=classes) for seed in first_round]
        return class_counts(self.scored, classes) - np.min(held, axis=0)

    def warnings(self) -> list[str]:
        if self.folds is None:
            return []
        groups = self.scored.groups
        in_folds = np.bincount(np.unique(np.stack([groups, self.folds[0]]), axis=1)[0])
        parted = np.unique(self.scored.labels[in_folds[groups] > 1])
        if not len(parted):
            return []
        return [
            f"The folds part some groups of {some(self.dataset.classes[c] for c in parted)}, which "
            "has too few to keep them whole: accuracy on new specimens may be lower."
        ]

    def stitched(self, predictions: Sequence[Sequence[int]]) -> Indices:
        """Each seed's predictions as (rounds, scored images)."""
        each_round = self.fold_count or 1
        whole = np.empty((len(self.seeds) // each_round, len(self.scored)), np.int64)
        for place, (seed, answers) in enumerate(zip(self.seeds, predictions, strict=True)):
            whole[place // each_round, self.rows_of(seed)] = answers
        return whole


def default_folds(dataset: Dataset) -> int:
    """None, as 0, unless we held out the test images and they are too few to measure a class."""
    fewest = class_counts(dataset.test, len(dataset.classes)).min()
    if not dataset.made_split or fewest >= FEWEST_TEST_IMAGES:
        return 0
    pool, test = joined(dataset.train, dataset.test), dataset.test
    parted = test.labels[np.isin(test.groups, dataset.train.groups)]
    # A class with few groups is dealt by image, which may part what the split keeps whole.
    return (
        DEFAULT_FOLDS
        if np.isin(classes_with_few_groups(pool.labels, pool.groups), parted).all()
        else 0
    )


def _require_usable(dealt: Indices, folds: int, pool: Images, classes: Sequence[str]) -> None:
    if any(len(np.unique(row)) < folds for row in dealt):
        raise NeverrealError(
            f"There are too few images, or groups of them, for {folds} folds: give fewer --folds."
        )
    for label, name in enumerate(classes):
        own = dealt[:, pool.labels == label]
        if (own == own[:, :1]).all(1).any():
            raise NeverrealError(
                f"All of {name} falls into one fold, which leaves none to train on: add images of "
                "it, or give --folds 0."
            )


def scored_first(dataset: Dataset, split: ScoredSplit) -> list[Images]:
    """The splits that an analysis may read. One on `val` never reads the test split."""
    return (
        [dataset.val, dataset.train]
        if split == "val"
        else [dataset.test, dataset.train, dataset.val]
    )


def joined(*parts: Images) -> Images:
    paths = [part.paths for part in parts if part.paths is not None]
    return Images(
        np.concatenate([part.pixels for part in parts]),
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.groups for part in parts]),
        paths=np.concatenate(paths) if len(paths) == len(parts) else None,
    )
