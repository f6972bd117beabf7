"""What a data set can support: the sizes to study, and the differences that its test set shows."""

from collections.abc import Sequence

import numpy as np

from neverreal_training.data.dataset import Dataset, Images, Indices
from neverreal_training.data.units import classes_with_few_groups, units_of
from neverreal_training.data.wording import some

_LADDER = (10, 25, 50, 100, 200, 400, 800)
_WIDE_LADDER = (100, 400, 1600, 6400)
_LEAST_STEP = 1.4  # a size any closer to the last would only repeat it
_MOST_SIZES = 5


def class_counts(images: Images, class_count: int) -> Indices:
    return np.bincount(images.labels, minlength=class_count)


def default_sizes(dataset: Dataset) -> tuple[int, ...]:
    """Up to five sizes. The last is the largest class: every photograph."""
    counts = class_counts(dataset.train, len(dataset.classes))
    largest = int(counts.max())
    ladder = _WIDE_LADDER if largest > 2 * _LADDER[-1] * _LEAST_STEP else _LADDER
    sizes = [size for size in ladder if size * _LEAST_STEP <= largest][1 - _MOST_SIZES :]
    # Where classes are uneven, the first size is one that the smallest of them can fill.
    fillable = [size for size in _LADDER if size <= counts.min()]
    if sizes and fillable and fillable[-1] < sizes[0]:
        sizes = [fillable[-1], *sizes[2 - _MOST_SIZES :]]
    return (*sizes, largest)


def size_warnings(
    dataset: Dataset, sizes: Sequence[int], counts: Indices | None = None
) -> list[str]:
    """Names the classes that have fewer training images than a size asks for.

    Under cross-validation, `counts` are what the folds train on.
    """
    counts = class_counts(dataset.train, len(dataset.classes)) if counts is None else counts
    short = [
        f"{dataset.classes[label]} ({counts[label]:,})"
        for label in np.argsort(counts, kind="stable")
        if counts[label] < max(sizes)
    ]
    if not short:
        return []
    affected = ", ".join(str(size) for size in sorted(sizes) if size > counts.min())
    return [
        f"At {affected} per class, a class with fewer training images gives all it has: "
        f"{some(short, 10)}."
    ]


def outnumbered_warnings(dataset: Dataset, synthetic: Images, sizes: Sequence[int]) -> list[str]:
    """Names the classes in which an audit sets fewer fakes against more photographs."""
    photographs = np.minimum(class_counts(dataset.train, len(dataset.classes)), max(sizes))
    fakes = class_counts(synthetic, len(dataset.classes))
    short = [
        f"{dataset.classes[i]} ({fakes[i]:,})"
        for i in np.flatnonzero((fakes > 0) & (fakes < photographs))
    ]
    if not short:
        return []
    return [
        f"At {max(sizes)} per class the synthetic images are fewer than the photographs, which "
        f"counts against them: {some(short, 10)}."
    ]


def group_warnings(dataset: Dataset) -> list[str]:
    """Names the classes whose test images cannot speak for new specimens."""
    test = dataset.test
    shared = np.unique(test.labels[np.isin(test.groups, dataset.train.groups)])
    few = [dataset.classes[label] for label in classes_with_few_groups(test.labels, test.groups)]
    warnings = []
    if len(shared):
        warnings.append(
            "Groups are shared between training and test in "
            f"{some(dataset.classes[label] for label in shared)}: "
            "accuracy on new specimens may be lower than measured."
        )
    if few:
        warnings.append(
            f"The test split has fewer than five groups of {some(few)}: "
            "results hold for these specimens only."
        )
    return warnings


def independent_units(images: Images) -> int:
    return int(units_of(images.labels, images.groups).max()) + 1
