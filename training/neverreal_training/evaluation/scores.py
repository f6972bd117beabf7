"""The figures of an evaluation, as `--json` prints them."""

import numpy as np
from pydantic import BaseModel

from neverreal_training.data.dataset import Indices
from neverreal_training.metrics.intervals import accuracy_interval, recall_intervals


class ClassScore(BaseModel):
    label: str
    images: int
    accuracy: float  # its recall
    low: float
    high: float


class Scores(BaseModel):
    """Fractions, each with its 95% interval."""

    images: int
    balanced_accuracy: float
    balanced_low: float
    balanced_high: float
    accuracy: float
    low: float
    high: float
    majority_label: str
    majority: float  # the accuracy of always answering it
    majority_balanced: float
    per_class: list[ClassScore]  # those that have images
    classes: list[str]
    confusion: list[list[int]]  # [truth][answer], in the order of `classes`


class Evaluation(Scores):
    model: str
    classifier: str
    data: str
    split: str
    scored: str  # which images, in words
    unfamiliar: int | None  # how many of them; None if the classifier cannot tell
    left_out: dict[str, int]  # reason -> files
    unknown_labels: dict[str, int]  # label -> images
    warnings: list[str]


def score(classes: list[str], labels: Indices, answers: Indices, groups: Indices) -> Scores:
    correct = labels == answers
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (labels, answers), 1)
    counts = confusion.sum(1)
    per_class = [
        ClassScore(label=classes[label], images=counts[label], accuracy=recall, low=low, high=high)
        for label, (recall, low, high) in recall_intervals(correct, labels, groups).items()
    ]
    balanced = accuracy_interval(correct, labels, groups, balanced=True)
    plain = accuracy_interval(correct, labels, groups)
    return Scores(
        images=len(labels),
        balanced_accuracy=balanced.estimate,
        balanced_low=balanced.low,
        balanced_high=balanced.high,
        accuracy=plain.estimate,
        low=plain.low,
        high=plain.high,
        majority_label=classes[counts.argmax()],
        majority=counts.max() / len(labels),
        majority_balanced=1 / len(per_class),
        per_class=per_class,
        classes=classes,
        confusion=confusion.tolist(),
    )
